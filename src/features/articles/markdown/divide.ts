import type { Piece } from "../../../kernel/host/markdown.js";
import { EMPTY_COMMENT, inOneList, lineEnd, outline, type Unit } from "./outline.js";

/**
 * @reference format Block division
 * Markdown is read as CommonMark with GitHub's extensions, math and `:::` containers.
 *
 * | Text | Block |
 * |---|---|
 * | Paragraph, footnote | One each |
 * | Heading | With the first unit under it |
 * | Table, fence, math, front matter, HTML element, container | Whole |
 * | Quote, image, table | With an attribution or caption after it, such as `— Ada` or `Figure 1:` |
 * | List | One for each item that stands alone, if most do, and otherwise whole. Such an item is a task, ends a sentence, or has six words or several parts |
 * | Link definitions | Neighbours together |
 *
 * Blocks that become neighbours get a blank line between them, or `<!-- -->` where they would still run together. A
 * list keeps its spacing and its first number. A change that would break the Markdown is `invalid`, with a `rule`:
 *
 * | `rule` | The change would |
 * |---|---|
 * | `word`, `link`, `citation`, `code`, `table`, `math`, `html`, `heading`, `front_matter`, `container`, `paired_delimiters`, `number_with_unit`, `attribution`, `caption` | Cut through one. Proper names are not recognised |
 * | `syntax`, `empty`, `whole_block` | Leave a piece that reads as something else, or has no text |
 * | `selection_not_found`, `ambiguous_selection` | Isolate text that is not in the block exactly once |
 * | `unclosed` | Leave a fence, comment or container open |
 * | `front_matter`, `byte_order_mark` | Put one anywhere but first, or turn text into front matter |
 * | `list_start` | Renumber a block that another article shares |
 * | `label_clash` | Bring in a label that the article defines otherwise, or has as plain text |
 *
 * Parsing may take 4 seconds plus 25 for each megabyte, in 768 MB. Cloudflare counts steps instead, and may refuse a
 * table of a few thousand cells. Past that, a write is `too_large` with the rule `too_complex`, and a page shows the
 * costly part as source.
 */

/** Only chooses offsets and slices the text between them, so no byte can be lost. */
export function divide(text: string): Piece[] {
  const units = outline(text);
  if (units.length === 0) return text === "" ? [] : [{ content: text, separator_after: "" }];
  const reasons = joinReasons(units);
  const spans: { start: number; end: number }[] = [];
  for (const [index, { start, end, source }] of units.entries()) {
    const last = spans.at(-1);
    if (last && reasons[index]) last.end = end;
    else if (!last) spans.push({ start: 0, end });
    else if (source !== EMPTY_COMMENT || index === units.length - 1) spans.push({ start, end });
  }
  return spans.map(({ start, end }, index) => {
    const whole = text.slice(start, spans[index + 1]?.start);
    const length = lineEnd(whole, end - start);
    return { content: whole.slice(0, length), separator_after: whole.slice(length) };
  });
}

// The rules that keep a unit in the block of the unit before it.

type JoinReason =
  "container" | "html" | "attribution" | "caption" | "heading" | "list" | "definitions" | "blank";

const ATTRIBUTION = /^\s*[*_]{0,2}(?:[—–―]|--|~ |&mdash;|<cite\b|(?:source|from|by):)/i;
const NAMED_CAPTION =
  /^\s*[*_]{0,2}(?:(?:fig(?:ure|\.)?|table|listing|image|photo) ?\d[\d.-]*[*_]{0,2}\s*[:.—–-]|(?:figure|table|image|photo|caption|source|credits?)[*_]{0,2}:|(?:photo|image) (?:by|credit)|[图圖図表] ?\d|©)/i;
