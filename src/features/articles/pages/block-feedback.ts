// What readers say of a block, and the forms by which they say it.
import { html } from "hono/html";
import { actionForm, button, input, radio, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Effect, Fields, PageContext } from "../../../doors/web/page.js";
import { refusal } from "../../../doors/web/problems.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { nextPageLink } from "../../../doors/web/wording.js";
import type { RowArguments, RowKey } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Comments, Graph, GraphBlock, Verdict } from "../views.js";
import type { Editing } from "./block-forms.js";
import { inPlainWords } from "./block-refusals.js";
import type { FoldedForm } from "./folded-forms.js";
import { authorsOf, blockPath, feedbackEntry, suggestionPath, unlessUnreadable, VERDICTS } from "./parts.js";

const ANY_LANGUAGE = { attributes: html` dir="auto"`, spellcheck: true };

const CRITIQUES = ["BLOCK_COMMENT", "BLOCK_VERDICT", "BLOCK_SUGGEST"] as const;
type Critique = (typeof CRITIQUES)[number];

/** As whom a viewer criticises an article: by their credential where that reaches, and otherwise as a visitor. */
export const criticOf = async (viewer: PageContext, key: Critique, slug: string): Promise<PageContext> =>
  viewer.coversArticle(slug) && (await viewer.mayCall(key)) ? viewer : viewer.asVisitor();

/** Each kind of critique that the viewer can give, and as whom. */
export async function criticsOf(viewer: PageContext, graph: Graph): Promise<Map<RowKey, PageContext>> {
  const critics = new Map<RowKey, PageContext>();
  for (const key of CRITIQUES) {
    const critic = await criticOf(viewer, key, graph.slug);
    if ((critic === viewer || graph.public) && (await critic.mayCall(key))) critics.set(key, critic);
  }
  return critics;
}

function nameField({ viewer, critics }: Editing, key: Critique): Content {
  const critic = critics.get(key);
  const hint = critic !== viewer && "Your token does not reach this, so it is sent as a visitor’s.";
  return !critic?.inSession && input("actor", "Your name (optional)", { ...ANY_LANGUAGE, hint });
}

/** What a suggestion asks for, beside the change itself. */
export const suggesterFields = (editing: Editing, needsReason: boolean): Content => [
  textArea("note", needsReason ? "Why" : "Why (optional)", { ...ANY_LANGUAGE, required: needsReason }),
  nameField(editing, "BLOCK_SUGGEST"),
];

export function responseForms(editing: Editing, { block_id, content_hash }: GraphBlock): FoldedForm[] {
  const { graph, allowed } = editing;
  const folded = (name: string, opener: string, submit: string, fields: Content): FoldedForm => ({
    name,
    opener,
    form: actionForm({
      id: `${name}-${block_id}`,
      action: `block-${name}`,
      fixed: { block_id, expected_hash: content_hash, article_slug: graph.slug },
      fields,
      buttons: button(submit, { look: "primary" }),
    }),
  });
  const verdicts = Object.entries(VERDICTS).map(([verdict, label]) => radio("verdict", verdict, label));
  return [
    allowed.has("BLOCK_COMMENT") &&
      folded("comment", "Comment", "Post comment", [
        textArea("body", "Your comment", { ...ANY_LANGUAGE, required: true }),
        nameField(editing, "BLOCK_COMMENT"),
      ]),
    allowed.has("BLOCK_VERDICT") &&
      folded("vote", "Vote", "Cast vote", [
        html`<fieldset><legend>Your vote</legend>${verdicts}</fieldset>`,
        input("note", "Why (optional)", ANY_LANGUAGE),
        nameField(editing, "BLOCK_VERDICT"),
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
  const remark = { ...remarkOf(fields), body: fields.text("body") };
  const critic = await criticOf(context, "BLOCK_COMMENT", remark.article_slug);
  await critic.call("BLOCK_COMMENT", remark).catch(inRemarkWords("body"));
  return { notice: "Your comment is posted.", reset: true };
};

export const castVote: Action = async (context, fields) => {
  const vote = { ...remarkOf(fields), verdict: fields.text("verdict"), note: fields.optional("note") };
  const critic = await criticOf(context, "BLOCK_VERDICT", vote.article_slug);
  const { outdated } = await critic.call("BLOCK_VERDICT", vote).catch(inRemarkWords("note"));
  const notice = outdated
    ? "The text has changed since you read it, so your vote is kept with the earlier version."
    : "Your vote is counted.";
  return { notice, reset: true, repeatable: true };
};

const inRemarkWords =
  (field: string) =>
  (error: unknown): never => {
    const most =
      error instanceof GrammarError && error.details.limit === "comment_chars" && error.details.maximum;
    if (most) throw refusal(`That is too long. It can have up to ${most} characters.`, field);
    return inPlainWords()(error);
  };

/** Every form that suggests a change ends here. The browser's script remembers the id that is shown. */
export async function sendSuggestion(
  context: PageContext,
  args: RowArguments<"BLOCK_SUGGEST">,
): Promise<Effect> {
  const critic = await criticOf(context, "BLOCK_SUGGEST", args.article_slug);
  const { id } = await critic.call("BLOCK_SUGGEST", args);
  return {
    reset: true,
    show: html`<div class="notice"><p>It is sent, and waits for the owner. <a href="${suggestionPath(context, id)}" data-suggestion="${id}">Follow your suggestion</a>, now or later under “Your suggestions” at the top of the page.</p></div>`,
  };
}

export async function feedbackLists(context: PageContext, slug: string, block: GraphBlock): Promise<Html> {
  const { block_id } = block;
  const feedback = await context.read("BLOCK_COMMENTS", { block_id, cursor: context.query("comments") });
  const voter = await criticOf(context, "BLOCK_VERDICT", slug);
  // A visitor cannot read a private block, and so has no vote on it.
  const asVoter =
    voter === context
      ? feedback
      : await voter.read("BLOCK_COMMENTS", { block_id, limit: 1 }).catch(unlessUnreadable);
  const nameOf = await namesOf(context, authorsOf([...feedback.comments, ...feedback.verdicts]));
  const url = blockPath(context, slug, block_id);
  return html`${ownVote(voter, asVoter?.own_verdict?.verdict)}
${feedback.comments.length > 0 && html`<h2>Comments</h2><ul class="entries">${feedback.comments.map((item) => feedbackEntry(item, nameOf))}</ul>`}
${verdictList(feedback, block.verdicts, nameOf)}
${nextPageLink(`${url}?comments=`, feedback.next, "Later comments and votes")}`;
}

const ownVote = ({ kind }: PageContext, verdict: Verdict | undefined): Content =>
  verdict &&
  html`<p>Your vote: <strong>${VERDICTS[verdict]}</strong>. <span class="quiet">Voting again replaces it.${kind === "anonymous" && " Visitors on one network share a vote."}</span></p>`;

function verdictList({ verdicts }: Comments, tally: Record<Verdict, number>, nameOf: NameOf): Content {
  const current = Object.entries(tally)
    .filter(([, count]) => count > 0)
    .map(([verdict, count]) => `${VERDICTS[verdict as Verdict]} (${count})`);
  return (
    verdicts.length + current.length > 0 &&
    html`<details><summary>Votes: ${current.join(", ") || "none on this version"}</summary>
<ul class="entries">${verdicts.map((item) => feedbackEntry(item, nameOf))}</ul></details>`
  );
}
