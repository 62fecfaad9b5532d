import type { CallContext } from "../../kernel/context.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Intent, PathFamily, SharedObject, Swap } from "../../kernel/path-family.js";
import type { NameRange, Names } from "../../kernel/store/queries.js";

interface FamilySwap extends Swap {
  /** Filled by `apply`, oldest first, with what an editor saved after the last comparison. */
  displaced?: string[];
}

interface FamilyObject extends SharedObject {
  /** Its swap records the version and takes the locks itself. */
  keepsVersions?: boolean;
  /** Undoes a write that a crash left half made. It is called with other writers locked out. */
  recover?(): void;
  prepare(before: string | undefined, after: string | undefined): Promise<FamilySwap>;
}

/**
 * @reference format Object paths
 * An object is text that is changed by compare-and-swap: a read gives `current_hash`, the content's hex SHA-256, and a
 * write must name it.
 *
 * - `db:notes/plan.md` is stored in the database.
 * - `file:src/main.ts` is under `--workspace`.
 * - A path with no prefix is a file if the server has a workspace, and otherwise stored.
 * - `row:KEY` is a row as RFC 8785 JSON. Writing needs `DIR_PUT`, and deleting `DIR_DELETE`. Only the owner reads its
 *   old versions.
 * - `block:ID` and `article:SLUG` are Markdown.
 *
 * A name with a colon needs its prefix. One with a space at either end, a backslash or a control character is refused,
 * unless an object has had that name.
 *
 * A token that reaches an `OBJECT_` row reaches **every** stored object and file with it. Refused are `..`, absolute
 * paths, `.git`, `.env*` (except templates such as `.env.example`), the data folder, links to those, and files that are
 * not UTF-8. Lists skip `node_modules` and linked folders unless the prefix names them.
 *
 * A write replaces the whole file, and keeps its mode, CRLF endings and byte-order mark. Other hard links keep the old
 * content, and a read-only file is refused. The name is absent for an instant, and after a crash the next call on that
 * path recovers the file. An editor's save during a write either makes it `STALE` or is kept in the history, or else
 * beside the file as `NAME.displaced-…`. History goes by name, so give one database one workspace.
 */

/** A family of paths, with what only files and rows need. */
export interface Family extends PathFamily {
  open(...args: Parameters<PathFamily["open"]>): Promise<FamilyObject>;
  /** The same as `list`, of the objects that were deleted and can be written again from their history. */
  listDeleted?: PathFamily["list"];
}

export type OpenObject = FamilyObject & { path: string };

const PREFIX = /^([a-z]+):(.*)$/is;

/** Resolves a path to the family that its prefix names. */
export class Paths {
  constructor(
    private readonly byPrefix: ReadonlyMap<string, Family>,
    private readonly insteadOfFlags?: string,
  ) {}

  async open(path: string, intent: Intent, context: CallContext): Promise<OpenObject> {
    const { family, name } = this.require(path);
    const object = await family.open(name, intent, context);
    return { ...object, path: `${family.prefix}:${object.name}` };
  }

  /** The first `limit` paths after `after`, which is a path too. */
  async list(
    { start, after: cursor, limit }: NameRange,
    which: "existing" | "deleted",
    context: CallContext,
  ): Promise<Names> {
    const { family, name } = this.require(start);
    const list = which === "deleted" ? family.listDeleted : family.list;
    if (!list)
      throw badPath(
        start,
        "is of a kind whose deleted objects are not listed",
        "Start it with db:, file: or row:.",
      );
    const prefix = `${family.prefix}:`;
    const isWithin = cursor.startsWith(prefix);
    const after = isWithin ? cursor.slice(prefix.length) : "";
    const isPast = !isWithin && cursor > prefix;
    const { total, names } = await list.call(
      family,
      { start: name, after, limit: isPast ? 0 : limit },
      context,
    );
    return { total, names: names.map((found) => prefix + found) };
  }

  /** The start of a path, with the prefix that a bare one stands for. */
  withPrefix(start: string): string {
    const { family, name } = this.require(start);
    return `${family.prefix}:${name}`;
  }

  reachesOutside(path: string): boolean {
    return this.byPrefix.get(this.split(path).prefix)?.reachesOutside === true;
  }

  private split(path: string): { prefix: string; name: string } {
    const [, prefix = this.byPrefix.has("file") ? "file" : "db", name = path] = PREFIX.exec(path) ?? [];
    const family = prefix.toLowerCase();
    // A key, an id or a slug has no spaces, so those around one can mean nothing else.
    return { prefix: family, name: ["file", "db"].includes(family) ? name : name.trim() };
  }

  private require(path: string): { family: Family; name: string } {
    const { prefix, name } = this.split(path);
    const family = this.byPrefix.get(prefix);
    if (family) return { family, name };
    if (prefix === "file") {
      throw badPath(
        path,
        "names a file, and this server has no workspace",
        this.insteadOfFlags
          ? `Use db: for a stored object, or a command for a file. ${this.insteadOfFlags}`
          : "Use db: for a stored object, or ask the owner to start the server with --workspace.",
      );
    }
    const known = [...this.byPrefix.keys()].map((other) => `${other}:`).join(", ");
    throw badPath(
      path,
      "has an unknown prefix",
      `Start it with one of ${known}. A name that holds a colon needs its prefix too.`,
    );
  }
}

export const badPath = (path: string, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", `The path ${quoted(path)} ${problem}.`, fix, { argument: "path" });

/** These are usually mistakes, such as the spaces in `a.txt | new | text`, or a path written for Windows. */
const UNUSUAL = /^\s|\s$|[\\\p{Cc}]/u;

/** An unusual name is taken only for an object that has, or had, exactly that name. */
export async function requireKnownIfUnusual(name: string, isKnown: () => Promise<boolean>): Promise<void> {
  if (!UNUSUAL.test(name) || (await isKnown())) return;
  throw badPath(
    name,
    "has a space at one end, a backslash or a control character, and nothing has exactly that name",
    "Write it with forward slashes and no space around it, or copy it from OBJECT_LIST.",
  );
}

/** A prefix of names, without `.` and empty segments. A final slash stays. */
export function normalizePrefix(start: string): string {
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

export function normalizeName(name: string): string {
  const normalized = normalizePrefix(name);
  if (/(?:^|\/)\.?$/.test(normalized))
    throw badPath(name, "names a folder", "Name one object, or see what is there with OBJECT_LIST.");
  return normalized;
}

/** Pages through names that are held in memory. */
export function pageOfAll(all: string[], { after, limit }: NameRange): Names {
  const remaining = all.filter((name) => name > after).sort();
  return { total: all.length, names: remaining.slice(0, limit) };
}
