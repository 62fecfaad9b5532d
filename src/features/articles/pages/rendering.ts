import { html, raw } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { openingOf } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Markdown, Rendering } from "../../../kernel/host/markdown.js";
import { counted } from "../../../util/wording.js";
import { type AssembledBlock, assemble, type Footnote } from "../markdown/assemble.js";
import { asSource } from "../markdown/plain.js";
import type { Graph, GraphBlock } from "../views.js";
import { articlePath, blockPath } from "./parts.js";

const LONGEST_VISITORS_PREVIEW = 32_000;

export type ShownBlock = GraphBlock & AssembledBlock;
type Article = Pick<Graph, "slug" | "blocks">;

export interface Render {
  /** `endMatter` goes after the last block: the footnotes, and links to the blocks that show nothing. */
  article(context: PageContext, graph: Article): Promise<{ blocks: ShownBlock[]; endMatter: Html }>;
  /** One block with its footnotes, or its source if it shows nothing. */
  block(context: PageContext, graph: Article, block: GraphBlock): Promise<Html>;
  /** A text that is not saved, with the article's definitions in force. It is the viewer's own work, and is not kept. */
  preview(context: PageContext, graph: Article, text: string): Promise<Html>;
}

export function createRender(markdown: Markdown): Render {
  return {
    async article(context, { slug, blocks }) {
      const renderings = await markdown.render(contentsOf(blocks), { keepFor: slug });
      const separators = blocks.map(({ separator_after }) => separator_after);
      const page = assemble(renderings, { base: articlePath(context, slug), separators });
      const shown = blocks.map((block, index) => ({ ...block, ...(page.blocks[index] as AssembledBlock) }));
      const linkTo = (index: number): string => blockPath(context, slug, blocks[index]?.block_id ?? "");
      return {
        blocks: shown,
        endMatter: html`${footnoteList(page.footnotes, linkTo)}${unseenList(shown, page.footnotes, linkTo)}`,
      };
    },
    async block(context, { slug, blocks }, block) {
      // In their order, since the first definition of a label is the one in force.
      const needed = blocks.filter((each) => each.block_id === block.block_id || mayDefine(each));
      const renderings = await markdown.render(contentsOf(needed), { keepFor: slug, isPart: true });
      const own = renderings.filter((_, index) => needed[index]?.block_id === block.block_id);
      return alone([...own, ...renderings], block.content, articlePath(context, slug), "block-");
    },
    async preview(context, { slug, blocks }, text) {
      if (context.kind === "anonymous" && text.length > LONGEST_VISITORS_PREVIEW)
        throw new GrammarError(
          "too_large",
          `A preview takes at most ${LONGEST_VISITORS_PREVIEW} characters.`,
          "Shorten the text.",
        );
      const renderings = await markdown
        .inTurn(context.turn())
        .render([text, ...contentsOf(blocks.filter(mayDefine))]);
      return alone(renderings, text, articlePath(context, slug), "preview-");
    },
  };
}

const contentsOf = (blocks: GraphBlock[]): string[] => blocks.map(({ content }) => content);

const mayDefine = ({ content }: GraphBlock): boolean => content.includes("]:");

export const proseOf = (block: ShownBlock): Html =>
  html`<div class="prose" dir="auto">${raw(block.html)}</div>`;

/** The first of the renderings. The others lend it their footnotes. */
function alone(renderings: Rendering[], source: string, base: string, scope: string): Html {
  const { blocks, footnotes } = assemble(renderings, { base, separators: [""], scope });
  return html`<div class="prose" dir="auto">${raw(blocks[0]?.html || asSource(source))}${footnoteList(footnotes)}</div>`;
}

type LinkTo = (block: number) => string;

const footnoteList = (footnotes: Footnote[], linkTo?: LinkTo): Content =>
  footnotes.length > 0 &&
  html`<section class="footnotes prose" ${linkTo && html`aria-label="Footnotes"`} dir="auto"><ol>${footnotes.map(
    ({ id, html: note, block }, index) =>
      html`<li id="${id}">${raw(note)}${
        linkTo &&
        html`<a class="footnote-block" href="${linkTo(block)}" rel="nofollow" aria-label="Footnote ${index + 1}: comment or change"></a>`
      }</li>`,
  )}</ol></section>`;

/** Link definitions, comments and footnotes that nothing cites can be discussed like any other block. */
function unseenList(blocks: ShownBlock[], footnotes: Footnote[], linkTo: LinkTo): Content {
  const cited = new Set(footnotes.map(({ block }) => block));
  const unseen = blocks.filter((block, index) => block.html === "" && !cited.has(index));
  return (
    unseen.length > 0 &&
    html`<details class="unseen-blocks quiet"><summary>${counted(unseen.length, "block")} in the source only</summary><ul>${unseen.map(
      ({ position, content }) =>
        html`<li><a href="${linkTo(position)}" rel="nofollow"><code>${openingOf(content, 60)}</code></a></li>`,
    )}</ul></details>`
  );
}
