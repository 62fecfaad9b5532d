import { refusal } from "./marks.js";

const LETTERS: Record<string, string> = {
  a: "\x07",
  b: "\b",
  e: "\x1b",
  E: "\x1b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
};
const ESCAPE = /((?:\\x[\da-fA-F]{1,2}|\\[0-7]{1,3})+)|\\(u[\da-fA-F]{1,4}|U[\da-fA-F]{1,8})|\\(.)/gs;

/** The inside of `$'…'`. */
export function unescapeAnsi(text: string): string {
  return text.replace(ESCAPE, (whole, bytes?: string, point?: string, letter = "") => {
    if (point) return String.fromCodePoint(Math.min(Number.parseInt(point.slice(1), 16), 0x10ffff));
    if (!bytes) return LETTERS[letter] ?? (/['"\\?]/.test(letter) ? letter : whole);
    const values = bytes
      .split("\\")
      .slice(1)
      .map((digits) => Number(digits.startsWith("x") ? `0${digits}` : `0o${digits}`));
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(Uint8Array.from(values));
    } catch {
      throw refusal(
        "The command holds bytes that are not UTF-8.",
        "Write --data-binary @file in their place.",
      );
    }
  });
}

/** A browser's command for Windows: cmd takes away the carets, and then the program reads the quotes. */
export function wordsOfCmd(text: string): string[] {
  const line = text.replace(/\^\n(\n?)|\^(.)/gs, "$1$2");
  const words: string[] = [];
  let word: string | undefined;
  let isQuoted = false;
  for (const [token, slashes = "", quote] of `${line} `.matchAll(/(\\+|(?="))(")?|./gs)) {
    if (quote) {
      word = (word ?? "") + "\\".repeat(slashes.length >> 1) + '"'.repeat(slashes.length % 2);
      if (slashes.length % 2 === 0) isQuoted = !isQuoted;
    } else if (isQuoted || !/\s/.test(token)) word = (word ?? "") + token;
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  if (isQuoted) throw unclosedQuote();
  return words;
}

export const unclosedQuote = (): Error =>
  refusal("A quote in the command is never closed.", "Check that all of it was pasted.");
