// A script's receipt: its code, and the form that saves it as a row.
import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action } from "../../../doors/web/page.js";
import { badge, card, notices, numberedCode } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import { objectOr } from "../../../kernel/json.js";
import { codeOf, type ReceiptView } from "../../../kernel/ledger/receipt-view.js";
import { parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { counted } from "../../../util/wording.js";
import type { CurrentRow } from "./receipt.js";

/** The code that ran, if it was a script's. A saved one's is in its row, until that is changed. */
export function sourceOf(receipt: ReceiptView, row: CurrentRow | undefined): string | undefined {
  const { key, row_hash } = receipt;
  if (key === "SCRIPT_RUN") return codeOf(receipt);
  return row?.type === "fn" && row.target === "script" && row.hash === row_hash
    ? parseDocBlock(row.content).verbatim
    : undefined;
}

export function scriptCard(source: string, { state, result }: ReceiptView): Content {
  const { line, script_receipt } = state === "ok" ? {} : objectOr(result);
  if (typeof line !== "number") return card("Script", numberedCode(source));
  const where = html`<span class="quiet">It ${script_receipt ? "paused" : "failed"} at line ${line}</span>`;
  return card("Script", numberedCode(source, line), where);
}

export function saveCard(receipt: ReceiptView, nameOf: NameOf): Content {
  const { id, actor, state, preview, withheld } = receipt;
  if (codeOf(receipt) === undefined || state !== "ok" || preview) return undefined;
  if (withheld)
    return card(
      "Save as a row",
      html`<p class="quiet">It cannot be saved: it held a secret, which was not recorded.</p>`,
    );
  return card(
    "Save as a row",
    actionForm({
      id: `save-${id}`,
      action: "script-save",
      fixed: { id },
      fields: [
        html`<p>Read the code first. <strong><bdi>${nameOf(actor)}</bdi></strong> wrote it, and a row runs as whoever calls it, you included.</p>`,
        input("key", "Key", {
          required: true,
          placeholder: "OPEN_TICKETS",
          hint: "Letters, digits and underscores.",
        }),
        input("what", "What it does", {
          required: true,
          spellcheck: true,
          hint: "One sentence. Search and models read it.",
        }),
        input("when_to_use", "When to use it", { spellcheck: true, placeholder: "Optional" }),
      ],
      buttons: button("Review and save", { look: "primary" }),
    }),
  );
}

export const saveScript: Action = async (context, fields) => {
  const args = {
    receipt: fields.text("id"),
    key: fields.text("key"),
    what: fields.text("what"),
    when_to_use: fields.optional("when_to_use"),
  };
  const atKey = reword({ invalid_row: { field: "key" }, exists: { field: "key" } });
  const { row, actor, actor_name, called, warnings } = await context
    .call("SCRIPT_SAVE", { ...args, dry_run: true })
    .catch(atKey);
  const calls = called.map(
    ({ key, effect, calls }) =>
      html`<span class="key">${key}</span> ${badge(effect)} ${counted(calls, "call")}`,
  );
  requireAgreement(fields, {
    question: `Save ${row.key}?`,
    detail: html`<div class="stack">${numberedCode(parseDocBlock(row.content).text)}
<p>Its effect is ${badge(row.effect)}, so it can ${row.effect === "read" ? "only read" : "call any row that its caller can"}.</p>
${notices(warnings)}
<p>When <bdi>${actor_name ?? actor}</bdi> ran it, it called:</p></div>`,
    items: (calls.length > 0 ? calls : ["No row"]).map((label) => ({ id: row.hash, label })),
    agree: "Save it",
  });
  await context.call("SCRIPT_SAVE", args).catch(atKey);
  return {
    notice: `${row.key} was saved. It has not been tested yet.`,
    goto: context.link(["directory", row.key]),
  };
};
