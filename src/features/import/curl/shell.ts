import { VAULT_NAME_PATTERN } from "../../../kernel/row.js";
import { unclosedQuote, unescapeAnsi, wordsOfCmd } from "./escapes.js";
import { hasMark, mark, refusal } from "./marks.js";

export interface Words {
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
  const text = withoutFrame(pasted);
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
        throw refusal("Options follow a line that does not go on.", "End each line but the last with \\.");
      break;
    }
    if (groups.space) endWord();
    else if (!groups.continuation) word = (word ?? "") + textOfToken(groups);
  }
  endWord();
  return { words, notes };
}

/** Takes off what is copied along with a command: a code fence, comments above it and a prompt. */
function withoutFrame(pasted: string): string {
  if (hasMark(pasted) || pasted.includes("\0"))
    throw refusal("The command is not text.", "Paste it again, or save it as UTF-8.");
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
    throw refusal(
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
    throw refusal(
      "The command holds a command substitution, which is never run here.",
      "Put its output in its place, or a $NAME to keep it in the vault.",
    );
  }
  const name = expansion.replace(/^\$(?:env:)?(?:\{(.*)\}$)?/s, "$1").toUpperCase();
  if (VAULT_NAME_PATTERN.test(name)) return mark(name);
  throw refusal(
    "The command holds a $ expansion that is not a plain variable.",
    "Write $NAME for a vault name, or \\$ for a dollar sign.",
  );
}
