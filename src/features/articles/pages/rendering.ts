import { html, raw } from "hono/html";
import { LRUCache } from "lru-cache";
import type { Html } from "../../../doors/web/layout.js";
import { sha256 } from "../../../kernel/hash.js";
import type { Markdown, RenderedBlock } from "../../../kernel/host/markdown.js";
import type { Graph, GraphBlock } from "../views.js";

/** What a block takes besides its HTML. */
const BLOCK_SIZE = 100;

export type ShownBlock = GraphBlock & RenderedBlock;
export type Render = (graph: Graph, imageBase: string) => Promise<ShownBlock[]>;

/** Renders each text once, however many readers ask at the same time. */
export function createRender(markdown: Markdown): Render {
  const cache = new LRUCache<string, Promise<RenderedBlock[]>>({ maxSize: markdown.cachedCharacters });
  return async ({ blocks }, imageBase) => {
    const key = sha256(imageBase + blocks.map((block) => block.content_hash + block.separator_after).join());
    let rendering = cache.get(key);
    if (!rendering) {
      const pieces = blocks.map(({ content, separator_after }) => ({ content, separator_after }));
      rendering = markdown.render(pieces, { imageBase }).then(
        (rendered) => {
          const size = rendered.reduce((sum, block) => sum + block.html.length + BLOCK_SIZE, key.length);
          cache.set(key, Promise.resolve(rendered), { size });
          return rendered;
        },
        (error: unknown) => {
          cache.delete(key);
          throw error;
        },
      );
      cache.set(key, rendering, { size: key.length });
    }
    const rendered = await rendering;
    return blocks.map((block, index) => ({ ...block, ...(rendered[index] as RenderedBlock) }));
  };
}

export const proseOf = (block: ShownBlock): Html =>
  html`<div class="prose" dir="auto">${raw(block.html)}</div>`;
