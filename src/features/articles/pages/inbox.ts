import { html } from "hono/html";
import { actionForm, button, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, empty, pager, region, tabs } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { capitalised, excerpt } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { Feedback, FeedbackState, Inbox } from "../views.js";
import { criticCards } from "./critics.js";
import { authorsOf, feedbackEntry, placeInArticle } from "./parts.js";
import { createPreview } from "./proposal-preview.js";

const PAGE = 20;
const MOST_ARTICLES_OFFERED = 100;
const FEEDBACK_STATES: FeedbackState[] = ["open", "resolved", "accepted", "rejected", "hidden"];

export async function inboxScreen(context: PageContext): Promise<Screen> {
  const [state = "open", slug, cursor] = ["state", "slug", "cursor"].map(context.query);
  const { blocks, total, next } = await context.read("REVIEW_INBOX", {
    state,
    slug,
    cursor,
    limit: PAGE,
  });
  const nameOf = await namesOf(context, authorsOf(blocks.flatMap(({ items }) => items)));
  const preview = createPreview(context);
  const groups = blocks.map(async (block) => {
    const entries = block.items.map(async (item) =>
      feedbackEntry(
        item,
        nameOf,
        item.type === "proposal" && (await preview(item, block).catch(ifOutOfReach)),
        controls(item),
      ),
    );
    const more =
      block.more !== undefined &&
      html`<p class="quiet">Not shown: ${counted(block.more, "newer item")}. They follow as you deal with these.</p>`;
    return card(
      placesOf(context, block),
      html`${excerpt(block.content)}<ul class="entries">${await Promise.all(entries)}</ul>${more}`,
    );
  });
  const states = FEEDBACK_STATES.map((each) => ({
    label: capitalised(each),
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
      await criticForms(context, slug).catch(ifOutOfReach),
    ],
  };
}

async function criticForms(context: PageContext, chosen: string | undefined): Promise<Content> {
  if (chosen) return criticCards(html`<input type="hidden" name="slug" value="${chosen}">`);
  const { articles, next } = await context.read("ARTICLE_LIST", { limit: MOST_ARTICLES_OFFERED });
  const choices = articles.map(({ slug, title }): [string, string] => [slug, title]);
  const hint = next !== null && "For any other, choose Critics beside it under Articles.";
  return choices.length > 0 && criticCards(select("slug", "Article", choices, { hint }));
}

/** The articles that hold a block, each linked to its place. */
function placesOf(viewer: Viewer, { articles, block_id }: Inbox["blocks"][number]): Content {
  const places = articles.map(
    ({ slug, title }, index) =>
      html`${index > 0 && ", "}<a dir="auto" href="${placeInArticle(viewer, slug, block_id)}">${title}</a>`,
  );
  return places.length > 0 ? html`In ${places}` : "In no article now";
}

function controls({ id, type, state, outdated }: Feedback): Html {
  const [open, proposal] = [state === "open", type === "proposal"];
  const shared = { action: "inbox-review", fixed: { id } };
  const decision = actionForm({
    ...shared,
    id: `decide-${id}`,
    buttons: [
      open &&
        proposal &&
        !outdated &&
        button("Accept", { look: "primary", choice: "accept", needs: "REVIEW_ACCEPT" }),
      open &&
        proposal &&
        button("Reject", {
          look: "danger",
          choice: "reject",
          needs: "REVIEW_REJECT",
          confirm: "Reject it for good?",
        }),
      open && !proposal && button("Resolve", { choice: "resolve", needs: "REVIEW_RESOLVE" }),
      state === "resolved" && button("Reopen", { choice: "reopen", needs: "REVIEW_RESOLVE" }),
      state === "hidden"
        ? button("Show again", { choice: "show", needs: "REVIEW_HIDE" })
        : button("Hide", { choice: "hide", needs: "REVIEW_HIDE" }),
    ],
  });
  const reply = actionForm({
    ...shared,
    id: `reply-${id}`,
    fields: textArea("body", "Your reply", { required: true }),
    buttons: [
      button("Post reply", { choice: "reply", needs: "REVIEW_REPLY" }),
      open &&
        proposal &&
        button("Reject with this reason", {
          look: "danger",
          choice: "reject",
          needs: "REVIEW_REJECT",
          confirm: "Reject it for good?",
        }),
    ],
  });
  return html`<div class="controls">${decision}<details><summary>Reply</summary>${reply}</details></div>`;
}

export const review: Action = async (context, fields) => {
  const [id, words] = [fields.text("id"), fields.optional("body")];
  const choices = new Map<string, [notice: string, call: () => Promise<unknown>]>([
    ["accept", ["Accepted. The article has changed.", () => context.call("REVIEW_ACCEPT", { id })]],
    ["reject", ["Rejected.", () => context.call("REVIEW_REJECT", { id, note: words })]],
    ["reply", ["Your reply is posted.", () => context.call("REVIEW_REPLY", { id, body: words ?? "" })]],
    ["resolve", ["Resolved.", () => context.call("REVIEW_RESOLVE", { id })]],
    ["reopen", ["Open again.", () => context.call("REVIEW_RESOLVE", { id, undo: true })]],
    ["hide", ["Hidden from readers.", () => context.call("REVIEW_HIDE", { id })]],
    ["show", ["Shown again.", () => context.call("REVIEW_HIDE", { id, undo: true })]],
  ]);
  const [notice, call] = choices.get(fields.text("choice")) ?? [];
  if (!call) throw new GrammarError("bad_request", "No choice was made.", "Press one of the buttons.");
  await call();
  return { notice, reset: true, refresh: true };
};
