import { GrammarError } from "../../kernel/errors.js";

const SKIPPED_OR_WORD = /[\s(]+|--[^\n]*|\/\*.*?\*\/|(\w+)/gsy;
const READING_KEYWORD = /^(?:select|with|values)$/i;

export function badSql(message: string): GrammarError {
  return new GrammarError(
    "bad_arguments",
    message,
    "Send one read-only SELECT, such as: SELECT key, type FROM directory LIMIT 5",
    { argument: "sql" },
  );
}

export const notReadOnly = (): GrammarError => badSql("Only one read-only SELECT can be run.");

export const noParameters = (): GrammarError =>
  badSql("A query cannot have parameters, so write their values into it.");

/** Refuses by the first keyword. What hides behind WITH or a semicolon is for the database to find. */
export function refuseAllButSelect(sql: string): void {
  // Both databases would stop reading at it, and run only what comes before.
  if (sql.includes("\0")) throw badSql("SQL cannot hold a NUL character.");
  if (!READING_KEYWORD.test(firstWord(sql))) throw notReadOnly();
}

function firstWord(sql: string): string {
  for (const [, word] of sql.matchAll(SKIPPED_OR_WORD)) if (word) return word;
  return "";
}
