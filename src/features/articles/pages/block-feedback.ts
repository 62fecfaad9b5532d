// What readers say of a block, and the forms by which they say it.
import { html } from "hono/html";
import { actionForm, button, input, radio, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Effect, Fields, PageContext } from "../../../doors/web/page.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { nextPageLink } from "../../../doors/web/wording.js";
import { errorOf } from "../../../kernel/answer.js";
import type { RowParameters } from "../../../kernel/capability.js";
import type { Comments, GraphBlock, Verdict } from "../views.js";
import type { Editing } from "./block-forms.js";
import { inPlainWords } from "./block-refusals.js";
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
  { viewer, graph, allowed }: Editing,
  { block_id, content_hash }: GraphBlock,
): FoldedForm[] {
  const folded = (name: string, opener: string, submit: string, fields: Content): FoldedForm => ({
    name,
    opener,
    form: actionForm({
      id: `${name}-${block_id}`,
      action: `block-${name}`,
      fixed: { block_id, expected_hash: content_hash, article_slug: graph.slug },
      fields: [fields, nameField(viewer)],
      buttons: button(submit, { look: "primary" }),
    }),
  });
  const verdicts = Object.entries(VERDICTS).map(([verdict, label]) => radio("verdict", verdict, label));
  return [
    allowed.has("BLOCK_COMMENT") &&
      folded(
        "comment",
        "Comment",
        "Post comment",
        textArea("body", "Your comment", { ...ANY_LANGUAGE, required: true }),
      ),
    allowed.has("BLOCK_VERDICT") &&
      folded("vote", "Vote", "Cast vote", [
        html`<fieldset><legend>Your verdict</legend>${verdicts}</fieldset>`,
        input("note", "Why (optional)", ANY_LANGUAGE),
      ]),
  ].flatMap((form) => form || []);
}

const remarkOf = (fields: Fields) => ({
  block_id: fields.text("block_id"),
  expected_hash: fields.text("expected_hash"),
  article_slug: fields.text("article_slug"),
  actor: fields.optional("actor"),
});

export const postComment: Action = async (context, fields) => {
  await context
    .call("BLOCK_COMMENT", { ...remarkOf(fields), body: fields.text("body") })
    .catch(inPlainWords());
  return { notice: "Your comment is posted.", reset: true };
};

export const castVote: Action = async (context, fields) => {
  const verdict = fields.text("verdict") as Verdict;
  await context
    .call("BLOCK_VERDICT", { ...remarkOf(fields), verdict, note: fields.optional("note") })
    .catch(inPlainWords());
  return { notice: "Your vote is counted.", reset: true };
};

/** Every form that suggests a change ends here. */
export async function sendSuggestion(
  context: PageContext,
  args: RowParameters<"BLOCK_SUGGEST">[0],
): Promise<Effect> {
  const answer = await context.dispatch({ key: "BLOCK_SUGGEST", args: JSON.parse(JSON.stringify(args)) });
  if (!answer.ok) throw errorOf(answer);
  return {
    reset: true,
    show: html`<div class="notice"><p>The owner will review your suggestion. Keep <a href="${context.root}/api/blocks/proposals/${answer.receipt}">its receipt</a> to see what is decided.</p></div>`,
  };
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
