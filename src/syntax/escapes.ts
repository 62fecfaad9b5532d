import { GrammarError } from "../core/errors.js";

/** Gets a value, and the author's text that stands before it. */
export type Escape = (value: string, before: string) => string;

/** Closed strings, names and comments, and then, captured, one that is still open where the text ends. */
const SQL_QUOTING = /'[^']*'|"[^"]*"|--[^\n]*\n|\/\*.*?\*\/|('|"|--|\/\*).*/gs;
const SHELL_QUOTING = /\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=^|\s)#[^\n]*\n|('|"|(?<=^|\s)#).*/gs;

const stillOpen = (before: string, quoting: RegExp): string =>
  [...before.matchAll(quoting)].at(-1)?.[1] ?? "";

const asSqlText: Escape = (value, before) => {
  const open = stillOpen(before, SQL_QUOTING);
  if (open === "'" || open === '"') return value.replaceAll(open, open + open);
  if (open !== "") return "";
  return /^\d+(?:\.\d+)?$/.test(value) ? value : `'${value.replaceAll("'", "''")}'`;
};

const asShellText: Escape = (value, before) => {
  const open = stillOpen(before, SHELL_QUOTING);
  return open === "#" ? "" : `${open}'${value.replaceAll("'", "'\\''")}'${open}`;
};

/** A value that starts an address is the address. Anywhere later it is one part of it. */
const asUrlText: Escape = (value, before) => {
  if (before === "") return value;
  if (!/^\.{1,2}$/.test(value) || before.includes("?")) return encodeURIComponent(value.toWellFormed());
  throw new GrammarError(
    "bad_arguments",
    'A value in a URL\'s path cannot be "." or "..".',
    "Give another value.",
  );
};

/** For the rows whose argument is itself code: how a value within it stays one value. */
export const ESCAPES_BY_KEY: ReadonlyMap<string, Escape> = new Map([
  ["D1_QUERY", asSqlText],
  ["LOCAL_EXEC", asShellText],
  ["HTTP_FETCH", asUrlText],
]);
