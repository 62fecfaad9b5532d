import { GrammarError } from "../../../kernel/errors.js";

/** A vault name travels inside a word between two noncharacters, so words can be cut and decoded as plain text. */
export const mark = (name: string): string => `\uFDD0${name}\uFDD1`;
export const MARK = /\uFDD0(\w+)\uFDD1/g;

export const hasMark = (text: string): boolean => /[\uFDD0\uFDD1]/.test(text);
export const markedName = (text: string): string | undefined => /^\uFDD0(\w+)\uFDD1$/.exec(text)?.[1];

/** Changes the text between the marks. */
export const mapLiterals = (text: string, change: (literal: string) => string): string =>
  text
    .split(MARK)
    .map((piece, index) => (index % 2 === 1 ? mark(piece) : change(piece)))
    .join("");

/** The text as a row's template writes it. */
export const asTemplate = (text: string): string =>
  text.replaceAll("$", "$$$$").replace(MARK, (_, name) => `\${${name}}`);

export const percentEncoded = (text: string): string =>
  mapLiterals(text, (literal) => encodeURIComponent(literal.toWellFormed()));

/** Undefined when the bytes are not UTF-8. */
export function percentDecoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text.replace(/%(?![0-9a-f]{2})/gi, "%25"));
  } catch {
    return undefined;
  }
}

/** Its message never repeats a value from the command, since any of them may be a secret. */
export const refusal = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix);
