import { html } from "hono/html";
import { actionForm, button, checkbox, input, textArea } from "../../../doors/web/forms.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { empty, pager, table, time } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { counted } from "../../../util/wording.js";
import { slugOf } from "../file-names.js";
import { accessBadge, articlePath } from "./parts.js";

const PAGE = 50;

export async function listScreen(context: PageContext): Promise<Screen> {
  const { articles, total, next } = await context.read("ARTICLE_LIST", {
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  const waiting = (await context.read("REVIEW_INBOX", { limit: 1 }).catch(ifOutOfReach))?.total ?? 0;
  const list = table("Articles", articles, [
    {
      label: "Article",
      look: ["wide"],
      cell: ({ slug, title }) =>
        html`<a dir="auto" href="${articlePath(context, slug)}">${title}</a><p class="key quiet">${slug}</p>`,
    },
    { label: "Access", cell: (article) => accessBadge(article) },
    { label: "Blocks", look: ["number", "minor"], cell: ({ block_count }) => String(block_count) },
    { label: "Changed", look: ["minor"], cell: ({ updated_at }) => time(updated_at) },
    {
      label: html`<span class="unseen">Settings</span>`,
      cell: ({ slug }) =>
        html`<a href="${context.link(["articles", slug])}" aria-label="Manage ${slug}">Manage</a>`,
    },
  ]);
  return {
    title: "Articles",
    lead: "Documents that people and models review block by block.",
    tools: html`<a class="button" href="${context.link("inbox")}">Inbox${waiting > 0 && ` · ${counted(waiting, "block")}`}</a>
<a class="button primary" href="${context.link(["articles", "-", "new"])}">New article</a>`,
    main: html`<div class="card">${
      total === 0
        ? empty("No articles yet", "Write one, then invite a critic to it.")
        : [list, pager(context, next, counted(total, "article"))]
    }</div>`,
  };
}

export async function newArticleScreen(context: PageContext): Promise<Screen> {
  const form = actionForm({
    id: "new-article",
    action: "article-create",
    fields: [
      input("title", "Title", { spellcheck: true, hint: "Left blank, it is the text’s first heading." }),
      input("slug", "Address (optional)", {
        hint: "What follows /a/, in lower-case letters, digits and hyphens. Left blank, it follows the title.",
      }),
      textArea("markdown", "Markdown (optional)", {
        source: true,
        hint: "Paste a text, or leave this empty and write on the article’s page.",
      }),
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
  const [title, markdown] = [fields.optional("title"), fields.text("markdown")];
  const name = title ?? /^# (.+)/m.exec(markdown)?.[1];
  const slug = fields.optional("slug") ?? (name && slugOf(name));
  if (!slug) throw refusal("Give the article a title.", "title");
  const taken = {
    field: "slug",
    message: `There is already an article at /a/${slug}. Choose another address.`,
  };
  await context
    .call("ARTICLE_PUT", { slug, title, markdown, public: fields.has("public") })
    .catch(reword({ exists: taken, otherwise: { field: "markdown" } }));
  return { goto: articlePath(context, slug), notice: "The article is created." };
};
