import { html, raw } from "hono/html";
import { LRUCache } from "lru-cache";
import type { Html } from "../../../doors/web/layout.js";
import { sha256 } from "../../../kernel/hash.js";
import type { Markdown, RenderedBlock } from "../../../kernel/host/markdown.js";
import type { Graph, GraphBlock } from "../views.js";

const CACHED_CHARACTERS = 32_000_000;

export type ShownBlock = GraphBlock & RenderedBlock;
export type Render = (graph: Graph, imageBase: string) => Promise<ShownBlock[]>;

/** Renders each text once, however many readers ask at the same time. */
export function createRender(markdown: Markdown): Render {
  const cache = new LRUCache<string, Promise<RenderedBlock[]>>({ maxSize: CACHED_CHARACTERS });
  return async ({ blocks }, imageBase) => {
    const key = sha256(imageBase + blocks.map((block) => block.content_hash + block.separator_after).join());
    let rendering = cache.get(key);
    if (!rendering) {
      const pieces = blocks.map(({ content, separator_after }) => ({ content, separator_after }));
      rendering = markdown.render(pieces, { imageBase }).catch((error: unknown) => {
        cache.delete(key);
        throw error;
      });
      cache.set(key, rendering, {
        size: pieces.reduce((sum, { content }) => sum + content.length, key.length),
      });
    }
    const rendered = await rendering;
    return blocks.map((block, index) => ({ ...block, ...(rendered[index] as RenderedBlock) }));
  };
}

export const proseOf = (block: ShownBlock): Html =>
  html`<div class="prose" dir="auto">${raw(block.html)}</div>`;
