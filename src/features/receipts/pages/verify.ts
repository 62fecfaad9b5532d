import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { badge, card, copyable } from "../../../doors/web/parts.js";
import type { Action } from "../../../doors/web/screen.js";
import { type JsonObject, stringifyJson } from "../../../kernel/json.js";
import { hasValidSignature, type Signed } from "../../../kernel/ledger/signer.js";

type Check = { hashes: boolean; links: boolean; record: boolean; payloads: boolean | null };

export const verifyCard = (id: string): Content =>
  card(
    "Proof",
    actionForm({
      id: "verify",
      action: "receipt-verify",
      fixed: { id },
      fields: html`<p class="quiet">Check this receipt against the chain.</p>`,
      buttons: button("Verify"),
    }),
  );

export const verify: Action = async (context, fields) => {
  const id = fields.text("id");
  const { hashes, links, record, payloads } = await context.readUntyped<Check>("RECEIPT_CHECK", { id });
  // The server will not sign for an altered entry.
  const statement = hashes && (await context.readUntyped<Signed<JsonObject>>("RECEIPT_VERIFY", { id }));
  const checks: [string, boolean | null][] = [
    ["The entries' hashes", hashes],
    ["The links to their neighbours", links],
    ["The row, caller and state", record],
    ["The arguments and result", payloads],
    ["The server's signature", statement && hasValidSignature(statement)],
  ];
  const lines = checks.map(
    ([what, holds]) =>
      html`<p class="checked"><span>${what}</span>${badge(holds === null ? "pruned" : holds ? "passed" : "failed")}</p>`,
  );
  const verdict =
    statement && checks.every(([, holds]) => holds !== false)
      ? html`<p>This receipt agrees with the chain as it stands, and the server has signed for it. To rule out a rewrite of the whole chain, run <code>grammar audit verify</code> with a checkpoint kept elsewhere.</p>
<details><summary>The signed statement</summary>${copyable("Statement", stringifyJson(statement, 2))}</details>`
      : html`<p class="notice"><strong>This receipt has been altered.</strong> Run <code>grammar audit verify</code> to check the whole chain.</p>`;
  return { show: html`<div>${lines}</div>${verdict}` };
};
