import type { Tag } from "../tags.js";

/** A character by its number, as JSON, HTML and URLs write it. */
const NUMBERED = /\\u([\da-f]{4})|&(?:amp;)*#x([\da-f]{1,5});|%([0-7][\da-f])|&(?:amp;)*#(\d{1,6});/gi;
/** Escapes of white space and punctuation, whose letters are not part of the text. */
const NAMED = /\\[nrt]|&(?:amp;)*[a-z]{2,8};/gi;
const ELLIPSIS = /…|\.{3}/;

/** What is left of a text however it is spaced, quoted, escaped or cased: its letters, digits and slashes. */
export function normalized(text: string): string {
  return text
    .replace(NUMBERED, (_, json, html, url, decimal) =>
      String.fromCodePoint(decimal ? Number(decimal) : Number.parseInt(json ?? html ?? url, 16)),
    )
    .replace(NAMED, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}/]+/gu, "");
}

/** Whether a `normalized` text holds this tag, or one that it shortens with an ellipsis. */
export function holdsTag(text: string, { key, body }: Pick<Tag, "key" | "body">): boolean {
  let position = 0;
  return `[${key}]${body}[/${key}]`.split(ELLIPSIS).every((part) => {
    const piece = normalized(part);
    const found = text.indexOf(piece, position);
    position = found + piece.length;
    return found !== -1;
  });
}
