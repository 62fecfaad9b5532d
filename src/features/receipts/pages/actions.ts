import { html } from "hono/html";
import { actionForm, button, checkbox, textArea } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext } from "../../../doors/web/page.js";
import { badge, card, code, copyable, receiptLink } from "../../../doors/web/parts.js";
import { refusal } from "../../../doors/web/problems.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import { type Answer, errorOf } from "../../../kernel/answer.js";
import {
  isJsonObject,
  type JsonObject,
  objectOr,
  stringifyJson,
  tryParseJson,
} from "../../../kernel/json.js";
import { codeOf, type ReceiptView } from "../../../kernel/ledger/receipt-view.js";
import { hasValidSignature } from "../../../kernel/ledger/signer.js";
import { type CurrentRow, isOpen } from "./receipt.js";

const MOST_EDITED_CHARS = 100_000;

/** The two ways to make a call again: as it was, or with other arguments. */
export async function replayCards(
  context: PageContext,
  receipt: ReceiptView,
  row: CurrentRow | undefined,
  nameOf: NameOf,
): Promise<{ replay?: Content; repair?: Content }> {
  const { id, key, actor, args, state, pruned, withheld, replayed_by = [], repaired_by = [] } = receipt;
  if (isOpen(receipt) || receipt.paused || !key) return {};
  const isOwner = context.kind === "owner";
  if (!isOwner && !(await context.mayCall(key))) return {};
  const effect = row?.effect;
  const obstacle =
    (pruned && "its arguments have been pruned") ||
    (receipt.truncated && "its arguments were too long to keep") ||
    (withheld && "its secrets were not recorded") ||
    (!effect && "the directory has no such row");
  if (obstacle)
    return {
      replay: card("Replay", html`<p class="quiet">It cannot be made again from here: ${obstacle}.</p>`),
    };
  const isDone = [...replayed_by, ...repaired_by].some((later) => receipt.linked_states?.[later] === "ok");
  const done = isDone && !receipt.preview ? "A later call has already succeeded in its place. " : "";
  const confirm = effect === "read" ? undefined : `${done}Really run this ${effect} call?`;
  const isBody = typeof args === "string";
  const script = codeOf(receipt);
  const text = script ?? (isBody ? args : stringifyJson(args ?? {}, 2));
  const hint = `It runs as ${context.name}, and the two receipts link to each other.`;
  const field = (name: string, label: string): Content =>
    textArea(name, label, { source: true, value: text, hint });
  const scriptFields = (): Content => [
    field("code", "New code"),
    textArea("input", "Input, as JSON", {
      source: true,
      value: stringifyJson(objectOr(args).input ?? {}, 2),
    }),
  ];
  return {
    replay: card(
      "Replay",
      actionForm({
        id: "replay-form",
        action: "receipt-replay",
        fixed: { id },
        fields: html`<p class="quiet">${done}Make the same ${receipt.preview ? "preview" : "call"} again, as ${nameOf(actor)}, and compare.</p>${
          isOwner && actor !== "owner" && checkbox("as_owner", "Use the owner's reach and accounts")
        }`,
        buttons: button("Replay", { confirm: receipt.preview ? undefined : confirm }),
      }),
    ),
    repair:
      state !== "ok" &&
      card(
        "Repair",
        text.length > MOST_EDITED_CHARS
          ? html`<p class="quiet">The arguments are too long to edit here. Send the call through the API, with <code>repairs</code> set to this receipt's id.</p>`
          : actionForm({
              id: "repair-form",
              action: "receipt-repair",
              fixed: { id, key },
              fields:
                script !== undefined
                  ? scriptFields()
                  : isBody
                    ? field("body", "New arguments, split on |")
                    : field("args", "New arguments, as JSON"),
              buttons: button("Run the repair", { look: "primary", confirm }),
            }),
      ),
  };
}

const outcomeOf = (context: PageContext, answer: Answer): Content =>
  html`<p>${badge(answer.ok ? (answer.preview ? "preview" : "ok") : "failed")} ${answer.receipt && receiptLink(context, answer.receipt, "Open the new receipt")}</p>${
    answer.ok ? code(answer.result) : html`<p>${answer.message} ${answer.fix}</p>`
  }`;

export const replay: Action = async (context, fields) => {
  const answer = await context.dispatch({
    key: "RECEIPT_REPLAY",
    args: { id: fields.text("id"), as_owner: fields.has("as_owner") },
  });
  if (!answer.ok && (!answer.replay_of || answer.error === "approval_required")) throw errorOf(answer);
  const [row, result] = [answer.row_changed, answer.result_changed].map((changed) =>
    changed ? "has changed" : "is the same",
  );
  return {
    show: html`<p><strong>The row ${row}, and the result ${result}.</strong></p>${outcomeOf(context, answer)}`,
    refresh: true,
    repeatable: true,
  };
};

function scriptArguments(fields: Fields): JsonObject {
  const input = tryParseJson(fields.optional("input") ?? "{}");
  if (input === undefined) throw refusal("This is not JSON. Check the quotes, commas and brackets.", "input");
  return { code: fields.text("code"), input };
}

export const repair: Action = async (context, fields) => {
  const call = { key: fields.text("key"), repairs: fields.text("id") };
  const args = fields.has("code") ? scriptArguments(fields) : tryParseJson(fields.text("args"));
  const isList = isJsonObject(args) || Array.isArray(args);
  if (!fields.has("body") && !isList)
    throw refusal("This is not a JSON object or array. Check the quotes, commas and brackets.", "args");
  const answer = await context.dispatch(isList ? { ...call, args } : { ...call, body: fields.text("body") });
  if (!answer.ok && answer.error === "approval_required") throw errorOf(answer);
  return { show: outcomeOf(context, answer), refresh: true };
};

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
  const { hashes, links, record, payloads } = await context.read("RECEIPT_CHECK", { id });
  // The server will not sign for an altered entry.
  const statement = hashes && (await context.read("RECEIPT_VERIFY", { id }));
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
