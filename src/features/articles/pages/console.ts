import { html } from "hono/html";
import { actionForm, button, checkbox, fieldRow, input, textArea } from "../../../doors/web/forms.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, empty, pager, table, time } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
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

export const setAccess: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const isPublic = fields.text("choice") === "publish";
  const expected_hash = isPublic ? fields.text("expected_hash") : undefined;
  await context.call("ARTICLE_UPDATE", { slug, public: isPublic, expected_hash });
  return { goto: context.link("articles"), notice: `The article is ${isPublic ? "public" : "private"}.` };
};
