// What readers say of a block, and the forms by which they say it.
import { html } from "hono/html";
import { input, radio, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { nextPageLink } from "../../../doors/web/wording.js";
import type { Comments, GraphBlock, Verdict } from "../views.js";
import type { FoldedForm } from "./folded-forms.js";
import { authorsOf, blockPath, feedbackEntry, VERDICTS } from "./parts.js";

const ANY_LANGUAGE = { attributes: html` dir="auto"`, spellcheck: true };

const nameField = ({ inSession }: PageContext): Content =>
  !inSession && input("actor", "Your name (optional)", ANY_LANGUAGE);

/** What a suggestion asks for, beside the change itself. */
export const suggesterFields = (viewer: PageContext, needsReason: boolean): Content => [
  textArea("note", needsReason ? "Why" : "Why (optional)", { ...ANY_LANGUAGE, required: needsReason }),
  nameField(viewer),
];

export function responseForms(
  viewer: PageContext,
  article_slug: string,
  { block_id, content_hash }: GraphBlock,
): FoldedForm[] {
  const shared = { scope: block_id, args: { block_id, expected_hash: content_hash, article_slug } };
  const verdicts = Object.entries(VERDICTS).map(([verdict, label]) => radio("verdict", verdict, label));
  return [
    {
      ...shared,
      action: "comment",
      opener: "Comment",
      key: "BLOCK_COMMENT",
      fields: [textArea("body", "Your comment", { ...ANY_LANGUAGE, required: true }), nameField(viewer)],
      submit: "Post comment",
    },
    {
      ...shared,
      action: "vote",
      opener: "Vote",
      key: "BLOCK_VERDICT",
      fields: [
        html`<fieldset><legend>Your verdict</legend>${verdicts}</fieldset>`,
        input("note", "Why (optional)", ANY_LANGUAGE),
        nameField(viewer),
      ],
      submit: "Cast vote",
    },
  ];
}

export async function feedbackLists(context: PageContext, slug: string, block: GraphBlock): Promise<Html> {
  const { block_id } = block;
  const feedback = await context.read("BLOCK_COMMENTS", { block_id, cursor: context.query("comments") });
  const nameOf = await namesOf(context, authorsOf([...feedback.comments, ...feedback.verdicts]));
  const url = blockPath(context, slug, block_id);
  return html`${feedback.comments.length > 0 && html`<h2>Comments</h2><ul class="entries">${feedback.comments.map((item) => feedbackEntry(item, nameOf))}</ul>`}
${verdictList(feedback, block.verdicts, nameOf)}
${nextPageLink(`${url}?comments=`, feedback.next, "Later comments and verdicts")}`;
}

function verdictList({ verdicts }: Comments, tally: Record<Verdict, number>, nameOf: NameOf): Content {
  const current = Object.entries(tally)
    .filter(([, count]) => count > 0)
    .map(([verdict, count]) => `${VERDICTS[verdict as Verdict]} (${count})`);
  return (
    verdicts.length + current.length > 0 &&
    html`<details><summary>Verdicts: ${current.join(", ") || "none on this version"}</summary>
<ul class="entries">${verdicts.map((item) => feedbackEntry(item, nameOf))}</ul></details>`
  );
}
