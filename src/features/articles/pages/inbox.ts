import { html } from "hono/html";
import { actionForm, button, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { card, empty, pager, region, tabs } from "../../../doors/web/parts.js";
import { refusal } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { capitalised, excerpt } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { Feedback, FeedbackState, Inbox } from "../views.js";
import { withConsent } from "./consent.js";
import { criticCards } from "./critics.js";
import { authorsOf, feedbackEntry, placeInArticle, unlessUnreadable } from "./parts.js";
import { createPreview } from "./proposal-preview.js";

const PAGE = 20;
const MOST_ARTICLES_OFFERED = 100;
const FEEDBACK_STATES: FeedbackState[] = ["open", "resolved", "accepted", "rejected", "replaced", "hidden"];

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
    const entries = block.items.map(async (item) => {
      const isHeld = block.articles.some(({ slug }) => slug === item.article_slug);
      const { change, obstacle } =
        item.type === "proposal"
          ? await preview(item, item.outdated ? undefined : block.content, isHeld)
          : {};
      const isPlaceUnclear = !isHeld || block.articles.length > 1;
      const detail = [
        item.article_slug &&
          isPlaceUnclear &&
          html`<p class="quiet">For <span class="key">${item.article_slug}</span>:</p>`,
        change,
        obstacle && html`<p class="notice">${obstacle} It can only be rejected.</p>`,
      ];
      return feedbackEntry(item, nameOf, detail, controls(item, obstacle === undefined));
    });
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
      : "Comments, votes and suggestions, by block, oldest first.",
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

/** Who would read a reason or a reply that was written now. */
function readersOf({ type, public: isPublic, article_deleted, state }: Feedback): string {
  if (state === "hidden" || state === "replaced") return `Its author cannot read this, since it is ${state}.`;
  if (article_deleted) return "Its author cannot read this, since the article has been deleted.";
  if (!isPublic)
    return "This is private. Its author can read it only with a token for the article, or the invitation that they used, while that lasts.";
  return type === "proposal"
    ? "Its author can read this on the suggestion’s page, as can anyone who has that address."
    : "Anyone can read this, beside the article.";
}

function controls(item: Feedback, isAcceptable: boolean): Html {
  const { id, type, state, block_id, kind = "", article_slug: slug = "" } = item;
  const [open, proposal] = [state === "open", type === "proposal"];
  const decisive = proposal
    ? open && isAcceptable && button("Accept", { look: "primary", choice: "accept", needs: "REVIEW_ACCEPT" })
    : (open && button("Resolve", { choice: "resolve", needs: "REVIEW_RESOLVE" })) ||
      (state === "resolved" && button("Reopen", { choice: "reopen", needs: "REVIEW_RESOLVE" }));
  const decision =
    decisive &&
    actionForm({
      id: `decide-${id}`,
      action: "inbox-review",
      fixed: { id, block_id, kind, slug },
      buttons: decisive,
    });
  const hiding = actionForm({
    id: `hide-${id}`,
    action: "inbox-review",
    fixed: { id },
    buttons:
      state === "hidden"
        ? button("Show again", { choice: "show", needs: "REVIEW_HIDE" })
        : button("Hide", { choice: "hide", needs: "REVIEW_HIDE" }),
  });
  const folded = (name: string, opener: string, fields: Content, buttons: Content): Html =>
    html`<details><summary>${opener}</summary>${actionForm({ id: `${name}-${id}`, action: "inbox-review", fixed: { id }, fields, buttons })}</details>`;
  const hint = readersOf(item);
  const rejection = folded(
    "reject",
    "Reject",
    textArea("note", "Why not? (optional)", { hint }),
    button("Reject the suggestion", { look: "danger", choice: "reject", needs: "REVIEW_REJECT" }),
  );
  const reply = folded(
    "reply",
    "Reply",
    textArea("body", "Your reply", { required: true, hint }),
    button("Post reply", { choice: "reply", needs: "REVIEW_REPLY" }),
  );
  return html`<div class="controls">${decision}${open && proposal && rejection}${reply}${hiding}</div>`;
}

async function accept(context: PageContext, fields: Fields): Promise<unknown> {
  const [id, slug, kind] = [fields.text("id"), fields.text("slug"), fields.text("kind")];
  const isMerge = kind === "merge";
  const isShared = isMerge || ["edit", "split", "isolate"].includes(kind);
  // Where this cannot be read, the row itself names the articles.
  const block = isShared
    ? await context.read("BLOCK_GET", { block_id: fields.text("block_id") }).catch(unlessUnreadable)
    : undefined;
  const reaching = {
    slug,
    holders: block?.articles ?? [],
    question: isMerge ? "Stop sharing with other articles?" : "Accept it in other articles too?",
    detail: isMerge
      ? "These keep the old blocks, and later edits no longer pass between them and this article."
      : "The block is shared, so these change too. Anyone can read the new text in an article that is public.",
    agree: isMerge ? "Accept and stop sharing" : "Accept in all",
  };
  return withConsent(fields, reaching, ({ expected_articles }) =>
    context.call("REVIEW_ACCEPT", { id, expected_articles }),
  );
}

/** A suggestion that was decided or hidden meanwhile has changed under the page, which is then read again. */
function asStale(error: unknown): never {
  const state = error instanceof GrammarError && error.details.proposal_state;
  throw state ? new GrammarError("STALE", `This has been ${state} since the page was read.`, "") : error;
}

export const review: Action = async (context, fields) => {
  const id = fields.text("id");
  const choices = new Map<string, [notice: string, call: () => Promise<unknown>]>([
    ["accept", ["Accepted. The article has changed.", () => accept(context, fields)]],
    ["reject", ["Rejected.", () => context.call("REVIEW_REJECT", { id, note: fields.optional("note") })]],
    [
      "reply",
      ["Your reply is posted.", () => context.call("REVIEW_REPLY", { id, body: fields.text("body").trim() })],
    ],
    ["resolve", ["Resolved.", () => context.call("REVIEW_RESOLVE", { id })]],
    ["reopen", ["Open again.", () => context.call("REVIEW_RESOLVE", { id, undo: true })]],
    ["hide", ["Hidden from readers.", () => context.call("REVIEW_HIDE", { id })]],
    ["show", ["Shown again.", () => context.call("REVIEW_HIDE", { id, undo: true })]],
  ]);
  const [notice, call] = choices.get(fields.text("choice")) ?? [];
  if (!call) throw refusal("Press one of the buttons.");
  await call().catch(asStale);
  return { notice, reset: true, refresh: true };
};
