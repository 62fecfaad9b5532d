import { LRUCache } from "lru-cache";
import type { RootContent } from "mdast";
import { bodyStart, endOf, hasFrontMatter, parseStructure, startOf, walk } from "./parse.js";

/** The parser's time grows faster than its input, so it is given about this many characters at once. */
const WINDOW = 8192;

/** Something at the top level of a text. A list counts as its items. */
export interface Unit {
  node: RootContent;
  /** From the start of its first line to its last visible character. */
  start: number;
  end: number;
  source: string;
  /** What to add to the offsets within `node`. */
  shift: number;
}

export function outline(text: string, window = WINDOW): Unit[] {
  const body = bodyStart(text);
  const units: Unit[] = [];
  if (hasFrontMatter(text)) {
    const source = text.slice(0, body);
    units.push({ node: { type: "yaml", value: source }, start: 0, end: body, source, shift: 0 });
  }
  for (let from = body, size = window; from < text.length; ) {
    const to = lineEnd(text, from + size);
    const found = unitsBetween(text, from, to);
    const settled = to === text.length ? found.length : countSettled(found);
    if (settled <= 0 && to < text.length) size = (to - from) * 4;
    else {
      for (const unit of found.slice(0, settled)) units.push(unit);
      from = found[settled]?.start ?? to;
      size = window;
    }
  }
  return units;
}

/**
 * How many units are final. The last two may change with the next line, and text just under a definition may
 * belong to it.
 */
function countSettled(units: Unit[]): number {
  return units.findLastIndex(({ node }, index) => {
    const previous = units[index - 1]?.node;
    const touches = (node.position?.start.line ?? 0) - (previous?.position?.end.line ?? 0) < 2;
    const leansOnPrevious = touches && node.type !== "definition" && previous?.type === "definition";
    return index < units.length - 1 && !leansOnPrevious;
  });
}

function unitsBetween(text: string, from: number, to: number): Unit[] {
  const part = text.slice(from, to);
  const nodes = parseStructure(part).children.flatMap((node): RootContent[] =>
    node.type === "list" ? node.children : [node],
  );
  let previousEnd = 0;
  return nodes.map((node) => {
    // An underlined heading is said to start at the definitions just above it.
    const first = node.type === "heading" && startOf(node) < previousEnd ? (node.children[0] ?? node) : node;
    const start = lineStart(part, startOf(first));
    const end = beforeSpace(part, endOf(node));
    previousEnd = end;
    return { node, start: from + start, end: from + end, source: part.slice(start, end), shift: from };
  });
}

/** Items are of one list when they are neighbours and this is the same: a bullet, or what follows the number. */
const markerOf = (unit: Unit | undefined): string | undefined =>
  unit?.node.type === "listItem" ? /[-+*.)]/.exec(unit.source)?.[0] : undefined;

export const inOneList = (first: Unit | undefined, second: Unit | undefined): boolean =>
  markerOf(first) !== undefined && markerOf(first) === markerOf(second);

const LEAVES = new Set("paragraph heading code math html table thematicBreak definition yaml".split(" "));

/** The kinds of a text's innermost blocks, in order. */
export const leafKinds = (text: string): string[] =>
  outline(text)
    .flatMap(({ node }) => [...walk(node)].map(({ type }) => type))
    .filter((type) => LEAVES.has(type));

// How the parser reads two texts that are placed side by side.

export const listMarkers = new LRUCache<string, { opening?: string; closing?: string }>({
  maxSize: 8_000_000,
  sizeCalculation: (_markers, text) => text.length + 100,
  memoMethod(text) {
    const units = outline(text);
    return { opening: markerOf(units[0]), closing: markerOf(units.at(-1)) };
  },
});

/** The first text ends with an item of the kind that the second starts with. */
export function listsMeet(first: string, second: string): boolean {
  const { closing } = listMarkers.memo(first);
  return closing !== undefined && closing === listMarkers.memo(second).opening;
}

/** The second text carries on the paragraph that ends the first, and nothing else about either changes. */
export function flowsOn(first: string, separator: string, second: string): boolean {
  if (countLineEnds(separator) > 1) return false;
  const [opening, ...rest] = leafKinds(second);
  if (opening !== "paragraph" || outline(second)[0]?.node.type !== "paragraph") return false;
  const before = leafKinds(first);
  return (
    before.at(-1) === "paragraph" &&
    leafKinds(first + separator + second).join() === [...before, ...rest].join()
  );
}

const shapeOf = (units: Unit[]): string[] => units.map(({ node, source }) => `${node.type} ${source}`);

/** Each text is read as it would be alone. */
export function staysApart(first: string, separator: string, second: string): boolean {
  const together = shapeOf(outline(first + separator + second));
  // The newline stops the second text from being read as front matter.
  const apart = [first, separator, `\n${second}`].flatMap((text) => shapeOf(outline(text)));
  return together.length === apart.length && together.every((shape, index) => shape === apart[index]);
}

// Lines and white space.

const isLineEnd = (character: string | undefined): boolean => character === "\n" || character === "\r";

export const isSpace = (character: string | undefined): boolean =>
  character === " " || character === "\t" || isLineEnd(character);

export function lineStart(text: string, offset: number): number {
  let start = offset;
  while (start > 0 && !isLineEnd(text[start - 1])) start--;
  return start;
}

export function lineEnd(text: string, offset: number): number {
  let end = Math.min(offset, text.length);
  while (end < text.length && !isLineEnd(text[end])) end++;
  return end;
}

/** The offset just after the last character before `offset` that is not white space. */
export function beforeSpace(text: string, offset: number): number {
  let end = offset;
  while (isSpace(text[end - 1])) end--;
  return end;
}

export const withoutTrailingLines = (text: string): string =>
  text.slice(0, lineEnd(text, beforeSpace(text, text.length)));

export const countLineEnds = (text: string): number => text.match(/\r\n?|\n/g)?.length ?? 0;

export const lineEndOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? "\n";

/** CommonMark's way to end a list or indented code where a blank line would not. */
export const EMPTY_COMMENT = "<!-- -->";
