import { html } from "hono/html";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import { day } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Feedback, Reply, Verdict } from "../views.js";

export const articlePath = ({ root }: Viewer, slug: string): string =>
  `${root}/a/${encodeURIComponent(slug)}`;

export const blockPath = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}/blocks/${blockId}`;

export const placeInArticle = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}#${blockId}`;

/** For `catch`, on a read of what may be deleted or private. */
export function unlessUnreadable(error: unknown): undefined {
  if (error instanceof GrammarError && ["not_found", "scope_mismatch"].includes(error.code)) return undefined;
  throw error;
}

export const suggestionPath = ({ root }: Viewer, id: string): string => `${root}/suggestions/${id}`;

/** Each kind of proposal, in the words that follow "to". */
export const SUGGESTIONS: Record<string, string> = {
  edit: "edit a block",
  delete: "delete a block",
  move: "move a block",
  split: "split a block",
  isolate: "make a part its own block",
  merge: "join two blocks",
  reuse: "add a block from elsewhere",
};

export const VERDICTS: Record<Verdict, string> = {
  positive: "Good as it is",
  negative: "Not right",
  edit: "Needs an edit",
  delete: "Should go",
};

const badge = (text: string): Html => html` <span class="badge">${text}</span>`;

export const accessBadge = (article: { public: boolean }): Html =>
  article.public ? html`<span class="badge">Public</span>` : html`<span class="badge caution">Private</span>`;

/** An unverified name is whatever its writer typed, which may be another's id. */
export const authorsOf = (items: Feedback[]): string[] =>
  items.flatMap((item) => [item, ...item.replies]).flatMap(({ actor, verified }) => (verified ? actor : []));

export const signature = ({ actor, verified, at }: Reply | Feedback, nameOf: NameOf): Html =>
  html`<strong><bdi>${verified ? nameOf(actor) : actor}</bdi></strong>${!verified && badge("unverified")} · ${day(at)}`;

export const words = (body: string): Content => body !== "" && html`<p class="words" dir="auto">${body}</p>`;

export const replyEntry = (reply: Reply, nameOf: NameOf): Html =>
  html`<div class="reply"><p class="quiet">${signature(reply, nameOf)}${reply.decision && ` · Why it was ${reply.decision}`}</p>${words(reply.body)}</div>`;

/** A comment, verdict or proposal, with its replies. `detail` and `controls` go before and after those. */
export function feedbackEntry(item: Feedback, nameOf: NameOf, detail?: Content, controls?: Content): Html {
  const { outdated, version, state, verdict, kind, body, replies } = item;
  return html`<li><p class="quiet">${signature(item, nameOf)}${verdict && ` · ${VERDICTS[verdict]}`}${kind && ` · Suggestion to ${SUGGESTIONS[kind]}`}${
    outdated && html` <span class="badge caution">outdated: on version ${version}</span>`
  }${state !== "open" && badge(state)}</p>
${words(body)}${detail}${replies.map((reply) => replyEntry(reply, nameOf))}${controls}</li>`;
}
