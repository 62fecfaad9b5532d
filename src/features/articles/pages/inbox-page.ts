import { html } from "hono/html";
import type { Content, Html, PublicPage } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { excerpt, nextPageLink } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { ArticleList, Feedback, Inbox } from "../views.js";
import { ABOUT_INVITATIONS, ABOUT_PASTING, FEEDBACK_STATES, feedbackEntry, placesOf } from "./feedback.js";
import { callForm, type FoldedForm, foldedForms, openers, textArea, textLine } from "./forms.js";
import { createPreview, type Preview } from "./proposal-preview.js";

export async function inboxPage(context: PageContext): Promise<PublicPage> {
  if (!(await context.mayCall("REVIEW_INBOX")))
    throw new GrammarError("unauthorized", "The inbox is the owner’s.", "Run “grammar open” to sign in.");
  const state = context.query("state") ?? "open";
  const { blocks, next } = await context.readUntyped<Inbox>("REVIEW_INBOX", {
    state,
    cursor: context.query("cursor"),
  });
  const preview = createPreview(context);
  const tabs = FEEDBACK_STATES.map(
    (each) => html`<a href="?state=${each}"${each === state && html` aria-current="page"`}>${each}</a>`,
  );
  return {
    title: "Inbox",
    main: html`<h1>Inbox</h1><nav class="tabs" aria-label="States">${tabs}</nav>
${blocks.length === 0 && html`<p class="quiet">Nothing is ${state}.</p>`}
${await Promise.all(blocks.map((block) => blockGroup(context, block, preview)))}
${nextPageLink(`?state=${encodeURIComponent(state)}&cursor=`, next, "More blocks")}
${await criticForms(context)}`,
  };
}

async function blockGroup(
  context: PageContext,
  block: Inbox["blocks"][number],
  preview: Preview,
): Promise<Html> {
  const entries = block.items.map(async (item) =>
    feedbackEntry(item, item.type === "proposal" && (await preview(item, block)), controls(item)),
  );
  return html`<section class="panel"><h2>${placesOf(context, block)}</h2>
${excerpt(block.content)}<ul class="entries">${await Promise.all(entries)}</ul></section>`;
}

function controls({ id, type, state, outdated }: Feedback): Html {
  const call = (action: string) => ({
    scope: id,
    action,
    key: `REVIEW_${action.toUpperCase()}`,
    args: { id },
  });
  const [open, proposal] = [state === "open", type === "proposal"];
  const reply: FoldedForm = {
    ...call("reply"),
    opener: "Reply",
    fields: textArea("body", "Your reply", "required"),
    submit: "Post reply",
  };
  const reject: FoldedForm = {
    ...call("reject"),
    opener: "Reject",
    fields: textLine("note", "Why (optional)"),
    submit: "Reject it",
  };
  const hide = state === "hidden" ? { args: { id, undo: true }, submit: "Show again" } : { submit: "Hide" };
  const folded = open && proposal ? [reject, reply] : [reply];
  return foldedForms(folded, [
    [
      open && proposal && !outdated && callForm({ ...call("accept"), submit: "Accept" }, "primary"),
      open && !proposal && callForm({ ...call("resolve"), submit: "Resolve" }),
      openers(folded),
      callForm({ ...call("hide"), ...hide }),
    ],
  ]);
}

async function criticForms(context: PageContext): Promise<Content> {
  const articles: ArticleList["articles"] = [];
  let cursor: string | undefined;
  do {
    const page = await context.readUntyped<ArticleList>("ARTICLE_LIST", { limit: 200, cursor });
    articles.push(...page.articles);
    cursor = page.next ?? undefined;
  } while (cursor);
  if (articles.length === 0) return false;
  const article = html`<label>Article<select name="slug">${articles.map(
    ({ slug, title }) => html`<option value="${JSON.stringify(slug)}">${title}</option>`,
  )}</select></label>`;
  const shared = { scope: "critic", args: {} };
  const invite = { action: "invite", key: "ARTICLE_INVITE", submit: "Make an invitation" };
  const paste = { action: "paste", key: "REVIEW_PASTE", submit: "Record the answer" };
  return html`<h2>Invite a critic</h2>
<p class="quiet">${ABOUT_INVITATIONS}</p>
${callForm({ ...shared, ...invite, fields: [article, textLine("name", "Who it is for (optional)")] }, "primary")}
<h2>Paste a model’s answer</h2>
<p class="quiet">${ABOUT_PASTING}</p>
${callForm(
  {
    ...shared,
    ...paste,
    fields: [
      article,
      textLine("actor", "Who wrote it (optional)"),
      textArea("text", "The answer", "required"),
    ],
  },
  "primary",
)}`;
}
