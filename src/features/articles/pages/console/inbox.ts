import { html } from "hono/html";
import { actionForm, button, textArea } from "../../../../doors/web/forms.js";
import type { Html } from "../../../../doors/web/layout.js";
import { card, empty, pager, region, tabs } from "../../../../doors/web/parts.js";
import type { Action, PageContext, Screen } from "../../../../doors/web/screen.js";
import { excerpt } from "../../../../doors/web/wording.js";
import { GrammarError } from "../../../../kernel/errors.js";
import type { JsonObject } from "../../../../kernel/json.js";
import { counted } from "../../../../util/wording.js";
import type { Feedback, Inbox } from "../../views.js";
import { FEEDBACK_STATES, feedbackEntry, placesOf } from "../feedback.js";
import { createPreview } from "../proposal-preview.js";

const PAGE = 20;

export async function inboxScreen(context: PageContext): Promise<Screen> {
  const [state = "open", slug, cursor] = ["state", "slug", "cursor"].map(context.query);
  const { blocks, total, next } = await context.readUntyped<Inbox>("REVIEW_INBOX", {
    state,
    slug,
    cursor,
    limit: PAGE,
  });
  const preview = createPreview(context);
  const groups = blocks.map(async (block) => {
    const entries = block.items.map(async (item) =>
      feedbackEntry(item, item.type === "proposal" && (await preview(item, block)), controls(item)),
    );
    return card(
      placesOf(context, block),
      html`${excerpt(block.content)}<ul class="entries">${await Promise.all(entries)}</ul>`,
    );
  });
  const states = FEEDBACK_STATES.map((each) => ({
    label: each.replace(/^./, (letter) => letter.toUpperCase()),
    address: context.relink({ state: each }),
    current: each === state,
  }));
  const advice = html`To hear from a person or a model, choose Critics beside <a href="${context.link("articles")}">an article</a>.`;
  return {
    title: "Inbox",
    lead: slug
      ? html`What was said on <span class="key">${slug}</span>. <a href="${context.relink({ slug: null })}">Show every article</a>`
      : "Comments, verdicts and proposals, by block, oldest first.",
    trail: [["Articles", context.link("articles")]],
    main: [
      tabs("States", states),
      region(
        "inbox",
        total === 0
          ? html`<div class="card">${empty(`Nothing is ${state}`, advice)}</div>`
          : [await Promise.all(groups), pager(context, next, counted(total, "block"))],
      ),
    ],
  };
}

function controls({ id, type, state, outdated }: Feedback): Html {
  const [open, proposal] = [state === "open", type === "proposal"];
  const shared = { action: "inbox-review", fixed: { id } };
  const decision = actionForm({
    ...shared,
    id: `decide-${id}`,
    buttons: [
      open && proposal && !outdated && button("Accept", { look: "primary", choice: "accept" }),
      open &&
        proposal &&
        button("Reject", { look: "danger", choice: "reject", confirm: "Reject it for good?" }),
      open && !proposal && button("Resolve", { choice: "resolve" }),
      state === "resolved" && button("Reopen", { choice: "reopen" }),
      state === "hidden" ? button("Show again", { choice: "show" }) : button("Hide", { choice: "hide" }),
    ],
  });
  const reply = actionForm({
    ...shared,
    id: `reply-${id}`,
    fields: textArea("body", "Your reply", { required: true }),
    buttons: [
      button("Post reply", { choice: "reply" }),
      open &&
        proposal &&
        button("Reject with this reason", {
          look: "danger",
          choice: "reject",
          confirm: "Reject it for good?",
        }),
    ],
  });
  return html`<div class="controls">${decision}<details><summary>Reply</summary>${reply}</details></div>`;
}

const choices = (words: string | undefined): Map<string, [key: string, notice: string, args?: JsonObject]> =>
  new Map([
    ["accept", ["REVIEW_ACCEPT", "Accepted. The article has changed."]],
    ["reject", ["REVIEW_REJECT", "Rejected.", { note: words }]],
    ["reply", ["REVIEW_REPLY", "Your reply is posted.", { body: words }]],
    ["resolve", ["REVIEW_RESOLVE", "Resolved."]],
    ["reopen", ["REVIEW_RESOLVE", "Open again.", { undo: true }]],
    ["hide", ["REVIEW_HIDE", "Hidden from readers."]],
    ["show", ["REVIEW_HIDE", "Shown again.", { undo: true }]],
  ]);

export const review: Action = async (context, fields) => {
  const chosen = choices(fields.optional("body")).get(fields.text("choice"));
  if (!chosen) throw new GrammarError("bad_request", "No choice was made.", "Press one of the buttons.");
  const [key, notice, args] = chosen;
  await context.callUntyped(key, { id: fields.text("id"), ...args });
  return { notice, reset: true, refresh: true };
};
