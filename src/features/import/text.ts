import { isJsonObject, type Json } from "../../kernel/json.js";

const HTML_TAG =
  /<\/?(?:a|b|i|u|p|br|hr|em|strong|code|pre|tt|ul|ol|li|dl|dt|dd|div|span|small|sup|sub|img|blockquote|h[1-6]|table|thead|tbody|t[rdh]|details|summary)(?:\s[^<>]*)?\/?>/gi;
const ENTITIES: Record<string, string> = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  "#39": "'",
  nbsp: " ",
};
/** Only this much of a text is read. It is more than a doc block shows, and bounds the work on a very long text. */
const MOST_READ = 3000;

/** Markdown or HTML as one line of plain text. */
export function plainText(markup: string): string {
  return visibleText(markup.slice(0, MOST_READ))
    .replace(/```.*?(?:```|$)/gs, " ")
    .replace(/^[ \t]*(?:#{1,6} |\||---).*$/gm, " ")
    .replace(/^[ \t]*(?:>|[*+-] )/gm, " ")
    .replace(HTML_TAG, (tag) => (/^<\/?(?:a|b|i|u|em|strong|code|tt|span)\b/i.test(tag) ? "" : " "))
    .replace(/!?\[([^[\]]*)\]\([^()]*\)/g, "$1")
    .replace(/`|\*\*/g, "")
    .replace(/&(amp|lt|gt|quot|apos|#39|nbsp);/g, (entity, name) => ENTITIES[name] ?? entity)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .toWellFormed();
}

const SENTENCE_END = /(?<!\b(?:e\.g|i\.e|etc|vs))[.!?](?= |$)|。/g;

export function sentencesOf(text: string): string[] {
  const ends = [...text.matchAll(SENTENCE_END)].map(({ index }) => index + 1);
  return [0, ...ends].map((start, position) => text.slice(start, ends[position]).trim()).filter(Boolean);
}

/** Cuts at the end of a sentence where one is near, else between words. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  const end = [...text.matchAll(SENTENCE_END)].findLast(({ index }) => index < length)?.index ?? 0;
  if (end > length / 4) return text.slice(0, end + 1);
  return `${text.slice(0, length - 1).replace(/[\s,;:]+\S{0,20}$|[\ud800-\udbff]$/, "")}…`;
}

export const asSentence = (text: string): string =>
  /(?:^|[.!?…。])$/.test(text) ? text : `${text.replace(/[:,;]$/, "")}.`;

/** The ASCII words of an identifier or a phrase, in lower case. */
export function wordsOf(text: string): string[] {
  return text
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replace(/([A-Z]{2})([A-Z][a-z]{2})/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean);
}

/** England, Scotland and Wales, the only emoji that are spelled with tag characters. */
const FLAG =
  /\u{1f3f4}\u{e0067}\u{e0062}(?:\u{e0065}\u{e006e}\u{e0067}|\u{e0073}\u{e0063}\u{e0074}|\u{e0077}\u{e006c}\u{e0073})\u{e007f}/u;
const FLAG_OR_RUN = new RegExp(`(${FLAG.source})|\\p{Default_Ignorable_Code_Point}+`, "gu");
const TAG = /[\u{e0000}-\u{e007f}]/u;
/** Emoji and some scripts need a joiner, a selector or both. A longer run can spell a message. */
const LONGEST_RUN = 2;

/** Drops invisible characters, which could carry instructions that a model reads and a person does not see. */
const visibleText = (text: string): string =>
  text.replace(FLAG_OR_RUN, (run, flag) =>
    flag || (!TAG.test(run) && [...run].length <= LONGEST_RUN) ? run : "",
  );

export function visibleJson(value: Json): Json {
  if (typeof value === "string") return visibleText(value);
  if (Array.isArray(value)) return value.map(visibleJson);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [visibleText(name), item && visibleJson(item)]),
  );
}

/** The stem if it is free, and otherwise the stem with the lowest free number from 2. */
export function unusedName(stem: string, isTaken: (name: string) => boolean, separator = ""): string {
  let name = stem;
  for (let count = 2; isTaken(name); count++) name = `${stem}${separator}${count}`;
  return name;
}
