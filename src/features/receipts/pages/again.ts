import { html } from "hono/html";
import { actionForm, button, checkbox, textArea } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { badge, card, code, receiptLink } from "../../../doors/web/parts.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import type { Action, PageContext } from "../../../doors/web/screen.js";
import { type Answer, errorOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, stringifyJson, tryParseJson } from "../../../kernel/json.js";
import { isOpen, type Receipt } from "./receipt.js";

const MOST_EDITED_CHARS = 100_000;

async function effectOf(context: PageContext, key: string): Promise<string | undefined> {
  try {
    return (await context.readUntyped<{ effect: string }>("DIR_GET", { key })).effect;
  } catch (error) {
    if (error instanceof GrammarError && error.code === "unknown_key") return undefined;
    throw error;
  }
}

/** The two ways to make a call again: as it was, or with other arguments. */
export async function againCards(
  context: PageContext,
  receipt: Receipt,
  nameOf: NameOf,
): Promise<{ replay?: Content; repair?: Content }> {
  const { id, key, actor, args, state, pruned, withheld } = receipt;
  if (isOpen(receipt) || !key) return {};
  const effect = await effectOf(context, key);
  const obstacle =
    (pruned && "its arguments have been pruned") ||
    (withheld && "its secrets were not recorded") ||
    (!effect && "the directory has no such row");
  if (obstacle)
    return {
      replay: card("Replay", html`<p class="quiet">It cannot be made again from here: ${obstacle}.</p>`),
    };
  const isDone = [...receipt.replayed_by, ...receipt.repaired_by].some(
    (later) => receipt.linked_states?.[later] === "ok",
  );
  const done = isDone && !receipt.preview ? "A later call has already succeeded in its place. " : "";
  const confirm = effect === "read" ? undefined : `${done}Really run this ${effect} call?`;
  const isBody = typeof args === "string";
  const text = isBody ? args : stringifyJson(args ?? {}, 2);
  return {
    replay: card(
      "Replay",
      actionForm({
        id: "replay-form",
        action: "receipt-replay",
        fixed: { id },
        fields: html`<p class="quiet">${done}Make the same ${receipt.preview ? "preview" : "call"} again, as ${nameOf(actor)}, and compare.</p>${
          actor !== "owner" && checkbox("as_owner", "Use the owner's reach and accounts")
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
              fields: textArea(
                isBody ? "body" : "args",
                isBody ? "New arguments, split on |" : "New arguments, as JSON",
                {
                  source: true,
                  value: text,
                  hint: "It runs as the owner, and the two receipts link to each other.",
                },
              ),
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
  if (!answer.ok && !answer.replay_of) throw errorOf(answer);
  const [row, result] = [answer.row_changed, answer.result_changed].map((changed) =>
    changed ? "has changed" : "is the same",
  );
  return {
    show: html`<p><strong>The row ${row}, and the result ${result}.</strong></p>${outcomeOf(context, answer)}`,
    refresh: true,
  };
};

export const repair: Action = async (context, fields) => {
  const call = { key: fields.text("key"), repairs: fields.text("id") };
  const args = tryParseJson(fields.text("args"));
  const isList = isJsonObject(args) || Array.isArray(args);
  if (!fields.has("body") && !isList)
    throw new GrammarError(
      "bad_arguments",
      "The arguments are not a JSON object or array.",
      "Check the quotes, commas and brackets.",
      { argument: "args" },
    );
  const answer = await context.dispatch(isList ? { ...call, args } : { ...call, body: fields.text("body") });
  return { show: outcomeOf(context, answer), refresh: true };
};
