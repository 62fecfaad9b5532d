import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { hashJson } from "../../../kernel/hash.js";
import { type Json, type JsonObject, parseStored, stringifyJson } from "../../../kernel/json.js";
import type { Effect, Tier } from "../../../kernel/row.js";
import type { UpstreamRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import type { UpstreamTarget } from "../../../runners/mcp/types.js";
import { now } from "../../../util/time.js";

export type Tool = JsonObject & { name: string };

/**
 * A tool's place in the directory. `tool` is what its row was made from, and `held` what the upstream offers now,
 * while that waits for approval. In both, null means no tool.
 */
export type Entry = { name: string; key: string; tool: Tool | null; held?: Tool | null };

export type RemovedTool = { name: string; effect: Effect };

/** An imported server: how to reach it, how its rows are made, and the tools that it last listed. */
export type Upstream = {
  name: string;
  server: Json;
  auth: string | null;
  pin: boolean;
  tier?: Tier;
  ontology?: string;
  timeout_ms?: number;
  include_tools?: string[];
  exclude_tools?: string[];
  entries: Entry[];
  /** Kept so that a tool cannot shed its effect by going away and coming back. */
  removed?: RemovedTool[];
};

export type StoredUpstream = { upstream: Upstream; hash: string; synced_at: string };

export const targetOf = ({ name, server, auth }: Upstream): UpstreamTarget => ({
  provider: name,
  server,
  auth,
});

export const sourceOf = (name: string): string => `mcp:${name}`;

const storedOf = ({ state, hash, synced_at }: UpstreamRecord): StoredUpstream => ({
  upstream: parseStored<Upstream>(state),
  hash,
  synced_at,
});

export async function allUpstreams(db: Database): Promise<StoredUpstream[]> {
  return (await db.selectFrom("upstreams").selectAll().orderBy("name").execute()).map(storedOf);
}

export async function findUpstream(db: Database, name: string): Promise<StoredUpstream | undefined> {
  const record = await db.selectFrom("upstreams").selectAll().where("name", "=", name).executeTakeFirst();
  return record && storedOf(record);
}

export async function requireUpstream(db: Database, name: string): Promise<StoredUpstream> {
  const found = await findUpstream(db, name);
  if (found) return found;
  throw new GrammarError(
    "not_found",
    `No imported server has the name ${quoted(name)}.`,
    "See the names with `grammar status`, or add it with `grammar import mcp`.",
  );
}

/** Call it after the directory's writer has begun, which keeps other writers waiting. */
export async function saveUpstream(
  db: Database,
  upstream: Upstream,
  earlier?: StoredUpstream,
): Promise<void> {
  const { name } = upstream;
  if ((await findUpstream(db, name))?.hash !== earlier?.hash) throw new Overtaken();
  const columns = { state: stringifyJson(upstream), hash: hashJson(upstream), synced_at: now() };
  await db
    .insertInto("upstreams")
    .values({ name, ...columns })
    .onConflict((conflict) => conflict.column("name").doUpdateSet(columns))
    .execute();
}
