import { isJsonObject, type Json, type JsonObject } from "../json.js";
import { isBinary } from "../media.js";
import { risk } from "../metering/meter.js";
import { findEncoded, findInBytes, type Search, type Span, unescaped } from "./find-encoded.js";

/** Below this length a value is likely to be part of ordinary words, so it is found only as a whole word. */
export const SHORT_SECRET = 6;
/** Anything longer is a document, which is passed on as it is or not at all. */
const LONGEST_KEY = 8192;
const MOST_WORDS = 8;
/** A key in one piece, which an upstream may cut short and still give most of away. */
const LONG_KEY = /^[\w+/=-]{24,512}$/;
const ALPHANUMERIC = /[A-Za-z0-9]/;

/** A text to remove, and what stands in its place. */
export type Redaction = { value: string; placeholder: string };

/** Removes given values from JSON, however they have been encoded. */
export class Redactor {
  private readonly placeholders = new Map<string, string>();
  private readonly search: Search<string>;

  constructor(readonly redactions: Redaction[]) {
    let shortest = Number.POSITIVE_INFINITY;
    for (const { value, placeholder } of redactions) {
      for (const form of formsOf(value)) {
        if (!this.placeholders.has(form)) this.placeholders.set(form, placeholder);
        if (form.length >= SHORT_SECRET) shortest = Math.min(shortest, form.length);
      }
    }
    this.search = { shortest, find: (text) => this.find(text) };
  }

  appearIn(text: string): boolean {
    return findEncoded(text, this.search).length > 0;
  }

  text(text: string): string {
    return replaced(text, findEncoded(text, this.search));
  }

  /** Gives back the very same value if there is nothing to remove. */
  json(value: Json): Json {
    if (this.placeholders.size === 0) return value;
    const [texts, files]: [string[], string[]] = [[], []];
    collect(value, texts, files);
    const isFound =
      this.appearIn(texts.join("\u0001")) ||
      files.some((base64) => findInBytes(bytesOf(base64), this.search).length > 0);
    return isFound ? this.rewritten(value) : value;
  }

  private rewritten(value: Json): Json {
    if (Array.isArray(value)) return value.map((item) => this.rewritten(item));
    if (!isJsonObject(value)) {
      const text = this.text(String(value));
      return text === String(value) ? value : text;
    }
    const members = Object.entries(value).map(([name, item]) => [
      this.text(name),
      name === "base64" && isFile(value) ? this.file(value.base64) : item && this.rewritten(item),
    ]);
    return Object.fromEntries(members);
  }

  /** A file stays a file: the placeholder goes among its bytes. */
  private file(base64: string): string {
    const bytes = bytesOf(base64);
    const spans = findInBytes(bytes, this.search).map((span) =>
      bytes[span.start + 1] === "\0" ? { ...span, found: [...span.found].join("\0") } : span,
    );
    return spans.length === 0 ? base64 : Buffer.from(replaced(bytes, spans), "latin1").toString("base64");
  }

  private find(text: string): Span<string>[] {
    risk(this.placeholders.size * (1 + text.length / 256));
    const spans: Span<string>[] = [];
    for (const [form, found] of this.placeholders) {
      for (let start = text.indexOf(form); start !== -1; start = text.indexOf(form, start + form.length)) {
        risk(2);
        const end = start + form.length;
        if (form.length >= SHORT_SECRET || !ALPHANUMERIC.test(text.charAt(start - 1) + text.charAt(end)))
          spans.push({ start, end, found });
      }
    }
    return spans;
  }
}

/** An upstream may echo only the key from `Bot KEY`, `user:KEY` or `session=KEY`, and HTTP trims spaces. */
export function partsOf(value: string): string[] {
  const wordsIn = (text: string): string[] => text.split(/[\s:;]+|=(?=[^=])/).filter(Boolean);
  // The start of a long document already has too many words, and splitting it all would stall other callers.
  const first = wordsIn(value.slice(0, 4096));
  const words = first.length > MOST_WORDS ? first : wordsIn(value);
  const keys =
    words.length <= MOST_WORDS
      ? words.filter((word, index) => word.length >= (index === 0 ? 12 : SHORT_SECRET))
      : [];
  return [...new Set([value, value.trim() || value, ...keys])];
}

/** What decoding does not lead back from: other letter cases and character sets, `+` for a space, and cuts. */
function formsOf(value: string): string[] {
  if (value.length < SHORT_SECRET || value.length > LONGEST_KEY) return value === "" ? [] : [value];
  const utf16 = Buffer.from(value, "utf16le");
  const most = Math.ceil((value.length * 2) / 3);
  const forms = [
    value,
    value.toLowerCase(),
    value.toUpperCase(),
    Buffer.from(value).toString("latin1"),
    ...(/[^\0-\xff]/.test(value) ? [utf16.toString("latin1"), utf16.swap16().toString("latin1")] : []),
    ...(LONG_KEY.test(value) ? [value.slice(0, most), value.slice(-most)] : []),
  ].flatMap((form) => [form, form.replaceAll(" ", "+")]);
  // The search undoes escapes that are the value's own, too.
  return forms
    .flatMap((form) => [form, unescaped(form), unescaped(unescaped(form))])
    .filter((form) => form.length >= SHORT_SECRET);
}

/** JSON may only resemble a file, with other text where its base64 should be. */
function isFile(value: JsonObject): value is { mime_type: string; base64: string } {
  if (!isBinary(value)) return false;
  risk(value.base64.length / 16);
  return Buffer.from(value.base64, "base64").toString("base64") === value.base64;
}

const bytesOf = (base64: string): string => Buffer.from(base64, "base64").toString("latin1");

function collect(value: Json | undefined, texts: string[], files: string[]): void {
  risk(typeof value === "string" ? 2 + value.length / 64 : 2);
  if (Array.isArray(value)) for (const item of value) collect(item, texts, files);
  else if (!isJsonObject(value)) texts.push(String(value));
  else {
    for (const name in value) {
      const item = (value as JsonObject)[name];
      texts.push(name);
      if (name === "base64" && isFile(value)) files.push(value.base64);
      else collect(item, texts, files);
    }
  }
}

/** Spans that overlap become one, so a secret that contains another goes whole. */
function replaced(text: string, spans: Span<string>[]): string {
  let [result, done] = ["", 0];
  for (const { start, end, found } of spans.sort(
    (one, other) => one.start - other.start || other.end - one.end,
  )) {
    if (start >= done) result += text.slice(done, start) + found;
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}
