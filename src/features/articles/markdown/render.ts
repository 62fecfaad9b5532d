import type { Element, Nodes } from "hast";
import { toHtml } from "hast-util-to-html";
import type { Piece, RenderedBlock, RenderOptions } from "../../../kernel/host/markdown.js";
import { definitionsIn } from "./definitions.js";
import { divide } from "./divide.js";
import { safeTree } from "./html-tree.js";
import { flowsOn, listsMeet } from "./outline.js";
import { bodyStart, hasFrontMatter } from "./parse.js";
import { renderPlain } from "./plain.js";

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
    const elements = elementsOf(tree);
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

const PREFIX = "user-content-";
const CHOSEN_ID = /\s?\{#([^\s{}]+)\}$/;

const textOf = (node: Nodes): string =>
  node.type === "text" ? node.value : "children" in node ? node.children.map(textOf).join("") : "";

/** As GitHub spells it, so that links written for there work here. */
const slugOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-") || "section";

/** Gives an article's headings ids, keeps all ids distinct, and points links within the page at them. */
class Anchors {
  readonly #repeats = new Map<string, number>();

  apply(elements: Element[]): RenderedBlock["headings"] {
    return elements.flatMap((element) => {
      const { properties, tagName } = element;
      const { href, id } = properties;
      if (typeof href === "string" && /^#./.test(href) && !href.startsWith(`#${PREFIX}`))
        properties.href = `#${PREFIX}${href.slice(1)}`;
      if (/^h[1-6]$/.test(tagName)) return this.#heading(element);
      if (id !== undefined) properties.id = this.#distinct(String(id));
      return [];
    });
  }

  #heading(element: Element): RenderedBlock["headings"][number] {
    const last = element.children.at(-1);
    const chosen = last?.type === "text" ? CHOSEN_ID.exec(last.value)?.[1] : undefined;
    if (last?.type === "text") last.value = last.value.replace(CHOSEN_ID, "");
    const text = textOf(element).trim();
    const id = this.#distinct(String(element.properties.id || PREFIX + (chosen ?? slugOf(text))));
    element.properties.id = id;
    return { depth: Number(element.tagName.slice(1)), text, id };
  }

  #distinct(wanted: string): string {
    let id = wanted;
    while (this.#repeats.has(id)) {
      const repeats = (this.#repeats.get(wanted) ?? 0) + 1;
      this.#repeats.set(wanted, repeats);
      id = `${wanted}-${repeats}`;
    }
    this.#repeats.set(id, 0);
    return id;
  }
}

/** The path that an address names, if that is relative to the document. */
function relativePath(address: string): string | undefined {
  const [path] = address.split(/[?#]/);
  if (!path || /^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(path)) return undefined;
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function elementsOf(node: Nodes, found: Element[] = []): Element[] {
  if (node.type === "element") found.push(node);
  if ("children" in node) for (const child of node.children) elementsOf(child, found);
  return found;
}

/** Read from what the page would show, so that the two agree. */
export function imagePaths(text: string): string[] {
  const mayShowImage = /!\[|<img/i;
  if (!mayShowImage.test(text)) return [];
  const contents = divide(text).map(({ content }) => content);
  const article = { definitions: definitionsIn(contents), footnotes: new Map<string, number>() };
  const paths = contents
    .filter((content) => mayShowImage.test(content))
    .flatMap((content) => elementsOf(safeTree(content, article)))
    .flatMap(
      ({ tagName, properties }) => (tagName === "img" && relativePath(String(properties.src ?? ""))) || [],
    );
  return [...new Set(paths)];
}
