import { html } from "hono/html";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import { day } from "../../../doors/web/wording.js";
import type { Feedback, Reply, Verdict } from "../views.js";

export const articlePath = ({ root }: Viewer, slug: string): string =>
  `${root}/a/${encodeURIComponent(slug)}`;

export const blockPath = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}/blocks/${blockId}`;

export const placeInArticle = (viewer: Viewer, slug: string, blockId: string): string =>
  `${articlePath(viewer, slug)}#${blockId}`;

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

const signature = ({ actor, verified, at }: Reply | Feedback, nameOf: NameOf): Html =>
  html`<strong><bdi>${verified ? nameOf(actor) : actor}</bdi></strong>${!verified && badge("unverified")} · ${day(at)}`;

const words = (body: string): Content => body !== "" && html`<p class="words" dir="auto">${body}</p>`;

/** A comment, verdict or proposal, with its replies. `detail` and `controls` go before and after those. */
export function feedbackEntry(item: Feedback, nameOf: NameOf, detail?: Content, controls?: Content): Html {
  const { outdated, version, state, verdict, kind, body, replies } = item;
  return html`<li><p class="quiet">${signature(item, nameOf)}${verdict && ` · ${VERDICTS[verdict]}`}${kind && ` · Suggests: ${kind}`}${
    outdated && html` <span class="badge caution">outdated: on version ${version}</span>`
  }${state !== "open" && badge(state)}</p>
${words(body)}${detail}${replies.map(
  (reply) =>
    html`<div class="reply"><p class="quiet">${signature(reply, nameOf)}</p>${words(reply.body)}</div>`,
)}${controls}</li>`;
}
