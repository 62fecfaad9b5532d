import { VAULT_NAME_PATTERN } from "../../../kernel/row.js";
import { badCommand, hasMark, mark } from "./credentials.js";

interface Words {
  words: string[];
  notes: string[];
}

/** Each is tried where the last token ended, in this order. */
const TOKEN = new RegExp(
  [
    /(?<continuation>\\[ \t]*\n|(?<=\s)[\^`][ \t]*\n)(?:> )?/,
    /(?<space>[^\S\n]+|\n(?=[ \t]*-)|(?<=\s)\\(?= +-)|(?<=\s)#[^\n]*)/,
    /(?<cmd>(?<=\s)\^")/,
    /\\(?<escaped>.)/,
    /\$'(?<ansi>(?:[^'\\]|\\.)*)'/,
    /'(?<single>[^']*)'/,
    /[‘’](?<curlySingle>.*?)[‘’'](?![\p{L}\p{N}])/u,
    /"(?<double>(?:[^"\\]|\\.)*)"/,
    /[“”„](?<curlyDouble>(?:[^“”"\\]|\\.)*)[“”"]/,
    /(?<unclosed>\$?['"‘’“”„])/,
    /(?<expansion>\$env:\w+|\$\{[^}]*\}?|\$\w+|\$\(|`)/,
    /(?<end>\n|[|;>]|(?<=\s)\d>|&(?![\w%]))/,
    /(?<plain><[\w -]{1,64}>|[^<])/,
    /(?<input><)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "suy",
);

/** Splits a command into words as a shell would, but runs and reads nothing: a variable becomes a marked name. */
export function splitCommand(pasted: string): Words {
  const text = withoutSurroundings(pasted);
  const words: string[] = [];
  const notes: string[] = [];
  let word: string | undefined;
  const endWord = (): void => {
    if (word !== undefined) words.push(word);
    word = undefined;
  };
  for (const { groups = {}, index } of text.matchAll(new RegExp(TOKEN, "gsuy"))) {
    if (groups.cmd) return { words: wordsOfCmd(text), notes };
    if (groups.end) {
      notes.push(
        `All from the first ${groups.end === "\n" ? "line break" : groups.end} on was left out, and not run.`,
      );
      if (/^[ \t]*-/m.test(text.slice(index)) && groups.end === "\n")
        throw badCommand("Options follow a line that does not go on.", "End each line but the last with \\.");
      break;
    }
    if (groups.space) endWord();
    else if (!groups.continuation) word = (word ?? "") + textOfToken(groups);
  }
  endWord();
  return { words, notes };
}

/** Takes off what is copied along with a command: a code fence, comments above it and a prompt. */
function withoutSurroundings(pasted: string): string {
  if (hasMark(pasted) || pasted.includes("\0"))
    throw badCommand("The command is not text.", "Paste it again, or save it as UTF-8.");
  const lines = pasted.replaceAll("\r\n", "\n").trim().split("\n");
  if (lines.at(-1)?.trim() === "```") lines.pop();
  const start = lines.findIndex((line) => !/^(?:#(?! curl )|```|$)/.test(line.trim()));
  return lines
    .slice(Math.max(start, 0))
    .join("\n")
    .trim()
    .replace(/^(?:[$%>#❯]|(?:PS )?[A-Z]:\\[^>\n]*>)\s*(?=curl)/, "")
    .replace(/\s\\$|;$/, "");
}

function textOfToken(token: Record<string, string | undefined>): string {
  const { escaped, ansi, single, curlySingle, double, curlyDouble, expansion, plain } = token;
  if (token.unclosed) throw unclosedQuote();
  if (token.input)
    throw badCommand(
      "The command reads input with <, and nothing is read here.",
      "Put the text itself after -d.",
    );
  if (ansi !== undefined) return unescapeAnsi(ansi);
  if (expansion) return variableOf(expansion);
  // An editor that curled the outer quotes curled those of the JSON inside too.
  const straight = (text: string | undefined): string | undefined => text?.replace(/[“”]/g, '"');
  return (
    (double ?? straight(curlyDouble))?.replace(
      /\\([$`"\\])|\\\n|(\$env:\w+|\$\{[^}]*\}?|\$\w+|\$\(|`)/g,
      (_, literal = "", found?: string) => (found ? variableOf(found) : literal),
    ) ??
    straight(curlySingle) ??
    single ??
    escaped ??
    plain ??
    ""
  );
}

function variableOf(expansion: string): string {
  if (expansion === "$(" || expansion === "`") {
    throw badCommand(
      "The command holds a command substitution, which is never run here.",
      "Put its output in its place, or a $NAME to keep it in the vault.",
    );
  }
  const name = expansion.replace(/^\$(?:env:)?(?:\{(.*)\}$)?/s, "$1").toUpperCase();
  if (VAULT_NAME_PATTERN.test(name)) return mark(name);
  throw badCommand(
    "The command holds a $ expansion that is not a plain variable.",
    "Write $NAME for a vault name, or \\$ for a dollar sign.",
  );
}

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

/** Decodes the escapes inside `$'…'`. */
function unescapeAnsi(text: string): string {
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
      throw badCommand(
        "The command holds bytes that are not UTF-8.",
        "Write --data-binary @file in their place.",
      );
    }
  });
}

/** A browser's command for Windows: cmd takes away the carets, and then the program reads the quotes. */
function wordsOfCmd(text: string): string[] {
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

const unclosedQuote = (): Error =>
  badCommand("A quote in the command is never closed.", "Check that all of it was pasted.");
