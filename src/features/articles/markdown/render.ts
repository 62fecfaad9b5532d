// One block's HTML, from its own text and the definitions that it uses. assemble.ts makes an article of these.
import { slug } from "github-slugger";
import type { Element, Nodes } from "hast";
import { toHtml } from "hast-util-to-html";
import type { Nodes as MarkdownNodes, Root } from "mdast";
import { randomHex } from "../../../kernel/hash.js";
import type { Label, Rendering, Slot, Source, Template } from "../../../kernel/host/markdown.js";
import { percentDecoded } from "../../../kernel/unicode.js";
import { ID_PREFIX } from "./assemble.js";
import { definitionsIn } from "./definitions.js";
import { divide } from "./divide.js";
import { element, elementsOf, text, textOf } from "./elements.js";
import type { highlight } from "./highlight.js";
import { htmlTrees, type Targets } from "./html-tree.js";
import type { typeset } from "./math.js";
import { bodyStart, hasFrontMatter, parseFully, startOf } from "./parse.js";
import { asSource, renderPlain } from "./plain.js";

export interface Libraries {
  typeset?: typeof typeset;
  highlight?: typeof highlight;
}

const MAY_HOLD_MATH = /\$|\\\\\(|(?:```|~~~|language-)\s*math/;
const MAY_HOLD_CODE = /(?:```|~~~)[ \t]*\w|language-/;

/** Each takes time and memory to load, so a server whose articles need neither has neither. */
export async function librariesFor(sources: Source[]): Promise<Libraries> {
  const any = (sign: RegExp): boolean => sources.some(({ content }) => sign.test(content));
  return {
    ...(any(MAY_HOLD_MATH) && (await import("./math.js"))),
    ...(any(MAY_HOLD_CODE) && (await import("./highlight.js"))),
  };
}

export function renderBlocks(sources: Source[], labels: Label[], libraries: Libraries): Rendering[] {
  return sources.map(({ content, uses }) => {
    // So that no block's HTML depends on which others were rendered with it.
    const needed = {
      typeset: MAY_HOLD_MATH.test(content) ? libraries.typeset : undefined,
      highlight: MAY_HOLD_CODE.test(content) ? libraries.highlight : undefined,
    };
    try {
      const rendering = renderBlock(content, new Map(uses.flatMap((at) => labels.slice(at, at + 1))), needed);
      return { ...rendering, size: JSON.stringify(rendering).length };
    } catch (error) {
      // Nested more deeply than the stack allows.
      if (error instanceof RangeError) return renderPlain(content);
      throw error;
    }
  });
}

function renderBlock(content: string, targets: Targets, libraries: Libraries): Omit<Rendering, "size"> {
  const start = bodyStart(content);
  const markdown = content.slice(start);
  const tree = parseFully(markdown, (label) => targets.has(label));
  const edges = edgesOf(tree, markdown);
  const { body, footnotes, defines } = htmlTrees(tree, markdown, targets);
  const parts = templateOf(body, libraries);
  if (hasFrontMatter(content)) {
    const source = asSource(content.slice(0, start).trim());
    parts.unshift(`<details class="front-matter"><summary>Front matter</summary>${source}</details>`);
  }
  return {
    parts,
    ...edges,
    ...closingNumbers(body),
    ...(defines.length > 0 && {
      defines,
      footnotes: footnotes.map(([label, note]) => [label, templateOf(note, libraries)]),
    }),
  };
}

const closesParagraph = (node: MarkdownNodes | undefined): boolean =>
  node?.type === "list" || node?.type === "listItem" || node?.type === "blockquote"
    ? closesParagraph(node.children.at(-1))
    : node?.type === "paragraph";

/** What decides whether a neighbour carries on its list or its paragraph. */
function edgesOf({ children }: Root, markdown: string): Partial<Rendering> {
  const [first, last] = [children[0], children.at(-1)];
  const markerOf = (list: MarkdownNodes) => /[-+*.)]/.exec(markdown.slice(startOf(list)))?.[0];
  return {
    ...(first?.type === "list" && { opensList: markerOf(first) }),
    ...(last?.type === "list" && { closesList: markerOf(last) }),
    ...(first?.type === "paragraph" && { opensParagraph: true }),
    ...(closesParagraph(last) && { closesParagraph: true }),
  };
}

function closingNumbers(tree: Nodes): Pick<Rendering, "numbered"> {
  const top = tree.type === "root" ? tree.children.filter((node) => node.type === "element") : [];
  const last = top.at(-1);
  if (last?.tagName !== "ol") return {};
  const items = last.children.filter((node) => node.type === "element").length;
  return { numbered: { start: Number(last.properties.start ?? 1), items, isWhole: top.length === 1 } };
}

/** Gives the text that stands for a slot until the tree is written out. */
type Mark = (slot: Slot) => string;