const MARKED_CAPTION = /^\s*<(?:figcaption|small|sub|em|i|\w+ [^<>]{0,200}caption)\b/i;
const EMPHASISED = /^\s*(?:\*[^*]+\*|_[^_]+_)$/;
const IMAGES_ONLY = /^\s*(?:\[?!\[[^\]]*\](?:\([^\n]*\)|\[[^\]]*\])?(?:\]\[[^\]]*\])?)$/;
const ANCHOR = /^\s*<a (?:id|name)=[^<>]*>\s*(?:<\/a>)?$/i;
const SENTENCE_END = /[.!?。！？؟][*_`"'”’)\]]*$/;
const WORDS_OF_A_CLAIM = 6;

const isProse = ({ node }: Unit): boolean => node.type === "paragraph" || node.type === "html";

function isMedia({ node, source }: Unit): boolean {
  if (node.type === "html") return /<(?:img|picture|video|svg)\b/i.test(source);
  return node.type === "paragraph" && source.split(/[\r\n]+/).every((line) => IMAGES_ONLY.test(line.trim()));
}

function isCaption(unit: Unit, previous: Unit, previousReason: JoinReason | undefined): boolean {
  if (!isProse(unit)) return false;
  if (NAMED_CAPTION.test(unit.source))
    return previousReason === "caption" || previous.node.type === "table" || isMedia(previous);
  return (MARKED_CAPTION.test(unit.source) || EMPHASISED.test(unit.source)) && isMedia(previous);
}

/** These are not content, so a heading before one also stays with the unit after it. */
const isAside = ({ node, source }: Unit): boolean =>
  node.type === "definition" ||
  source.trim() === "" ||
  (node.type === "html" && source.trimStart().startsWith("<!--") && source.endsWith("-->")) ||
  ANCHOR.test(source);

function standsAlone({ node, source }: Unit): boolean {
  if (node.type !== "listItem") return false;
  if (typeof node.checked === "boolean" || node.children.length > 1) return true;
  const words = source.trim().split(/\s+/, WORDS_OF_A_CLAIM + 1).length - 1;
  return SENTENCE_END.test(source.slice(-20)) || words >= WORDS_OF_A_CLAIM;
}

/** The items that start a block. A list of mostly short phrases has none but its first. */
function independentItems(units: Unit[]): Set<Unit> {
  const lists: Unit[][] = [];
  for (const [index, unit] of units.entries()) {
    if (inOneList(units[index - 1], unit)) lists.at(-1)?.push(unit);
    else if (unit.node.type === "listItem") lists.push([unit]);
  }
  return new Set(
    lists.flatMap((items) => {
      const independent = items.filter(standsAlone);
      return independent.length * 2 > items.length ? independent : [];
    }),
  );
}

/** For each unit, why it stays with the one before. Without a reason it starts a block. */
export function joinReasons(units: Unit[]): (JoinReason | undefined)[] {
  const { within } = enclosuresOf(units);
  const independent = independentItems(units);
  const reasons: (JoinReason | undefined)[] = [];
  let headingWaits = false;

  function reasonFor(unit: Unit, previous: Unit): JoinReason | undefined {
    if (unit.source.trim() === "" || (previous === units[0] && previous.source.trim() === "")) return "blank";
    if (previous.node.type === "blockquote" && isProse(unit) && ATTRIBUTION.test(unit.source))
      return "attribution";
    if (isCaption(unit, previous, reasons.at(-1))) return "caption";
    if (headingWaits || (unit.node.type === "heading" && ANCHOR.test(previous.source))) return "heading";
    if (inOneList(previous, unit) && !independent.has(unit)) return "list";
    return previous.node.type === "definition" && unit.node.type === "definition" ? "definitions" : undefined;
  }

  for (const [index, unit] of units.entries()) {
    const previous = units[index - 1];
    reasons.push(within[index] ?? (previous && reasonFor(unit, previous)));
    headingWaits = unit.node.type === "heading" || (headingWaits && isAside(unit));
  }
  return reasons;
}

// `:::` containers and HTML elements, which may hold blank lines and so span several units.

const TAG = /<!--[\s\S]*?(?:-->|$)|<(\/?)([a-z][a-z\d-]*)(?=[\s/>])[^<>]*>/gi;
const VOID = new Set("area base br col embed hr img input link meta source track wbr".split(" "));
const CONTAINER = ":::";

interface Mark {
  name: string;
  closes: boolean;
}

export const closesContainer = (line: string): boolean => /^:{3,}$/.test(line);

/** An HTML block runs to the next blank line, so it takes in a closing line just under it. */
export const SWALLOWED_CLOSER = /[\r\n] {0,3}:{3,}[ \t]*$/;

function marksOf({ node, source }: Unit): Mark[] {
  if (node.type === "containerLine") return [{ name: CONTAINER, closes: closesContainer(node.value) }];
  if (node.type !== "html" && node.type !== "paragraph") return [];
  const marks = [...source.replace(/`[^`]*`/g, "").matchAll(TAG)].flatMap(([tag, slash, name]): Mark[] => {
    if (!name || VOID.has(name.toLowerCase()) || tag.endsWith("/>")) return [];
    // In prose, `<name>` is as often a placeholder as a tag.
    if (node.type === "paragraph" && !slash && !source.trimStart().startsWith("<")) return [];
    return [{ name: name.toLowerCase(), closes: slash === "/" }];
  });
  return SWALLOWED_CLOSER.test(source) ? [...marks, { name: CONTAINER, closes: true }] : marks;
}

interface Enclosures {
  /** For each unit, the kind of enclosure that it shares with the unit before, if any. */
  within: ("container" | "html" | undefined)[];
  unclosedContainer: boolean;
}

export function enclosuresOf(units: Unit[]): Enclosures {
  const open = new Map<string, number[]>();
  const closedAt = new Map<number, number>();
  for (const [index, unit] of units.entries()) {
    for (const { name, closes } of marksOf(unit)) {
      const openers = open.get(name) ?? [];
      open.set(name, openers);
      if (!closes) openers.push(index);
      const opener = closes ? openers.pop() : undefined;
      if (opener !== undefined) closedAt.set(opener, index);
    }
  }
  let reach = -1;
  let kind: "container" | "html" = "html";
  const within = units.map(({ node }, index) => {
    const enclosure = index <= reach ? kind : undefined;
    if (!enclosure) kind = node.type === "containerLine" ? "container" : "html";
    reach = Math.max(reach, closedAt.get(index) ?? -1);
    return enclosure;
  });
  return { within, unclosedContainer: Boolean(open.get(CONTAINER)?.length) };
}
