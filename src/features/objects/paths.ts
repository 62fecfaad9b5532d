import type { CallContext } from "../../kernel/context.js";
import type { Intent } from "../../kernel/path-family.js";
import type { Names } from "../../kernel/store/paging.js";
import type { Family, FamilyObject } from "./family.js";
import { badPath } from "./names.js";

export type OpenObject = FamilyObject & { path: string };

const PREFIX = /^([a-z]+):(.*)$/is;

/** Leads each path to its family. */
export class Paths {
  constructor(private readonly byPrefix: ReadonlyMap<string, Family>) {}

  async open(path: string, intent: Intent, context: CallContext): Promise<OpenObject> {
    const { family, name } = this.require(path);
    const object = await family.open(name, intent, context);
    return { ...object, path: `${family.prefix}:${object.name}` };
  }

  /** The first `limit` paths after `cursor`, which is a path too. */
  async list(start: string, cursor: string, limit: number, context: CallContext): Promise<Names> {
    const { family, name } = this.require(start);
    const prefix = `${family.prefix}:`;
    const isWithin = cursor.startsWith(prefix);
    const after = isWithin ? cursor.slice(prefix.length) : "";
    const isPast = !isWithin && cursor > prefix;
    const { total, names } = await family.list({ start: name, after, limit: isPast ? 0 : limit }, context);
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
        "Use db: for a stored object, or ask the owner to start the server with --workspace.",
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
