// What is done to an article as a whole: renaming, publishing, withdrawing and deleting it.

import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { card, copyable, listing } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { counted } from "../../../util/wording.js";
import type { Graph, GraphBlock, Sharer } from "../views.js";
import { articleFrame } from "./article-frame.js";
import { accessBadge, articlePath } from "./parts.js";

export async function settingsScreen(context: PageContext): Promise<Screen> {
  const graph = await context.read("BLOCK_GRAPH", { slug: context.param("slug") });
  const { slug, title, body_hash, shared_with } = graph;
  const [mayUpdate, mayDelete] = [
    await context.mayCall("ARTICLE_UPDATE"),
    await context.mayCall("ARTICLE_DELETE"),
  ];
  const rename = actionForm({
    id: "rename",
    action: "article-rename",
    fixed: { slug, expected_title: title },
    fields: input("title", "Title", {
      value: title,
      required: true,
      spellcheck: true,
      attributes: html` dir="auto"`,
      hint: `${(await titleBlock(context, graph)) ? "Its opening heading changes too. " : ""}Its address stays, so links keep working.`,
    }),
    buttons: button("Rename"),
  });
  const access = actionForm({
    id: graph.public ? "withdraw" : "publish",
    action: graph.public ? "article-withdraw" : "article-publish",
    fixed: graph.public ? { slug } : { slug, expected_hash: body_hash },
    fields: graph.public
      ? [
          html`<p>Anyone who can reach this server may read it, comment, vote and suggest changes.</p>`,
          copyable("Its address", `${context.baseUrl}/a/${slug}`),
        ]
      : html`<p>It is read only by you, by tokens that reach it, and by critics whom you invite.</p>`,
    buttons: graph.public ? button("Withdraw") : button("Publish", { look: "primary" }),
  });
  const deletion = actionForm({
    id: "delete",
    action: "article-delete",
    fixed: { slug, expected_hash: body_hash },
    fields: html`<p>Its images, invitations and list of changes go with it, and it cannot be undone.</p>`,
    buttons: button("Delete article", { look: "danger" }),
  });
  const text = html`<p>${counted(graph.blocks.length, "block")}. Write in them on the article’s page, or in one editor.</p>
<div class="row">${(await context.mayCall("ARTICLE_PUT")) && html`<a class="button" href="${articlePath(context, slug)}/text">Edit the whole text</a>`}<a class="button" href="${context.root}/api/articles/${slug}?format=markdown">See its Markdown</a></div>`;
  const sharers = shared_with.map((sharer) => ({
    title: html`<a dir="auto" href="${articlePath(context, sharer.slug)}">${sharer.title}</a> ${accessBadge(sharer)}`,
    aside: counted(sharer.blocks, "block"),
  }));
  return articleFrame(
    context,
    graph,
    "",
    html`<div class="article-settings">${[
      mayUpdate && [card("Readers", access), card("Name", rename)],
      card("Text", html`<div class="stack">${text}</div>`),
      sharers.length > 0 && card("It shares blocks with", listing(sharers)),
      mayDelete && card("Delete", deletion),
    ]}</div>`,
  );
}

const OPENING_HEADING = /^(\s*# +)([^\r\n]*)/;

const asMarkdown = (text: string): string => text.replace(/[\\`*_[\]<>#$&~{]/g, "\\$&");

/** The block that opens with the title as its heading, which a reader sees as the title, if the viewer may change it alone. */
async function titleBlock(
  context: PageContext,
  { title, blocks: [first] }: Graph,
): Promise<GraphBlock | undefined> {
  const heading = OPENING_HEADING.exec(first?.content ?? "")?.[2]?.trim();
  const isTitle = heading === title || heading === asMarkdown(title);
  return isTitle && first?.reference_count === 1 && (await context.mayCall("BLOCK_EDIT")) ? first : undefined;
}

export const renameArticle: Action = async (context, fields) => {
  const slug = fields.text("slug");
  const block = await titleBlock(context, await context.read("BLOCK_GRAPH", { slug }));
  const { title } = await context
    .call("ARTICLE_UPDATE", {
      slug,
      title: fields.text("title"),
      expected_title: fields.text("expected_title"),
    })
    .catch(reword({ STALE: { field: "title" } }));
  if (block)
    await context.call("BLOCK_EDIT", {
      slug,
      block_id: block.block_id,
      expected_hash: block.content_hash,
      content: block.content.replace(OPENING_HEADING, (_line, marker) => marker + asMarkdown(title)),
      expected_articles: [slug],
    });
  // A second rename may be sent before the page has been read again.
  return { notice: "It is renamed.", set: { expected_title: title }, refresh: true };
};

const asItem = ({ slug, title, blocks }: Sharer, outcome: string): { id: string; label: Content } => ({
  id: `${slug} ${blocks}`,
  label: html`${counted(blocks, "block")} of <bdi>${title}</bdi>, ${outcome}`,
});

/** The article, and the item of a question that stands for it. */
async function articleToAskAbout(context: PageContext, fields: Fields) {
  const graph = await context.read("BLOCK_GRAPH", { slug: fields.text("slug") });
  const label = html`<bdi>${graph.title}</bdi>, with ${counted(graph.blocks.length, "block")}`;
  return { graph, itself: { id: graph.slug, label } };
}

export const publishArticle: Action = async (context, fields) => {
  const { graph, itself } = await articleToAskAbout(context, fields);
  const exposed = graph.shared_with.filter((sharer) => !sharer.public);
  requireAgreement(fields, {
    question: "Let anyone read it?",
    detail:
      "Its present text and images become public. Its earlier versions and what was said of them do not.",
    items: [itself, ...exposed.map((sharer) => asItem(sharer, "which is private and shares that text"))],
    agree: "Publish it",
  });
  await context.call("ARTICLE_UPDATE", {
    slug: graph.slug,
    public: true,
    expected_hash: fields.text("expected_hash"),
  });
  return { notice: "It is public.", refresh: true };
};

export const withdrawArticle: Action = async (context, fields) => {
  const { slug, shared_with } = await context.read("BLOCK_GRAPH", { slug: fields.text("slug") });
  requireAgreement(fields, {
    question: "Withdraw it, though some of its text stays public?",
    detail: "Anyone can still read what it shares with these:",
    items: shared_with
      .filter((sharer) => sharer.public)
      .map((sharer) => asItem(sharer, "which stays public")),
    agree: "Withdraw it",
  });
  await context.call("ARTICLE_UPDATE", { slug, public: false });
  return { notice: "It is private.", refresh: true };
};

export const deleteArticle: Action = async (context, fields) => {
  const { graph, itself } = await articleToAskAbout(context, fields);
  const keepers = graph.shared_with.map((sharer) => ({
    id: sharer.slug,
    label: html`<bdi>${sharer.title}</bdi> keeps the ${counted(sharer.blocks, "block")} that they share`,
  }));
  requireAgreement(fields, {
    question: "Delete this article for good?",
    items: [itself, ...keepers],
    agree: "Delete it",
    danger: true,
  });
  await context.call("ARTICLE_DELETE", { slug: graph.slug, expected_hash: fields.text("expected_hash") });
  return { goto: context.link("articles"), notice: "The article is deleted." };
};