function templateOf(tree: Nodes, libraries: Libraries): Template {
  // No text can hold this, since its writer cannot guess it.
  const boundary = randomHex(12);
  const slots: Slot[] = [];
  const mark: Mark = (slot) => `${boundary}${slots.push(slot) - 1}${boundary}`;
  const elements = elementsOf(tree);
  for (const each of elements) markIds(each, mark);
  for (const each of elements) {
    const { tagName, properties } = each;
    if (tagName === "a") markLink(each, mark);
    else if (tagName === "img") markImage(each, mark);
    else if (tagName === "input") properties.ariaLabel = properties.checked ? "Done" : "Not done";
    else if (tagName === "pre" || tagName === "code") showCode(each, libraries);
    else if (properties.dataFootnote) {
      each.children = [text(mark({ kind: "footnote", value: String(properties.dataFootnote) }))];
      properties.dataFootnote = undefined;
    }
  }
  return toHtml(tree)
    .trim()
    .split(boundary)
    .map((part, index) => (index % 2 ? (slots[Number(part)] as Slot) : part))
    .filter(Boolean);
}

const CHOSEN_ID = /\s?\{#([^\s{}]+)\}$/;

function markIds({ tagName, properties, children }: Element, mark: Mark): void {
  const { id, name } = properties;
  if (name) properties.name = mark({ kind: "name", value: String(name) });
  if (!/^h[1-6]$/.test(tagName)) {
    if (id) properties.id = mark({ kind: "id", value: String(id) });
    return;
  }
  const last = children.at(-1);
  const chosen = last?.type === "text" ? CHOSEN_ID.exec(last.value)?.[1] : undefined;
  if (last?.type === "text") last.value = last.value.replace(CHOSEN_ID, "");
  const words = children.map(textOf).join("");
  const value = String(id || ID_PREFIX + (chosen ?? (slug(words) || "section")));
  properties.id = mark({ kind: "heading", value, depth: Number(tagName.slice(1)), text: words.trim() });
  // Named by its words alone, or its link would join its name.
  const wordsId = (): string => mark({ kind: "heading-words", value: "" });
  properties.ariaLabelledBy = [wordsId()];
  const link = text(mark({ kind: "heading-link", value: "" }));
  children.push(element("span", { id: wordsId() }, children.splice(0)), link);
}

/** Markdown, or a page that a site would make of it. */
const DOCUMENT = /\.(?:md|markdown|mdown|mkd)$|^(?!\/)(?:.*\.html|(?:.*\/)?[^./]*)$/i;

function markLink({ properties }: Element, mark: Mark): void {
  const href = String(properties.href ?? "");
  const path = relativePath(href);
  const fragment = percentDecoded(/#(.*)/s.exec(href)?.[1] ?? "");
  if (/^(?:https?:)?\/\//i.test(href)) properties.rel = ["nofollow", "noreferrer"];
  else if (href.startsWith("#")) properties.href = mark({ kind: "fragment", value: fragment });
  else if (path && DOCUMENT.test(path)) properties.href = mark({ kind: "link", value: path, fragment });
}

function markImage({ properties }: Element, mark: Mark): void {
  const path = relativePath(String(properties.src ?? ""));
  if (path) properties.src = mark({ kind: "image", value: path });
  properties.alt ??= "";
  properties.loading = "lazy";
}

/** Turns a `pre` or an inline `code` into its formula, or colours it. */
function showCode(outer: Element, { typeset, highlight }: Libraries): void {
  const isBlock = outer.tagName === "pre";
  const [code] = isBlock ? outer.children : [outer];
  if (code?.type !== "element" || code.tagName !== "code") return;
  // An element within it may hold a mark, which no library may see: it could come back inside an attribute.
  const [source, ...rest] = code.children;
  if (source?.type !== "text" || rest.length > 0) return;
  const classes = [code.properties.className ?? []].flat().map(String);
  const language = classes.find((name) => name.startsWith("language-"))?.slice("language-".length);
  if (language === "math" && typeset) {
    const isDisplay = isBlock || classes.includes("math-display");
    const formula = typeset(source.value.trim(), isDisplay);
    if (typeof formula === "string") code.properties = { className: ["math-error"], title: formula };
    else {
      const className = [isDisplay ? "math-display" : "math-inline"];
      Object.assign(outer, element(isBlock ? "div" : "span", { className }, [formula]));
      code.properties.className = isBlock ? undefined : className;
    }
  } else if (isBlock && language) code.children = highlight?.(source.value, language) ?? code.children;
}

/** The path that an address names, if that is relative to the document. */
function relativePath(address: string): string | undefined {
  const [path] = address.split(/[?#]/);
  return !path || /^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(path) ? undefined : percentDecoded(path);
}

/** Read from what the page would show, so that the two agree. */
export function imagePaths(text: string): string[] {
  const mayShowImage = /!\[|<img/i;
  if (!mayShowImage.test(text)) return [];
  const contents = divide(text).map(({ content }) => content);
  const targets: Targets = new Map(
    [...definitionsIn(contents)].map(([label, { node }]) => [label, "url" in node ? node : { url: "" }]),
  );
  const paths = contents
    .filter((content) => mayShowImage.test(content))
    .flatMap((content) => {
      const { parts, footnotes = [] } = renderBlock(content, targets, {});
      return [parts, ...footnotes.map(([, note]) => note)].flat();
    })
    .flatMap((part) => (typeof part !== "string" && part.kind === "image" ? part.value : []));
  return [...new Set(paths)];
}
