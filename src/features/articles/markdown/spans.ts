// The stretches of a block's text that no cut may enter.
import type { Nodes } from "mdast";
import { outline } from "./outline.js";
import { bodyStart, endOf, parseFully, startOf, walk } from "./parse.js";
import { tiesOf } from "./ties.js";

export const UNCUTTABLE = {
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

export interface Span {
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

/** The most telling come first. */
export function* protectedSpans(text: string): Generator<Span> {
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
  for (const [index, rule] of tiesOf(units).entries()) {
    if (rule === "container" || rule === "html" || rule === "attribution" || rule === "caption")
      yield { rule, start: units[index - 1]?.start ?? 0, end: units[index]?.end ?? 0 };
  }
}
