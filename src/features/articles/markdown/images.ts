import type { Element, Nodes } from "hast";
import { definitionsIn } from "./definitions.js";
import { divide } from "./divide.js";
import { safeTree } from "./render/tree.js";

/** The path that an address names, if that is relative to the document. */
export function relativePath(address: string): string | undefined {
  const [path] = address.split(/[?#]/);
  if (!path || /^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(path)) return undefined;
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

export function* elementsOf(node: Nodes): Generator<Element> {
  if (node.type === "element") yield node;
  if ("children" in node) for (const child of node.children) yield* elementsOf(child);
}

/** Read from what the page would show, so that the two agree. */
export function imagePaths(text: string): string[] {
  const mayShowImage = /!\[|<img/i;
  if (!mayShowImage.test(text)) return [];
  const contents = divide(text).map(({ content }) => content);
  const article = { definitions: definitionsIn(contents), footnotes: new Map<string, number>() };
  const paths = contents
    .filter((content) => mayShowImage.test(content))
    .flatMap((content) => [...elementsOf(safeTree(content, article))])
    .flatMap(
      ({ tagName, properties }) => (tagName === "img" && relativePath(String(properties.src ?? ""))) || [],
    );
  return [...new Set(paths)];
}
