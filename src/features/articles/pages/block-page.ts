import { html } from "hono/html";
import { radio } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { day, differences, excerpt, nextPageLink, openingOf } from "../../../doors/web/wording.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { History } from "../views.js";
import { feedbackLists, responseForms } from "./block-feedback.js";
import { changeForms, editingOf } from "./block-forms.js";
import { foldedForms, openers } from "./folded-forms.js";
import { blockPath, placeInArticle } from "./parts.js";
import type { Render } from "./rendering.js";

const VERSIONS_SHOWN = 10;
const ORIGINS_SHOWN = 20;
const MATCHES_SHOWN = 8;

/** One block with all that is known of it. The article page's script shows its panel in place. */
export async function blockPage(context: PageContext, render: Render): Promise<PublicPage> {
  const [slug, block_id] = [context.param("slug"), context.param("block")];
  const graph = await context.read("BLOCK_GRAPH", { slug });
  const block = graph.blocks.find((each) => each.block_id === block_id);
  if (!block) {
    throw new GrammarError(
      "not_found",
      `The block ${quoted(block_id)} is not in this article, or no longer is.`,
      "Copy anything that you typed, and load the article again.",
    );
  }
  const [view, feedback, history, editing] = await Promise.all([
    context.read("BLOCK_GET", { block_id }),
    feedbackLists(context, slug, block),
    context.read("BLOCK_HISTORY", {
      block_id,
      limit: VERSIONS_SHOWN,
      cursor: context.query("history"),
    }),
    editingOf(context, graph),
  ]);
  const { content, content_hash, position, comment_count, current_version } = block;
  const url = blockPath(context, slug, block_id);
  const place = placeInArticle(context, slug, block_id);
  const name = `Block ${position + 1}`;
  const { allowed } = editing;
  const responses = responseForms(context, slug, block).filter(({ key }) => allowed.has(key));
  const changes = changeForms(editing, block);
  const made = changes.filter(({ key }) => key !== "BLOCK_SUGGEST");
  const suggested = changes.filter(({ key }) => key === "BLOCK_SUGGEST");
  const rows = [
    responses.length > 0 && openers(responses),
    made.length > 0 && openers(made),
    suggested.length > 0 && [html`<span class="quiet">Suggest:</span>`, openers(suggested)],
  ].filter(Boolean);
  const origins = await Promise.all(
    view.merged_from
      .slice(0, ORIGINS_SHOWN)
      .map((id) => context.read("BLOCK_HISTORY", { block_id: id, limit: VERSIONS_SHOWN })),
  );
  const nameOf = await namesOf(
    context,
    [history, ...origins].flatMap(({ versions }) => versions.map(({ actor }) => actor)),
  );
  const since = context.query("since") ?? content_hash;
  const elsewhere = view.articles
    .filter((holder) => holder.slug !== slug)
    .map(
      (holder, index) =>
        html`${index > 0 && ", "}<a dir="auto" href="${placeInArticle(context, holder.slug, block_id)}">${holder.title}</a>`,
    );
  return {
    title: `${name} of ${graph.title}`,
    head: html`<meta name="robots" content="noindex">`,
    main: html`<h1>${name}</h1><p class="byline quiet">of <a dir="auto" href="${place}">${graph.title}</a></p>
<section class="block" id="${block_id}" data-hash="${content_hash}" data-url="${url}" data-allowed="${[...allowed].join(" ")}">${await render.block(context, graph, block)}
<div class="panel" dir="ltr" role="group" aria-label="${name}" tabindex="-1" data-hash="${content_hash}" data-comments="${comment_count || ""}">
<div class="row quiet"><span>${name} · version ${current_version}</span><a href="${place}">Link</a>
<button type="button" class="plain" data-close>Close</button></div>
${since !== content_hash && changeNotice(history, since, content)}
${foldedForms([...responses, ...changes], rows)}
${feedback}
${elsewhere.length > 0 && html`<p class="quiet">Also used in ${elsewhere}.</p>`}
<details${context.query("history") !== undefined && html` open`}><summary>History: ${counted(history.total, "version")}</summary>${versionList(history, nameOf)}
${nextPageLink(`${url}?history=`, history.next, "Earlier versions")}${origins.map((origin) => originHistory(context, origin, nameOf))}</details>
</div></section>`,
  };
}

function changeNotice({ versions }: History, since: string, content: string): Html {
  const seen = versions.find(({ content_hash }) => content_hash === since);
  return html`<div class="notice"><p>This block has changed since you read it.</p>${
    seen ? differences(seen.content, content) : excerpt(content)
  }</div>`;
}

const versionList = ({ versions }: History, nameOf: NameOf): Html =>
  html`<ul class="entries">${versions.map(({ version, action, actor, at, content }, index) => {
    const earlier = versions[index + 1];
    return html`<li><p class="quiet"><strong>Version ${version}</strong> · ${action} by <bdi>${nameOf(actor)}</bdi> · ${day(at)}</p>${
      earlier ? differences(earlier.content, content) : excerpt(content)
    }</li>`;
  })}</ul>`;

const originHistory = ({ root }: PageContext, history: History, nameOf: NameOf): Html =>
  html`<p class="quiet">Merged from <a href="${root}/api/blocks/block/${history.block_id}/history">a block with ${counted(history.total, "version")}</a>:</p>${versionList(history, nameOf)}`;

/** Blocks that an article does not yet hold, as choices for its Reuse form. */
export async function reusablePage(context: PageContext): Promise<PublicPage> {
  const { blocks } = await context.read("BLOCK_SEARCH", {
    q: context.query("q") ?? "",
    limit: 50,
  });
  const choices = blocks
    .filter(({ articles }) => !articles.some(({ slug }) => slug === context.param("slug")))
    .slice(0, MATCHES_SHOWN)
    .map(({ block_id, content, content_hash, articles }) =>
      radio(
        "args",
        JSON.stringify({ block_id, expected_hash: content_hash }),
        html`<bdi>${openingOf(content, 220)}</bdi> <span class="quiet">— ${articles[0]?.title ?? "in no article"}</span>`,
      ),
    );
  return {
    title: "Blocks to reuse",
    main: html`<fieldset><legend>${choices.length > 0 ? "Choose one" : "No block outside this article matches."}</legend>${choices}</fieldset>`,
  };
}
