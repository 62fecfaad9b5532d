import { assemble } from "../../src/features/articles/markdown/assemble.js";
import { prepare } from "../../src/features/articles/markdown/operations.js";
import { Renderings } from "../../src/hosts/shared/renderings.js";

/** Renders pages on this thread, and keeps their blocks. `sent` lists every text that it has parsed. */
export function createRenderer() {
  const renderings = new Renderings(10_000_000);
  const sent: string[] = [];
  async function pageOf(pieces) {
    const blocks = await renderings.of(
      pieces.map(({ content }) => content),
      { keepFor: "a" },
      async (...args) => {
        sent.push(...args[0].map(({ content }) => content));
        return (await prepare({ name: "renderBlocks", args }))();
      },
    );
    return assemble(blocks, { base: "/a/a", separators: pieces.map((piece) => piece.separator_after) });
  }
  return { pageOf, sent };
}
