import { GrammarError } from "../core/errors.js";
import { shellQuoted } from "./curl.js";

/** Joins an author's texts with the values that go between them. There is one more text than values. */
export type Composer = (texts: string[], values: string[]) => string;

/** Strings, quoted names and comments. */
const SQL_QUOTING = /'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*\n|\/\*.*?\*\/|(?:['"`]|--|\/\*).*/gs;
const SHELL_QUOTING = /\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=^|\s)#[^\n]*\n|['"].*/gs;

/** PostgreSQL's strings with backslashes or dollar quotes, SQLite's bracketed names, and nested comments.
 * An ordinary string is matched first, only to be passed over. */
const SQL_UNESCAPABLE =
  /'[^']*'|\b[Ee]'(?:[^'\\]|\\.|'')*'?|(?<![\w$])\$(\w*)\$.*?(?:\$\1\$|$)|\[[^\]]*\]?|\/\*(?:(?!\*\/).)*\/\*.*/gs;
const SHELL_WORD = String.raw`(?:\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[^\s;|&'"\\])+`;
const SHELL = "(?:a|ba|c|da|fi|k|mk|pw|tc|z)?sh";
/** For commands whose names are also everyday words. */
const COMMAND_START = String.raw`(?<=(?:^|[\n;&|({!\x60]|\b(?:if|then|else|while|until|do|sudo|exec|command|builtin|timeout \w+))[ \t]*)`;
/** What the shell, or an interpreter that it starts, reads as code after the variables have been filled in. */
const SHELL_READ_AGAIN = new RegExp(
  [
    String.raw`(?<![^\n;])[^\n;'][^\n;]*\|[ \t]*(?:sudo[ \t]+)?(?:[\w/]*/)?${SHELL}(?:[ \t]+-[a-bd-z]+)*[ \t]*(?=$|[\n;|&)])`,
    String.raw`\b(?:eval|ssh|${COMMAND_START}(?:let|watch|trap))(?:[ \t]+${SHELL_WORD})+`,
    String.raw`\b(?:${SHELL}|su|python[\d.]*|node|perl|ruby|php|osascript|psql)["']?(?:[ \t]+[\w./-]+)*?[ \t]+(?:-\w*[cepr]|--eval|--command)(?:[ \t]+--(?=\s))?[ \t=]+${SHELL_WORD}`,
    String.raw`\b[gm]?awk(?:[ \t]+-F[ \t]*${SHELL_WORD})?[ \t]+(?!-)${SHELL_WORD}`,
    String.raw`\(\(.*?\)\)`,
  ].join("|"),
  "gs",
);

/** No escaping makes a value safe in these places, so it must be one that needs none. */
function requirePlainWithin(places: RegExp, plain: RegExp, texts: string[], values: string[]): void {
  joinWithin(places, texts, (index, open) => {
    if (open === "" || open === "'" || plain.test(values[index] ?? "")) return "";
    throw new GrammarError(
      "bad_arguments",
      "A value with special characters stands where it would be read as code.",
      "Give a plain value, or have the flow put it in an ordinary string or pass it as an argument of its own.",
    );
  });
}

/** `write` gets each value's index, and the first character of the quoting that it stands in. */
function joinWithin(
  quoting: RegExp,
  texts: string[],
  write: (index: number, open: string) => string,
): string {
  const skeleton = texts.join("x");
  const regions = [...skeleton.matchAll(quoting)];
  let [at, region] = [-1, 0];
  const parts = texts.map((text, index) => {
    at += text.length + 1;
    while (regions[region] && (regions[region]?.index ?? 0) + (regions[region]?.[0].length ?? 0) <= at)
      region++;
    const within = regions[region];
    return index === texts.length - 1
      ? text
      : text + write(index, within && within.index < at ? within[0].charAt(0) : "");
  });
  return parts.join("");
}

export const asPlainText: Composer = (texts, values) =>
  texts.map((text, index) => text + (values[index] ?? "")).join("");

const asSql: Composer = (texts, values) => {
  requirePlainWithin(SQL_UNESCAPABLE, /^[^\\$\]*]*$/, texts, values);
  return joinWithin(SQL_QUOTING, texts, (index, open) => {
    const value = values[index] ?? "";
    if (/['"`]/.test(open)) return value.replaceAll(open, open + open);
    if (open !== "") return "";
    return /^\d+(?:\.\d+)?$/.test(value) ? value : `'${value.replaceAll("'", "''")}'`;
  });
};

/** Values are assigned first and only named in the command, so however it is quoted, none is read as code. */
const asShell: Composer = (texts, values) => {
  requirePlainWithin(SHELL_READ_AGAIN, /^[\w@%+=:,./-]*$/, texts, values);
  return (
    values.map((value, index) => `VALUE_${index}=${shellQuoted(value)}\n`).join("") +
    joinWithin(SHELL_QUOTING, texts, (index, open) => {
      // This form is one word inside double quotes and outside them.
      const word = `\${VALUE_${index}+"$VALUE_${index}"}`;
      return open === "'" ? `'${word}'` : word;
    })
  );
};

/** A value that starts an address is the address. Anywhere later it is one part of it. */
const asUrl: Composer = (texts, values) => {
  const encoded = values.map((value, index) =>
    index === 0 && texts[0] === "" ? value : encodeURIComponent(value.toWellFormed()),
  );
  const address = asPlainText(texts, encoded);
  if (!/^[^?#]*\/\.{1,2}(?:[/?#]|$)/.test(address)) return address;
  throw new GrammarError("bad_arguments", 'A URL\'s path cannot hold "." or "..".', "Give another value.");
};

/** For the rows whose argument is itself code: how a value within it stays one value. */
export const COMPOSERS_BY_KEY: ReadonlyMap<string, Composer> = new Map([
  ["D1_QUERY", asSql],
  ["LOCAL_EXEC", asShell],
  ["HTTP_FETCH", asUrl],
]);
