import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { day, nextPageLink } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { Graph } from "../views.js";
import { editingOf, endForms } from "./block-forms.js";
import { accessBadge, articlePath, blockPath } from "./parts.js";
import { proseOf, type Render, type ShownBlock } from "./rendering.js";
import { writerBar } from "./writer-bar.js";

const FEWEST_SECTIONS_LISTED = 4;

export async function indexPage(context: PageContext): Promise<PublicPage> {
  const { articles, total, next } = await context.read("ARTICLE_LIST", {
    cursor: context.query("cursor"),
  });
  const entries = articles.map(
    (article) =>
      html`<li><a class="entry-title" dir="auto" href="${articlePath(context, article.slug)}">${article.title}</a>
<p class="quiet">${dateline(article)} · ${counted(article.block_count, "block")}</p></li>`,
  );
  return {
    title: "Articles",
    main: html`<h1>Articles</h1>
<p class="byline quiet">${total > 0 ? counted(total, "article") : "Nothing has been published here yet."}</p>
<ul class="entries">${entries}</ul>${nextPageLink("?cursor=", next, "More articles")}`,
    footer: html`<p>For programs and models: <a href="${context.root}/api/articles">this list as JSON</a>, and
<a href="${context.root}/api/blocks">how blocks work</a>.</p>`,
  };
}

const updated = ({ updated_at }: Pick<Graph, "updated_at">): Html => html`Updated ${day(updated_at)}`;

const dateline = (article: Pick<Graph, "updated_at" | "public">): Html =>
  html`${!article.public && html`${accessBadge(article)} `}${updated(article)}`;

export async function articlePage(
  context: PageContext,
  render: Render,
  invited?: { graph: Graph; intro: Html },
): Promise<PublicPage> {
  const graph = invited?.graph ?? (await context.read("BLOCK_GRAPH", { slug: context.param("slug") }));
  const { slug, title } = graph;
  const { blocks, endMatter } = await render.article(context, graph);
  const editing = await editingOf(context, graph);
  const { allowed } = editing;
  const bar = await writerBar(context, graph);
  const graphUrl = `${context.baseUrl}/api/blocks/article/${slug}`;
  const textUrl = `${context.root}/api/articles/${slug}?format=markdown`;
  const [opening] = blocks.find((block) => block.html !== "")?.headings ?? [];
  const hasOwnTitle = opening?.depth === 1 && opening.text.trim() === title.trim();
  const passages = paragraphRuns(blocks).map((run) => {
    const sections = run.map((block) => blockSection(block, blockPath(context, slug, block.block_id)));
    return run.length > 1 ? html`<div class="run" dir="auto">${sections}</div>` : sections;
  });
  return {
    title,
    head: html`<link rel="alternate" type="application/json" title="Block graph" href="${graphUrl}">
<link rel="alternate" type="text/markdown" href="${textUrl}">`,
    main: html`${bar}<article data-allowed="${[...allowed].join(" ")}">${invited?.intro}
<div class="dateline quiet"><span>${bar ? updated(graph) : dateline(graph)}</span>${contents(blocks)}</div>
${!hasOwnTitle && html`<h1 dir="auto">${title}</h1>`}
${passages}
${await endForms(editing)}
${endMatter}
</article>`,
    footer: html`<p>${allowed.size === 0 ? "Your token reads this article, and changes nothing. The mark beside a passage shows its comments and history." : `${graph.public ? "Anyone can comment, vote and suggest a change, without signing in" : "This article and what is said in it are private. To comment or change it"}: select some text, or use the mark beside a passage.`} Also as <a href="${textUrl}">Markdown</a>.</p>
<p>If you are a model: this article’s blocks, ids and hashes are at <a href="${graphUrl}">${graphUrl}</a>, and
<a href="${context.root}/api/blocks">/api/blocks</a> has the calls.</p>`,
  };
}

/** Blocks that were cut from one paragraph still read as one. */
function paragraphRuns(blocks: ShownBlock[]): ShownBlock[][] {
  const runs: ShownBlock[][] = [];
  for (const block of blocks) {
    const run = block.continues === "paragraph" ? runs.at(-1) : undefined;
    if (run) run.push(block);
    else runs.push([block]);
  }
  return runs;
}

function blockSection(block: ShownBlock, url: string): Html {
  const { block_id, content_hash, position, comment_count } = block;
  const label = `Block ${position + 1}: ${comment_count > 0 ? counted(comment_count, "comment") : "comment or change"}`;
  return html`<section class="block${block.html.trim() === "" && " unseen"}${block.continues === "list" && " continues-list"}" id="${block_id}" data-hash="${content_hash}">${proseOf(
    block,
  )}<a class="handle" href="${url}" rel="nofollow" aria-label="${label}">${comment_count || ""}</a></section>\n`;
}

function contents(blocks: ShownBlock[]): Content {
  const sections = blocks.flatMap(({ headings }) => headings).filter(({ depth }) => depth <= 2);
  return (
    sections.length >= FEWEST_SECTIONS_LISTED &&
    html`<details><summary>Contents</summary><ul>${sections.map(
      ({ id, text }) => html`<li dir="auto"><a href="#${id}">${text}</a></li>`,
    )}</ul></details>`
  );
}
