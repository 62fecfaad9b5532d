import type { Element, Nodes } from "hast";
import { toHtml } from "hast-util-to-html";
import type { Piece, RenderedBlock, RenderOptions } from "../../../../kernel/host/markdown.js";
import { definitionsIn } from "../definitions.js";
import { elementsOf, relativePath } from "../images.js";
import { bodyStart, hasFrontMatter } from "../parse.js";
import { flowsOn, listsMeet } from "../seams.js";
import { Anchors } from "./anchors.js";
import { renderPlain } from "./plain.js";
import { safeTree } from "./tree.js";

const LIST_ITEM = /^\s*(?:[-+*]|\d{1,9}[.)])(?:\s|$)/;

export function render(pieces: Piece[], { imageBase }: RenderOptions): RenderedBlock[] {
  const definitions = definitionsIn(pieces.map(({ content }) => content));
  const article = { definitions, footnotes: new Map<string, number>() };
  const anchors = new Anchors();
  let nextNumber: number | undefined;

  function renderBlock({ content }: Piece, index: number): RenderedBlock {
    const previous = pieces[index - 1];
    const continues = previous && continuation(previous, content);
    const body = previous ? 0 : bodyStart(content);
    const tree = safeTree(content.slice(body), article);
    nextNumber = numberLists(tree, continues, nextNumber);
    const elements = [...elementsOf(tree)];
    for (const element of elements) adjustAddress(element, imageBase);
    for (const { tagName, properties } of elements)
      if (tagName === "input") properties.ariaLabel = properties.checked ? "Done" : "Not done";
    const headings = anchors.apply(elements);
    const frontMatter =
      !previous && hasFrontMatter(content)
        ? `<details class="front-matter"><summary>Front matter</summary>${renderPlain(content.slice(0, body).trim()).html}</details>`
        : "";
    return { html: frontMatter + toHtml(tree), headings, ...(continues && { continues }) };
  }

  return pieces.map((piece, index) => {
    try {
      return renderBlock(piece, index);
    } catch (error) {
      // Nested more deeply than the stack allows.
      if (error instanceof RangeError) return renderPlain(piece.content);
      throw error;
    }
  });
}

function continuation({ content, separator_after }: Piece, next: string): RenderedBlock["continues"] {
  if (!LIST_ITEM.test(next)) return flowsOn(content, separator_after, next) ? "paragraph" : undefined;
  return separator_after.trim() === "" && listsMeet(content, next) ? "list" : undefined;
}

/** Numbers a list that spans blocks as one. Gives the number of the next item, if the block ends in such a list. */
function numberLists(
  tree: Nodes,
  continues: RenderedBlock["continues"],
  next: number | undefined,
): number | undefined {
  const top = tree.type === "root" ? tree.children.filter((node) => node.type === "element") : [];
  const [first, last] = [top[0], top.at(-1)];
  if (continues === "list" && first?.tagName === "ol" && next !== undefined) first.properties.start = next;
  if (last?.tagName !== "ol") return undefined;
  return Number(last.properties.start ?? 1) + last.children.filter((node) => node.type === "element").length;
}

function adjustAddress({ tagName, properties }: Element, imageBase: string | undefined): void {
  if (tagName === "a" && /^(?:https?:)?\/\//i.test(String(properties.href)))
    properties.rel = ["nofollow", "noreferrer"];
  if (tagName !== "img") return;
  const path = relativePath(String(properties.src ?? ""));
  if (path && imageBase) properties.src = imageBase + encodeURIComponent(path.toWellFormed());
  properties.alt ??= "";
  properties.loading = "lazy";
}
