import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { canonicalJson, hashJson } from "../../../kernel/hash.js";
import { type Json, type JsonObject, objectOr, parseStored, stringifyJson } from "../../../kernel/json.js";
import { EFFECTS, type Effect, type Tier } from "../../../kernel/row.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { strongest } from "../../../kernel/rows/flows.js";
import type { Noted } from "../../../kernel/rows/import.js";
import type { UpstreamRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import { ASKS_USER, OFFER_TARGETS } from "../../../kernel/syntax/mcp-offers.js";
import type { UpstreamTarget } from "../../../runners/mcp/upstream.js";
import { now } from "../../../util/time.js";
import { digestOf, distinctKeys, prefixOf } from "../naming.js";
import { wordsOf } from "../text.js";

export type Tool = JsonObject & { name: string };

/**
 * A tool's place in the directory. `tool` is what its row was made from, and `held` what the upstream offers now,
 * while that waits for approval. In both, null means no tool.
 */
export type Entry = { name: string; key: string; tool: Tool | null; held?: Tool | null };

type RemovedTool = { name: string; effect: Effect };

/** An imported server: how to reach it, how its rows are made, and the tools that it last listed. */
export type Upstream = {
  name: string;
  server: Json;
  auth: string | null;
  machine?: string;
  /** How its sandbox was narrowed before it was taken out, to put back. */
  narrowed?: JsonObject;
  pin: boolean;
  tier?: Tier;
  ontology?: string;
  timeout_ms?: number;
  include_tools?: string[] | null;
  exclude_tools?: string[];
  entries: Entry[];
  /** Its entries take in resources, prompts and instructions. */
  has_offers?: true;
  /** The effects of removed tools, so that a tool cannot get a weaker one by disappearing and coming back. */
  removed?: RemovedTool[];
};

export type StoredUpstream = { upstream: Upstream; hash: string; synced_at: string };

export const targetOf = ({ name, server, auth, machine }: Upstream): UpstreamTarget => ({
  provider: name,
  server,
  auth,
  machine,
});

/** A `server` with any `"sandbox": false` taken back. One that is confined already stays as it is. */
export function confinedAgain(server: Json, narrowed: Json | undefined): Json {
  const { sandbox, ...others } = objectOr(server);
  return sandbox === false ? { ...others, ...(narrowed !== undefined && { sandbox: narrowed }) } : server;
}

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

/** Call this after `DirectoryWriter.begin`, whose lock keeps other writers out between the check and the write. */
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

/** A tool before and after a change. */
export type Difference = {
  key: string;
  tool: string;
  change: "added" | "changed" | "removed";
  before: Tool | null;
  after: Tool | null;
};

export const isSame = (first: Tool | null, second: Tool | null): boolean =>
  canonicalJson(first) === canonicalJson(second);

/** The tool as its upstream last listed it. */
export const latestOf = ({ tool, held }: Entry): Tool | null => (held === undefined ? tool : held);

export function differenceOf({ key, name }: Entry, before: Tool | null, after: Tool | null): Difference {
  return { key, tool: name, change: !before ? "added" : after ? "changed" : "removed", before, after };
}

/** The changes that wait for approval. The owner approves by their hash, so only what was read is applied. */
export type Held = { held: Difference[]; held_hash: string | null };

export function heldIn({ entries }: Upstream): Held {
  const held = entries.flatMap((entry) =>
    entry.held === undefined ? [] : differenceOf(entry, entry.tool, entry.held),
  );
  return { held, held_hash: held.length > 0 ? hashJson(held).slice(0, 32) : null };
}

/** The listed tools that are wanted, by name, each with only the fields that tell a model what it does. */
export function wantedTools(
  { include_tools, exclude_tools }: Upstream,
  listed: JsonObject[],
): { tools: Map<string, Tool>; skipped: Noted[] } {
  const tools = new Map<string, Tool>();
  const skipped: Noted[] = [];
  for (const [index, listing] of listed.entries()) {
    const { name, title, description, inputSchema, outputSchema, annotations, _meta } = listing;
    const asking = objectOr(_meta)[ASKS_USER] === true && { _meta: { [ASKS_USER]: true } };
    if (typeof name !== "string" || name === "")
      skipped.push({ key: `tool ${index + 1}`, reason: "It has no name." });
    else if (tools.has(name)) skipped.push({ key: name, reason: "It is listed twice. The first was taken." });
    else if ((include_tools?.includes(name) ?? true) && !exclude_tools?.includes(name))
      tools.set(name, { name, title, description, inputSchema, outputSchema, annotations, ...asking });
  }
  for (const name of include_tools ?? []) {
    if (!OFFER_TARGETS.includes(name) && !listed.some((tool) => tool.name === name))
      skipped.push({ key: name, reason: "The server lists no such tool." });
  }
  return { tools, skipped };
}

/** The upstream's entries, and an empty one for each new tool. A tool keeps its key for as long as it has a row. */
export async function entriesFor(
  directory: Directory,
  upstream: Upstream,
  names: string[],
): Promise<Entry[]> {
  const { name: provider } = upstream;
  const rows = new Map((await directory.catalog.all()).map((row) => [row.key, row]));
  const entries = upstream.entries.filter((entry) => entry.tool || entry.held || rows.has(entry.key));
  const [known, given] = [new Set(entries.map(({ name }) => name)), new Set(entries.map(({ key }) => key))];
  const belongsToOther = (key: string): boolean =>
    rows.has(key) && (rows.get(key)?.provider !== provider || rows.get(key)?.type !== "mcp");
  const keys = distinctKeys(
    prefixOf(provider) || `MCP_${digestOf(provider)}`,
    names.filter((name) => !known.has(name)),
    {
      wordsOf: (name) => (wordsOf(name).length > 0 ? wordsOf(name) : ["tool", digestOf(name)]),
      identityOf: (name) => `${provider} ${name}`,
      isTaken: (key) => given.has(key) || belongsToOther(key),
    },
  );
  return [...entries, ...[...keys].map(([name, key]) => ({ name, key, tool: null }))];
}

/** A hint that is left out has the specification's default: not read-only, and destructive. */
function effectOf({ annotations }: Tool): Effect {
  const { readOnlyHint, destructiveHint } = objectOr(annotations);
  if (readOnlyHint === true) return "read";
  return destructiveHint === false ? "write" : "destructive";
}

/** A stronger effect applies at once, even while the rest of its change waits for approval. */
export const effectOfEntry = ({ tool, held }: Entry): Effect =>
  strongest([tool, held].flatMap((each) => (each ? effectOf(each) : [])));

/** Names that differ only in case or punctuation come to the same key. */
const folded = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** Whether the offered tool claims a weaker effect than its row has, or had before it was removed. */
export function weakens({ entries, removed = [] }: Upstream, { name, tool }: Entry, offered: Tool): boolean {
  const effectsOfSameName = (): Effect[] =>
    [...removed, ...effectsIn(entries)].flatMap((other) =>
      folded(other.name) === folded(name) ? other.effect : [],
    );
  const before = tool ? effectOf(tool) : strongest(effectsOfSameName());
  return EFFECTS.indexOf(effectOf(offered)) < EFFECTS.indexOf(before);
}

/** The upstream's `removed` list, once its entries are replaced by `next`. */
export function removedTools({ entries, removed = [] }: Upstream, next: Entry[]): RemovedTool[] {
  const present = new Set(effectsIn(next).map(({ name }) => name));
  return [...removed, ...effectsIn(entries)].filter(
    ({ name, effect }) => effect !== "read" && !present.has(name),
  );
}

const effectsIn = (entries: Entry[]): RemovedTool[] =>
  entries.flatMap(({ name, tool }) => (tool ? { name, effect: effectOf(tool) } : []));
