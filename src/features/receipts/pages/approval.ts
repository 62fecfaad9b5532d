// A call that waits: what it asks, the decision, and the way to the next one.
import { html } from "hono/html";
import { jsonToApprove, textToApprove } from "../../../doors/approval-text.js";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Effect, PageContext } from "../../../doors/web/page.js";
import { badge, card, time } from "../../../doors/web/parts.js";
import { meets } from "../../../doors/web/reach.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json } from "../../../kernel/json.js";
import type { ReceiptView } from "../../../kernel/ledger/receipt-view.js";
import { counted } from "../../../util/wording.js";
import { ALL_CALLS } from "../rights.js";

/** Nothing here is cut short, since what is approved must be what was shown. */
export async function decisionCard(
  context: PageContext,
  receipt: ReceiptView,
  nameOf: NameOf,
): Promise<Content> {
  const { key, actor, args = null, request = null, expires_at, decidable, about, changed, parent } = receipt;
  return card(decidable ? "Waiting for your approval" : "Waiting for approval", [
    html`<p class="asks"><strong><bdi>${nameOf(actor)}</bdi></strong> asks to run <strong>${key}</strong>.</p>`,
    about && html`<p>${badge(about.effect)} ${about.what}</p>`,
    about?.by_script &&
      html`<p class="notice"><strong>A script made this call.</strong> Approving runs this call alone. The script can then go on with its result, and must ask again for any other call that needs approval.${
        context.kind === "owner" &&
        parent &&
        html` <a href="${context.link(["receipts", parent])}">See the script and what it has done.</a>`
      }</p>`,
    html`<p class="quiet">${about?.by_script ? "This call has not run" : "Nothing has run"}.${expires_at && html` It lapses in ${timeUntil(expires_at)}, at ${time(expires_at)}.`}</p>`,
    changed &&
      html`<p class="notice"><strong>It cannot be approved:</strong> ${changed} has changed since this was asked. The caller must ask again.</p>`,
    argumentList(args),
    html`<h3>The exact request</h3><pre tabindex="0">${jsonToApprove(request)}</pre>`,
    decidable && (await decisionForm(context, receipt)),
  ]);
}

function timeUntil(at: string): string {
  const minutes = Math.floor((Date.parse(at) - Date.now()) / 60_000);
  if (minutes < 1) return "under a minute";
  return minutes < 120 ? counted(minutes, "minute") : counted(Math.floor(minutes / 60), "hour");
}

function argumentList(args: Json): Content {
  const entries = Object.entries(isJsonObject(args) ? args : { arguments: args });
  if (entries.length === 0) return html`<p class="quiet">It has no arguments.</p>`;
  return html`<dl class="asked">${entries.map(
    ([name, value = null]) =>
      html`<dt>${textToApprove(name)}</dt><dd><pre>\n${typeof value === "string" && value ? textToApprove(value) : jsonToApprove(value)}</pre></dd>`,
  )}</dl>`;
}

/** Deny comes first, since Enter in the reason presses a form's first button. */
async function decisionForm(context: PageContext, { id, changed }: ReceiptView): Promise<Content> {
  const mayDeny = await context.mayCall("RECEIPT_DENY");
  return actionForm({
    id: "decide",
    action: "receipt-decide",
    fixed: { id },
    fields:
      mayDeny &&
      input("reason", "Reason, if you deny it", {
        placeholder: "Optional. The caller reads it",
        spellcheck: true,
      }),
    buttons: [
      mayDeny && button("Deny", { look: "danger", choice: "deny" }),
      !changed && button("Approve and run", { look: "primary", choice: "approve", confirm: "Run it now?" }),
    ],
  });
}

const MOST_LOOKED_AT = 100;

/** Of the other calls that wait for the viewer, this offers the one that has waited longest. */
export async function nextWaiting(context: PageContext, shown: string): Promise<Content> {
  const filter = { state: "pending", whose: context.kind === "token" ? "decidable" : undefined };
  const { total, receipts } = await context.read("RECEIPT_LIST", { ...filter, limit: MOST_LOOKED_AT });
  const others = receipts.filter(({ id }) => id !== shown);
  const next = others.at(-1);
  if (!next) return undefined;
  const count = (total ?? 0) - (receipts.length - others.length);
  return html`<div class="card next"><p><a href="${context.link("receipts", filter)}">${counted(count, "other call")}</a> ${count === 1 ? "waits" : "wait"} for you. Next is ${next.key}, from <bdi>${next.actor_name ?? next.actor}</bdi>.</p><a class="button" href="${context.link(["receipts", next.id])}">Review the next</a></div>`;
}

const TOO_LATE: Record<string, string> = {
  denied: "it had been denied already, and did not run",
  expired: "it had lapsed, and did not run",
  running: "it had been approved already, and is running",
};

export const decide: Action = async (context, fields) => {
  const id = fields.text("id");
  // Once it is decided, the receipt is shown only to those who see every call.
  const stays = await meets(context, ALL_CALLS);
  const done = (notice: string): Effect => ({ notice, goto: context.link(stays ? ["receipts", id] : "") });
  const refused = (message: string): Effect =>
    stays ? { problem: { message }, refresh: true } : done(message);
  try {
    if (fields.text("choice") !== "approve") {
      await context.call("RECEIPT_DENY", { id, reason: fields.optional("reason") });
      return done("Denied. It will not run.");
    }
    const { state, failure } = await context.call("RECEIPT_APPROVE", { id });
    if (failure && state === "denied") return refused(`It could not be approved. ${failure.message}`);
    return done(failure ? "Approved, but the call failed." : "Approved, and it ran.");
  } catch (error) {
    const state = error instanceof GrammarError && error.code === "invalid" && error.details.state;
    if (typeof state !== "string") throw error;
    return refused(
      `Your answer came too late: ${TOO_LATE[state] ?? "it had been approved already, and has run"}.`,
    );
  }
};
