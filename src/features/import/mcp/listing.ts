import { z } from "zod";
import { numberCursor } from "../../../kernel/fields.js";
import { parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import type { UpstreamHealth, UpstreamTarget } from "../../../runners/mcp/upstream.js";
import { upstreamId } from "../../../runners/mcp/upstream.js";
import { pacer } from "../../../util/pace.js";
import type { SyncParts } from "./follower.js";
import { findUpstream, type Held, heldIn, targetOf } from "./upstream.js";

export type ServerView = Omit<UpstreamTarget, "provider"> & UpstreamHealth & { name: string; rows: number };
export type UpstreamView = ServerView &
  Held & { held_count: number; pin: boolean; synced_at: string; sync_error: string | null };
/** `hand_written` has the servers that only rows written by hand name. */
export type UpstreamsView = {
  upstreams: UpstreamView[];
  hand_written: ServerView[];
  total: number;
  next: string | null;
};

export const LISTING_ARGS = {
  limit: z
    .int()
    .min(1)
    .max(1000)
    .optional()
    .describe("how many on a page, with those in trouble first; by default, all"),
  cursor: numberCursor,
  name: z.string().optional().describe("only servers of this name"),
  holding: z.boolean().default(false).describe("only servers with held changes"),
  brief: z.boolean().default(false).describe("leave held empty, and give only held_count"),
};

type Wanted = z.output<z.ZodObject<typeof LISTING_ARGS>>;

/** What a list needs of an imported server. Its stored state also holds every tool's schema. */
type Outline = Held & { hash: string; target: UpstreamTarget; pin: boolean; keys: string[] };

const troubleOf = (view: ServerView | UpstreamView): number =>
  view.state === "failing" ? 2 : Number(Boolean(view.last_error ?? ("pin" in view && view.sync_error)));

/** Health is known only to this process, so the order is made here. A state is read again only when it changes. */
export function upstreamLister({
  directory,
  upstreams,
  follower,
}: SyncParts): (wanted: Wanted) => Promise<UpstreamsView> {
  const { db } = directory.store;
  let outlines = new Map<string, Outline>();

  async function everyServer(): Promise<(ServerView | UpstreamView)[]> {
    const stored = await db
      .selectFrom("upstreams")
      .select(["name", "hash", "synced_at"])
      .orderBy("name")
      .execute();
    const rows = await directory.catalog.all();
    const mcpKeys = new Set(rows.filter(({ type }) => type === "mcp").map(({ key }) => key));
    const [current, pace] = [new Map<string, Outline>(), pacer()];
    const handWritten = new Map<string, ServerView>();
    const imported: UpstreamView[] = [];
    for (const { name, hash, synced_at } of stored) {
      const kept = outlines.get(name);
      const outline = kept?.hash === hash ? kept : await readOutline(db, name);
      if (!outline) continue;
      current.set(name, outline);
      const { target, pin, keys, held, held_hash } = outline;
      imported.push({
        ...viewOf(target, keys.filter((key) => mcpKeys.has(key)).length),
        pin,
        held,
        held_hash,
        held_count: held.length,
        synced_at,
        sync_error: follower.failures.get(name) ?? null,
      });
      await pace();
    }
    outlines = current;
    const known = new Set([...current.values()].map(({ target }) => upstreamId(target)));
    for (const { rows, ...target } of await targetsOfRows(db)) {
      const identity = upstreamId(target);
      if (known.has(identity)) continue;
      const view = handWritten.get(identity) ?? viewOf(target, 0);
      handWritten.set(identity, { ...view, rows: view.rows + rows });
    }
    return [...imported, ...handWritten.values()];
  }

  function viewOf(target: UpstreamTarget, rows: number): ServerView {
    const { provider: name, server, auth } = target;
    return { name, server, auth, rows, ...upstreams.health(target) };
  }

  return async ({ limit, cursor = "0", name, holding, brief }) => {
    const matching = (await everyServer()).filter(
      (view) => (!name || view.name === name) && (!holding || ("pin" in view && view.held_count > 0)),
    );
    if (limit) matching.sort((first, second) => troubleOf(second) - troubleOf(first));
    const end = Number(cursor) + (limit ?? matching.length);
    const page = matching.slice(Number(cursor), end);
    return {
      upstreams: page.flatMap((view) => ("pin" in view ? { ...view, held: brief ? [] : view.held } : [])),
      hand_written: page.filter((view) => !("pin" in view)),
      total: matching.length,
      next: end < matching.length ? String(end) : null,
    };
  };
}

async function readOutline(db: Database, name: string): Promise<Outline | undefined> {
  const found = await findUpstream(db, name);
  if (!found) return undefined;
  const { upstream, hash } = found;
  const keys = upstream.entries.map(({ key }) => key);
  return { hash, target: targetOf(upstream), pin: upstream.pin, keys, ...heldIn(upstream) };
}

async function targetsOfRows(db: Database): Promise<(UpstreamTarget & { rows: number })[]> {
  const groups = await db
    .selectFrom("directory")
    .select(["provider", "server", "auth", db.fn.countAll<number>().as("rows")])
    .where("type", "=", "mcp")
    .groupBy(["provider", "server", "auth"])
    .orderBy(({ fn }) => fn.min("key"))
    .execute();
  return groups.map((group) => ({ ...group, server: parseStored(group.server ?? "null") }));
}
