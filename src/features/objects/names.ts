import { GrammarError, quoted } from "../../kernel/errors.js";
import type { NameRange, Names } from "../../kernel/store/paging.js";

export const badPath = (path: string, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", `The path ${quoted(path)} ${problem}.`, fix, { argument: "path" });

/** More often a slip than meant, as with the spaces in `a.txt | new | text`, or a path written for Windows. */
const UNUSUAL = /^\s|\s$|[\\\p{Cc}]/u;

/** An unusual name is taken only for an object that has, or had, exactly that name. */
export async function requireMeant(name: string, isKnown: () => Promise<boolean>): Promise<void> {
  if (!UNUSUAL.test(name) || (await isKnown())) return;
  throw badPath(
    name,
    "has a space at one end, a backslash or a control character, and nothing has exactly that name",
    "Write it with forward slashes and no space around it, or copy it from OBJECT_LIST.",
  );
}

/** The start of some names, without `.` and empty segments. A final slash stays. */
export function tidyStart(start: string): string {
  const segments = start.split("/");
  if (/^(?:\/|[a-z]:\/)/i.test(start) || start.split(/[/\\]/).includes("..")) {
    throw badPath(
      start,
      'is absolute, or has ".."',
      "Write it from the top of the workspace, with forward slashes, such as src/main.ts.",
    );
  }
  const last = segments.pop() ?? "";
  return [...segments.filter((segment) => segment !== "" && segment !== "."), last].join("/");
}

export function tidyName(name: string): string {
  const tidy = tidyStart(name);
  if (/(?:^|\/)\.?$/.test(tidy))
    throw badPath(name, "names a folder", "Name one object, or see what is there with OBJECT_LIST.");
  return tidy;
}

/** For names that are not read from the database. */
export function pageOfAll(all: string[], { after, limit }: NameRange): Names {
  const remaining = all.filter((name) => name > after).sort();
  return { total: all.length, names: remaining.slice(0, limit) };
}
