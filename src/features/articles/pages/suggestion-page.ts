// Where a critic learns what became of a suggestion.
import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { reword } from "../../../doors/web/problems.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { day, nextPageLink, openingOf } from "../../../doors/web/wording.js";
import type { Feedback, FeedbackState, Followed } from "../views.js";
import {
  authorsOf,
  placeInArticle,
  replyEntry,
  SUGGESTIONS,
  signature,
  suggestionPath,
  words,
} from "./parts.js";
import { createPreview } from "./proposal-preview.js";

const UNLISTED = html`<meta name="robots" content="noindex">`;

const OUTCOMES: Partial<Record<FeedbackState, [label: string, meaning: string]>> = {
  open: ["Waiting", "It has not been decided yet. Come back to this address to see the answer."],
  accepted: ["Accepted", "The change was made."],
  rejected: ["Rejected", "The change was not made."],
  hidden: ["Hidden", "A reviewer has taken it out of view."],
};

const WITHHELD =
  "Its article is private or has been deleted, so the suggestion and any reply are not shown here. If you have an invitation that is still good, open its link and choose Your suggestions.";

const titleOf = ({ kind = "" }: Followed): string => `Suggestion to ${SUGGESTIONS[kind]}`;

function placeOf(context: PageContext, item: Followed): Content {
  if (!("body" in item) || item.article_title === undefined) return false;
  const address = placeInArticle(context, item.article_slug ?? "", item.block_id);
  return html` in <a dir="auto" href="${address}">${item.article_title}</a>`;
}

const reasonOf = ({ replies }: Feedback) => replies.find(({ decision }) => decision);

export async function suggestionPage(context: PageContext): Promise<PublicPage> {
  const item = await context.read("BLOCK_PROPOSAL", { receipt: context.param("id") }).catch(
    reword({
      not_found: { message: "There is no suggestion at this address. Check that it was copied whole." },
    }),
  );
  const [label, meaning] = OUTCOMES[item.state] ?? [];
  const title = titleOf(item);
  const page = (byline: Content, outcome: Content, rest: Content): PublicPage => ({
    title,
    head: UNLISTED,
    main: html`<h1>${title}</h1><p class="byline quiet">${byline}</p>
<div class="verdict ${item.state}"><p><strong>${label}.</strong> ${meaning}</p>${outcome}</div>${rest}`,
  });
  if (!("body" in item)) return page(false, false, item.state !== "hidden" && html`<p>${WITHHELD}</p>`);
  const nameOf = await namesOf(context, authorsOf([item]));
  const { change, obstacle } = await createPreview(context)(item, item.original);
  const reason = reasonOf(item);
  const replies = item.replies.filter((reply) => reply !== reason);
  return page(
    [signature(item, nameOf), placeOf(context, item)],
    [
      obstacle && html`<p>${obstacle} It cannot be accepted as it is.</p>`,
      reason && replyEntry(reason, nameOf),
    ],
    html`${change && html`<h2>What was suggested</h2>${change}`}
${item.body !== "" && html`<h2>Why</h2>${words(item.body)}`}
${replies.length > 0 && html`<h2>Replies</h2>${replies.map((reply) => replyEntry(reply, nameOf))}`}`,
  );
}

/** A token's own suggestions, and those that the browser's script names in `ids`. */
export async function ownSuggestionsPage(context: PageContext): Promise<PublicPage> {
  const ids = context.query("ids") ?? "";
  const { proposals, next } = await context.read("BLOCK_OWN_PROPOSALS", {
    ids: ids.split(".").filter(Boolean),
    cursor: context.query("cursor"),
  });
  const whose =
    context.kind === "anonymous" ? "from this browser" : "from this browser, or with your present access";
  const later = `?ids=${encodeURIComponent(ids)}&cursor=`;
  return {
    title: "Your suggestions",
    head: UNLISTED,
    main: html`<h1>Your suggestions</h1>
<p class="byline quiet" data-own-suggestions>${proposals.length > 0 ? `Those sent ${whose}, newest first.` : `None has been sent ${whose}.`}</p>
<ul class="entries">${proposals.map((item) => listEntry(context, item))}</ul>${nextPageLink(later, next, "Earlier suggestions")}`,
  };
}

function listEntry(context: PageContext, item: Followed): Html {
  const heading = html`<p><a href="${suggestionPath(context, item.id)}">${titleOf(item)}</a> <span class="badge ${item.state}">${OUTCOMES[item.state]?.[0]}</span></p>`;
  if (!("body" in item)) return html`<li>${heading}</li>`;
  const gist = openingOf(String(item.payload?.content ?? item.payload?.selected_text ?? item.body), 140);
  const answer = reasonOf(item) ?? item.replies.at(-1);
  return html`<li>${heading}${gist && html`<p dir="auto">${gist}</p>`}<p class="quiet">${day(item.at)}${placeOf(context, item)}</p>${
    answer && html`<p class="reply" dir="auto">${openingOf(answer.body, 140)}</p>`
  }</li>`;
}

/** The script shows it in a browser that has sent a suggestion. */
export async function suggestionsLink(context: PageContext): Promise<Html> {
  const isCritic =
    context.kind === "token" &&
    (await context.mayCall("BLOCK_SUGGEST")) &&
    !(await context.mayCall("BLOCK_EDIT"));
  return html`<a class="${!isCritic && "once-suggested"}" href="${context.root}/suggestions">Your suggestions</a>`;
}
