import { html } from "hono/html";
import { radio } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { openingOf } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Holder } from "../views.js";
import { feedbackLists, responseForms } from "./block-feedback.js";
import { changeForms, editingOf } from "./block-forms.js";
import { changeNotice, historyFold, VERSIONS_SHOWN } from "./block-history.js";
import { foldedForms } from "./folded-forms.js";
import { accessBadge, placeInArticle } from "./parts.js";
import type { Render } from "./rendering.js";

const MATCHES_SHOWN = 8;
const HOLDERS_SHOWN = 3;

/** The forms that a panel leads with. */
const FOR_WRITERS = ["edit", "insert", "comment"];
const FOR_CRITICS = ["comment", "edit", "vote"];

/** One block with all that is known of it. The article page's script shows its panel in place. */
export async function blockPage(context: PageContext, render: Render): Promise<PublicPage> {
  const [slug, block_id] = [context.param("slug"), context.param("block")];
  const graph = await context.read("BLOCK_GRAPH", { slug });
  const block = graph.blocks.find((each) => each.block_id === block_id);
  if (!block)
    throw new GrammarError(
      "not_found",
      "That block is not in this article, or no longer is.",
      "Load the article again.",
    );
  const [prose, view, feedback, history, editing] = await Promise.all([
    render.block(context, graph, block),
    context.read("BLOCK_GET", { block_id }),
    feedbackLists(context, slug, block),
    context.read("BLOCK_HISTORY", { block_id, limit: VERSIONS_SHOWN, cursor: context.query("history") }),
    editingOf(context, graph),
  ]);
  const { content, content_hash, position, current_version } = block;
  const place = placeInArticle(context, slug, block_id);
  const name = `Block ${position + 1}`;
  const { allowed } = editing;
  const forms = [...responseForms(editing, block), ...(await changeForms(editing, block))];
  const since = context.query("since") ?? content_hash;
  const elsewhere = view.articles
    .filter((holder) => holder.slug !== slug)
    .map(
      (holder, index) =>
        html`${index > 0 && ", "}<a dir="auto" href="${placeInArticle(context, holder.slug, block_id)}">${holder.title}</a>${context.kind !== "anonymous" && html` ${accessBadge(holder)}`}`,
    );
  return {
    title: `${name} of ${graph.title}`,
    head: html`<meta name="robots" content="noindex">`,
    main: html`<h1>${name}</h1><p class="byline quiet">of <a dir="auto" href="${place}">${graph.title}</a></p>
<section class="block" id="${block_id}" data-hash="${content_hash}" data-place="${place}" data-allowed="${[...allowed].join(" ")}">${prose}
<div class="panel" dir="ltr" role="group" aria-label="${name}" tabindex="-1" data-hash="${content_hash}">
<div class="row quiet"><span>${name} · version ${current_version}</span><a href="${place}">Link</a>
<button type="button" class="plain" data-close>Close</button></div>
${since !== content_hash && changeNotice(history, since, content)}
${foldedForms(block_id, forms, allowed.has("BLOCK_EDIT") ? FOR_WRITERS : FOR_CRITICS)}
${feedback}
${elsewhere.length > 0 && html`<p class="quiet">Also used in ${elsewhere}</p>`}
${await historyFold(context, slug, view, history, allowed.has("BLOCK_RESTORE"))}
</div></section>`,
  };
}

/** Blocks that an article does not yet hold, as choices for the form that reuses one. */
export async function reusablePage(context: PageContext): Promise<PublicPage> {
  const { blocks } = await context.read("BLOCK_SEARCH", { q: context.query("q") ?? "", limit: 50 });
  const choices = blocks
    .filter(({ articles }) => !articles.some(({ slug }) => slug === context.param("slug")))
    .slice(0, MATCHES_SHOWN)
    .map(({ block_id, content, content_hash, articles }) =>
      radio(
        "chosen",
        `${block_id} ${content_hash}`,
        html`<bdi>${openingOf(content, 220)}</bdi> ${whereabouts(articles)}`,
      ),
    );
  return {
    title: "Blocks to reuse",
    main: html`<fieldset><legend>${choices.length > 0 ? "Choose one" : "No block outside this article matches."}</legend>${choices}</fieldset>`,
  };
}

/** A block is private while no public article holds it. */
function whereabouts(holders: Holder[]): Content {
  const titles = holders
    .slice(0, HOLDERS_SHOWN)
    .map(({ title }, index) => html`${index > 0 && ", "}<bdi>${title}</bdi>`);
  const more = holders.length - titles.length;
  return html`<span class="quiet">${accessBadge({ public: holders.some((holder) => holder.public) })} in ${titles}${more > 0 && ` and ${more} more`}</span>`;
}
