import { html } from "hono/html";
import { actionForm, button, checkbox, fieldRow, input, textArea } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, code, copyable, empty, pager, table, time } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { structured } from "../../../doors/web/row-views.js";
import { counted } from "../../../util/wording.js";
import { articlePath } from "./parts.js";

const PAGE = 50;

export async function listScreen(context: PageContext): Promise<Screen> {
  const { articles, total, next } = await context.read("ARTICLE_LIST", {
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  const waiting = (await context.read("REVIEW_INBOX", { limit: 1 }).catch(ifOutOfReach))?.total ?? 0;
  const hasCritics = (await context.mayCall("ARTICLE_INVITE")) || (await context.mayCall("REVIEW_PASTE"));
  const label = hasCritics ? "Critics" : (await context.mayCall("ARTICLE_UPDATE")) && "Publishing";
  const list = table("Articles", articles, [
    {
      label: "Article",
      look: ["wide"],
      cell: ({ slug, title }) =>
        html`<a dir="auto" href="${articlePath(context, slug)}">${title}</a><p class="key quiet">${slug}</p>`,
    },
    { label: "Access", cell: (article) => badge(article.public ? "public" : "private") },
    { label: "Blocks", look: ["number", "minor"], cell: ({ block_count }) => String(block_count) },
    { label: "Changed", look: ["minor"], cell: ({ updated_at }) => time(updated_at) },
    label && {
      label: "Review",
      cell: ({ slug }) =>
        html`<a href="${context.link(["articles", slug, "critics"])}" aria-label="${label} of ${slug}">${label}</a>`,
    },
  ]);
  return {
    title: "Articles",
    lead: "Documents that people and models review block by block.",
    tools: html`<a class="button" href="${context.link("inbox")}">Inbox${waiting > 0 && ` · ${counted(waiting, "block")}`}</a>
<a class="button primary" href="${context.link(["articles", "new"])}">New article</a>`,
    main: html`<div class="card">${
      total === 0
        ? empty("No articles yet", "Create one from Markdown, then invite a critic to it.")
        : [list, pager(context, next, counted(total, "article"))]
    }</div>`,
  };
}

export async function newArticleScreen(context: PageContext): Promise<Screen> {
  const form = actionForm({
    id: "new-article",
    action: "article-create",
    fields: [
      fieldRow(
        input("slug", "Slug", {
          required: true,
          placeholder: "runbook",
          hint: "Its address, in lower-case letters, digits and hyphens.",
        }),
        input("title", "Title (optional)", { hint: "Left blank, it is the first heading." }),
      ),
      textArea("markdown", "Markdown", { required: true, source: true }),
      checkbox("public", "Public: anyone who can reach this server may read it and comment"),
    ],
    buttons: button("Create article", { look: "primary" }),
  });
  return {
    title: "New article",
    trail: [["Articles", context.link("articles")]],
    main: html`<div class="card">${form}</div>`,
  };
}

export const createArticle: Action = async (context, fields) => {
  const { slug } = await context.call("ARTICLE_PUT", {
    slug: fields.text("slug"),
    title: fields.optional("title"),
    markdown: fields.text("markdown"),
    public: fields.has("public"),
  });
  const goto = (await context.mayCall("ARTICLE_INVITE"))
    ? context.link(["articles", slug, "critics"])
    : articlePath(context, slug);
  return { goto, notice: "The article is created." };
};

const ABOUT_INVITATIONS =
  "Whoever has the link can read one article, even a private one, and comment, vote and suggest on it for a week.";
const ABOUT_PASTING =
  "The tags that the invitation teaches become comments, verdicts and proposals. Nothing else in the answer is run.";

export async function criticsScreen(context: PageContext): Promise<Screen> {
  const article = structured(await context.read("ARTICLE_GET", { slug: context.param("slug") }));
  const { slug, title } = article;
  const access = actionForm({
    id: "access",
    action: "article-access",
    inline: true,
    fixed: { slug, expected_hash: article.body_hash },
    buttons: article.public
      ? button("Make private", { choice: "withdraw" })
      : button("Publish", { choice: "publish", confirm: "Let anyone read it?" }),
  });
  return {
    title,
    heading: html`<bdi>${title}</bdi> ${badge(article.public ? "public" : "private")}`,
    trail: [["Articles", context.link("articles")]],
    tools: html`${access}<a class="button" href="${context.link("inbox", { slug })}">Its inbox</a><a class="button" href="${articlePath(context, slug)}">Read and edit</a>`,
    main: criticCards(html`<input type="hidden" name="slug" value="${slug}">`),
  };
}

/** `slugField` says which article they are for. */
export function criticCards(slugField: Html): Html {
  const invite = actionForm({
    id: "invite",
    action: "article-invite",
    fields: [
      html`<p class="quiet">${ABOUT_INVITATIONS}</p>`,
      slugField,
      input("name", "Who it is for (optional)"),
    ],
    buttons: button("Make an invitation", { look: "primary" }),
  });
  const paste = actionForm({
    id: "paste",
    action: "article-paste",
    fields: [
      html`<p class="quiet">${ABOUT_PASTING}</p>`,
      slugField,
      input("actor", "Who wrote it (optional)"),
      textArea("text", "The answer", { required: true }),
    ],
    buttons: button("Record the answer", { look: "primary" }),
  });
  return html`<div class="columns">${card("Invite a critic", invite)}${card("Paste a model’s answer", paste)}</div>`;
}

export const setAccess: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const isPublic = fields.text("choice") === "publish";
  const expected_hash = isPublic ? fields.text("expected_hash") : undefined;
  await context.call("ARTICLE_UPDATE", { slug, public: isPublic, expected_hash });
  return { goto: context.link("articles"), notice: `The article is ${isPublic ? "public" : "private"}.` };
};

export const inviteCritic: Action = async (context, fields) => {
  const { url } = await context.call("ARTICLE_INVITE", {
    slug: fields.text("slug"),
    name: fields.optional("name"),
  });
  return {
    reset: true,
    show: html`${copyable("Invitation link", url)}<p class="quiet">It is shown only this once. Revoke it under <a href="${context.link("tokens")}">Tokens</a>.</p>`,
  };
};

export const pasteAnswer: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const { recorded, refused, ignored } = await context.call("REVIEW_PASTE", {
    slug,
    actor: fields.optional("actor"),
    text: fields.text("text"),
  });
  const repeated = recorded.filter((item) => item.repeated).length;
  return {
    // An answer with a refused tag stays, to be mended and sent again.
    reset: refused.length + ignored.length === 0,
    refresh: true,
    show: html`<p>Recorded ${counted(recorded.length - repeated, "item")}${repeated > 0 && `, and had ${repeated} already`}. <a href="${context.link("inbox", { slug })}">Open the inbox</a></p>
${refused.map(({ key, body, message, fix }) => html`<p class="notice">${key} was refused. ${message} ${fix}</p>${code(body)}`)}
${ignored.map(({ key, reason }) => html`<p class="notice">${key} was ignored: ${reason}</p>`)}`,
  };
};
