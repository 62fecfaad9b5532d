import { html } from "hono/html";
import type { Content, Html, Viewer } from "../../../doors/web/layout.js";
import { day } from "../../../doors/web/wording.js";
import type { Feedback, FeedbackState, GraphBlock, Inbox, Reply, Verdict } from "../views.js";
import { placeInArticle } from "./addresses.js";
import { choice, type FoldedForm, nameField, textArea, textLine } from "./forms.js";

export const VERDICTS: Record<Verdict, string> = {
  positive: "Good as it is",
  negative: "Not right",
  edit: "Needs an edit",
  delete: "Should go",
};

export const FEEDBACK_STATES: FeedbackState[] = ["open", "resolved", "accepted", "rejected", "hidden"];

export const ABOUT_INVITATIONS =
  "Whoever has the link can read one article, even a private one, and comment, vote and suggest on it for a week.";
export const ABOUT_PASTING =
  "The tags that the invitation teaches become comments, verdicts and proposals. Nothing else in the answer is run.";

/** The articles that hold a block, each linked to its place. */
export function placesOf(viewer: Viewer, { articles, block_id }: Inbox["blocks"][number]): Content {
  const places = articles.map(
    ({ slug, title }, index) =>
      html`${index > 0 && ", "}<a dir="auto" href="${placeInArticle(viewer, slug, block_id)}">${title}</a>`,
  );
  return places.length > 0 ? html`In ${places}` : "In no article now";
}

const badge = (text: string): Html => html` <span class="badge">${text}</span>`;

const signature = ({ actor, verified, at }: Reply | Feedback): Html =>
  html`<strong><bdi>${actor}</bdi></strong>${!verified && badge("unverified")} · ${day(at)}`;

const words = (body: string): Content => body !== "" && html`<p class="words" dir="auto">${body}</p>`;

/** A comment, verdict or proposal, with its replies. `detail` and `controls` go before and after those. */
export function feedbackEntry(item: Feedback, detail?: Content, controls?: Content): Html {
  const { outdated, version, state, verdict, kind, body, replies } = item;
  return html`<li><p class="quiet">${signature(item)}${verdict && ` · ${VERDICTS[verdict]}`}${kind && ` · Suggests: ${kind}`}${
    outdated && html` <span class="badge caution">outdated: on version ${version}</span>`
  }${state !== "open" && badge(state)}</p>
${words(body)}${detail}${replies.map(
  (reply) => html`<div class="reply"><p class="quiet">${signature(reply)}</p>${words(reply.body)}</div>`,
)}${controls}</li>`;
}

export function responseForms(
  viewer: Viewer,
  article_slug: string,
  { block_id, content_hash }: GraphBlock,
): FoldedForm[] {
  const shared = { scope: block_id, args: { block_id, expected_hash: content_hash, article_slug } };
  const verdicts = Object.entries(VERDICTS).map(([verdict, label]) => choice("verdict", verdict, label));
  return [
    {
      ...shared,
      action: "comment",
      opener: "Comment",
      key: "BLOCK_COMMENT",
      fields: [textArea("body", "Your comment", "required"), nameField(viewer)],
      submit: "Post comment",
    },
    {
      ...shared,
      action: "vote",
      opener: "Vote",
      key: "BLOCK_VERDICT",
      fields: [
        html`<fieldset><legend>Your verdict</legend>${verdicts}</fieldset>`,
        textLine("note", "Why (optional)"),
        nameField(viewer),
      ],
      submit: "Cast vote",
    },
  ];
}
