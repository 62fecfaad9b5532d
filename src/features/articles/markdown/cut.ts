import type { Nodes } from "mdast";
import { quoted } from "../../../kernel/errors.js";
import type { Piece } from "../../../kernel/host/markdown.js";
import { joinReasons } from "./divide.js";
import { beforeSpace, countLineEnds, flowsOn, isSpace, leafKinds, lineStart, outline } from "./outline.js";
import { bodyStart, endOf, parseFully, startOf, walk } from "./parse.js";
import { refusal } from "./refusal.js";

/** The white space at a cut, which becomes the separator. */
interface Gap {
  start: number;
  end: number;
}

const words = new Intl.Segmenter("und", { granularity: "word" });
const COMPOUND = /(?:[a-z\d]+[-_/@.:'’]+)+[a-z\d]+/gi;
const WORD_REACH = 200;

export function split(content: string, splitAt: number): [Piece, Piece] {
  const points = [...content];
  const gap = gapAt(content, points.slice(0, Math.max(splitAt, 0)).join("").length);
  if (isAtEdge(content, gap)) {
    throw refusal(
      "empty",
      `A cut at ${splitAt} would leave one piece empty: the block has ${points.length} code points.`,
      "Give a split_at with text on both sides of it.",
    );
  }
  return cut(content, gap);
}

export function isolate(content: string, selectedText: string): { pieces: Piece[]; selected: number } {
  const { start, end } = findOnce(content, selectedText.trim());
  const [before, after] = [gapAt(content, start), gapAt(content, end)];
  const [cutsBefore, cutsAfter] = [!isAtEdge(content, before), !isAtEdge(content, after)];
  if (!cutsBefore && !cutsAfter)
    throw refusal(
      "whole_block",
      "The selection is the whole block already.",
      "Use the block as it is, or select less.",
    );
  if (!cutsBefore) return { pieces: cut(content, after), selected: 0 };
  const [first, rest] = cut(content, before);
  if (!cutsAfter) return { pieces: [first, rest], selected: 1 };
  const [upToEnd, last] = cut(content, after);
  return { pieces: [first, { ...upToEnd, content: upToEnd.content.slice(before.end) }, last], selected: 1 };
}

/** Browsers and models change line ends, so any white space matches any other when nothing matches exactly. */
function findOnce(content: string, selection: string): Gap {
  if (selection === "") throw refusal("empty", "The selection is empty.", "Give the text to isolate.");
  const literal = selection.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const start = content.indexOf(selection);
  const matches =
    start >= 0 && start === content.lastIndexOf(selection)
      ? [{ index: start, 0: selection }]
      : [...content.matchAll(new RegExp(literal.replace(/\s+/g, "\\s+"), "g"))];
  const [match] = matches;
  if (match && matches.length === 1) return { start: match.index, end: match.index + match[0].length };
  throw match
    ? refusal(
        "ambiguous_selection",
        `${quoted(selection)} is in the block ${matches.length} times.`,
        "Select more, or split at an offset.",
      )
    : refusal(
        "selection_not_found",
        `${quoted(selection)} is not in the block.`,
        "Copy it from the block's content, with its Markdown.",
      );
}

function gapAt(content: string, offset: number): Gap {
  const start = beforeSpace(content, offset);
  let end = offset;
  while (isSpace(content[end])) end++;
  // A line keeps its indentation.
  const startsLine = end < content.length && countLineEnds(content.slice(start, end)) > 0;
  return { start, end: startsLine ? lineStart(content, end) : end };
}

const isAtEdge = (content: string, { start, end }: Gap): boolean =>
  content.slice(0, start).trim() === "" || content.slice(end).trim() === "";

function cut(content: string, gap: Gap): [Piece, Piece] {
  for (const spans of [protectedSpans(content), wordsAround(content, gap.start)])
    for (const span of spans)
      if (span.start < gap.start && gap.end < span.end) throw cutInside(content, span);
  const first = { content: content.slice(0, gap.start), separator_after: content.slice(gap.start, gap.end) };
  const second = content.slice(gap.end);
  if (!readsTheSame(first, second)) {
    throw refusal(
      "syntax",
      `The cut would break Markdown syntax: apart, the pieces around ${quoted(second, 30)} would be read as something else.`,
      "Cut between sentences, paragraphs or top-level list items.",
    );
  }
  return [first, { content: second, separator_after: "" }];
}

function* wordsAround(content: string, offset: number): Generator<Span> {
  const from = Math.max(0, offset - WORD_REACH);
  const near = content.slice(from, offset + WORD_REACH);
  const found = [...near.matchAll(COMPOUND)].map(({ index, 0: segment }) => ({ index, segment }));
  for (const { index, segment } of [...found, ...words.segment(near)])
    yield { rule: "word", start: from + index, end: from + index + segment.length };
}

/** The cut is within a paragraph's text or between top-level units, and no piece becomes another construct. */
function readsTheSame({ content, separator_after }: Piece, second: string): boolean {
  if (flowsOn(content, separator_after, second)) return true;
  const whole = content + separator_after + second;
  return (
    outline(whole).some(({ start }) => start === whole.length - second.length) &&
    leafKinds(whole).join() === [...leafKinds(content), ...leafKinds(second)].join()
  );
}

function cutInside(content: string, { rule, start, end }: Span): Error {
  const points = (offset: number): number => [...content.slice(0, offset)].length;
  return refusal(
    rule,
    `The cut falls inside ${UNCUTTABLE[rule]}: ${quoted(content.slice(start, end))}.`,
    `Cut outside it: it runs from code point ${points(start)} to ${points(end)}.`,
  );
}

// The ranges of a block's text that cannot be cut.

const UNCUTTABLE = {
  word: "a word",
  link: "a link",
  citation: "a citation",
  code: "code",
  table: "a table",
  math: "math",
  html: "HTML",
  heading: "a heading",
  front_matter: "front matter",
  container: "a ::: container",
  attribution: "a quote with its attribution",
  caption: "an image or table with its caption",
  paired_delimiters: "paired delimiters",
  number_with_unit: "a number with its unit",
  syntax: "Markdown syntax",
};

interface Span {
  rule: keyof typeof UNCUTTABLE;
  start: number;
  end: number;
}

const RULE_BY_NODE: Partial<Record<Nodes["type"], Span["rule"]>> = {
  link: "link",
  linkReference: "link",
  image: "link",
  imageReference: "link",
  definition: "link",
  footnoteReference: "citation",
  footnoteDefinition: "citation",
  code: "code",
  inlineCode: "code",
  table: "table",
  math: "math",
  inlineMath: "math",
  html: "html",
  heading: "heading",
  containerLine: "container",
  emphasis: "paired_delimiters",
  strong: "paired_delimiters",
  delete: "paired_delimiters",
};

const UNITS =
  String.raw`[%‰€£¥$]|°[CF]?|[kKMGTP]i?[Bb](?:ps|it)?|[kMG]?Hz|[kmMG]?(?:Wh?|V|Pa|J)|m?Ah|mA|[kcmnµμ]?m|[kmµμ]?g|[mnµμ]?s|m?[lL]
  |[BKNh]|min|hrs?|secs?|px|pt|r?em|dpi|fps|rpm|mph|ft|mi|lbs?|oz|dB|USD|EUR|GBP|[ap]\.?m|[AP]M|percent|feet|inch(?:es)?
  |(?:kilo|mega|giga|tera|centi|milli|micro|nano)?(?:second|byte|bit|met(?:er|re)|gram|lit(?:er|re)|watt|volt)s?
  |(?:minute|hour|day|week|month|year|mile|pound|ounce|ton|tonne|degree|dollar|euro|cent|pixel|token|thousand|million|billion)s?`.replace(
    /\s/g,
    "",
  );

const CITATIONS =
  /\[(?:\^[^\]\s]{1,200}|\d[\d,–\s-]{0,40}|@[^\]]{1,200})\](?![(:[])|\(\p{Lu}[^()]{0,120}\b(?:1[5-9]|20)\d\d[a-z]?\b[^()]{0,30}\)/gu;

const PATTERNS: [Span["rule"], RegExp][] = [
  ["link", /\b[a-z]{2,12}:\/\/[!-~]*[\w/=#]/gi],
  [
    "number_with_unit",
    new RegExp(String.raw`(?<![\d.,])\d[\d.,]*\s*(?:${UNITS})(?![\p{L}\d])|[$€£¥]\s?\d[\d.,]*(?<=\d)`, "gu"),
  ],
  ["paired_delimiters", /"[^"]*"|(?<![\p{L}\d])(?:'[^'\s][^']{0,300}'|‘[^‘’]*’)(?![\p{L}\d])/gu],
  ["html", /<([a-z][a-z\d-]*)\b[^<>]*>.*?<\/\1>/gis],
  ["syntax", /&#?\w{1,32};|\\[!-/:-@[-`{-~\r\n]/g],
];

const OPENERS = "([{“«（「『【《";
const CLOSERS = ")]}”»）」』】》";

function* bracketed(text: string, shift: number): Generator<Span> {
  const open = [...OPENERS].map((): number[] => []);
  for (let index = 0; index < text.length; index++) {
    open[OPENERS.indexOf(text.charAt(index))]?.push(index);
    const start = open[CLOSERS.indexOf(text.charAt(index))]?.pop();
    if (start !== undefined)
      yield { rule: "paired_delimiters", start: shift + start, end: shift + index + 1 };
  }
}

function* matching(rule: Span["rule"], pattern: RegExp, text: string, shift: number): Generator<Span> {
  for (const { index, 0: match } of text.matchAll(pattern))
    yield { rule, start: shift + index, end: shift + index + match.length };
}

/** The most specific rules come first, since the first match is named in the error. */
function* protectedSpans(text: string): Generator<Span> {
  const body = bodyStart(text);
  yield { rule: "front_matter", start: 0, end: body };
  // The block may be shared with any article, so any label may be defined.
  const nodes = [...walk(parseFully(text.slice(body), () => true))].map((node) => {
    const [start, end] = [body + startOf(node), body + endOf(node)];
    return { type: node.type, start, end, source: text.slice(start, end) };
  });
  for (const { type, start, end, source } of nodes) {
    const isCitation = type === "linkReference" && source.match(CITATIONS)?.[0] === source;
    const rule = isCitation ? "citation" : RULE_BY_NODE[type];
    if (rule) yield { rule, start, end };
  }
  for (const { start, source } of nodes.filter(({ type }) => type === "paragraph")) {
    yield* matching("citation", CITATIONS, source, start);
    for (const [rule, pattern] of PATTERNS) yield* matching(rule, pattern, source, start);
    yield* bracketed(source, start);
  }
  const units = outline(text);
  for (const [index, rule] of joinReasons(units).entries()) {
    if (rule === "container" || rule === "html" || rule === "attribution" || rule === "caption")
      yield { rule, start: units[index - 1]?.start ?? 0, end: units[index]?.end ?? 0 };
  }
}
