import { z } from "zod";
import { numberCursor } from "../../../kernel/arguments.js";
import type { Executor, SandboxStatus } from "../../../kernel/host/executor.js";
import { parseStored } from "../../../kernel/json.js";
import type { Machines } from "../../../kernel/machines/machines.js";
import { untilDirectoryChanges } from "../../../kernel/rows/change-feed.js";
import type { Database } from "../../../kernel/store/store.js";
import { confinementOf } from "../../../kernel/syntax/mcp-server.js";
import type { UpstreamHealth, UpstreamTarget } from "../../../runners/mcp/upstream.js";
import { upstreamId } from "../../../runners/mcp/upstream.js";
import { pacer } from "../../../util/time.js";
import type { SyncServices } from "./background-sync.js";
import { findUpstream, type Held, heldIn, targetOf } from "./upstream.js";

export type ServerView = Omit<UpstreamTarget, "provider"> &
  UpstreamHealth & { name: string; rows: number; sandbox: ReturnType<typeof confinementOf> | "refused" };
type UpstreamView = ServerView &
  Held & {
    /** Of all that is stored of it. A change can name this, to be refused if that has moved. */
    hash: string;
    held_count: number;
    pin: boolean;
    synced_at: string;
    sync_error: string | null;
    sync_error_at: string | null;
  };
/** `hand_written` has the servers that only rows written by hand name. */
type UpstreamsView = {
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

type ListArgs = z.output<z.ZodObject<typeof LISTING_ARGS>>;

/** The part of an imported server that a list shows. It is cached, since the stored state holds every tool's schema. */
type Summary = Held & { hash: string; target: UpstreamTarget; pin: boolean; keys: string[] };

const severityOf = (view: ServerView | UpstreamView): number =>
  view.state === "failing" ? 2 : Number("pin" in view && view.sync_error !== null);

/** Sorts and pages in memory, since a server's health is known only to this process and not to the database. */
export function upstreamLister({
  directory,
  upstreams,
  background,
  host,
  machines,
}: SyncServices): (wanted: ListArgs) => Promise<UpstreamsView> {
  const { db } = directory.store;
  let summaries = new Map<string, Summary>();
  const targets = untilDirectoryChanges(db, targetsOfRows);

  async function everyServer(): Promise<(ServerView | UpstreamView)[]> {
    const stored = await db
      .selectFrom("upstreams")
      .select(["name", "hash", "synced_at"])
      .orderBy("name")
      .execute();
    const rows = await directory.catalog.all();
    const stateOn = await sandboxStates(host.executor, machines);
    const mcpKeys = new Set(rows.filter(({ type }) => type === "mcp").map(({ key }) => key));
    const [current, pace] = [new Map<string, Summary>(), pacer()];
    const handWritten = new Map<string, ServerView>();
    const imported: UpstreamView[] = [];
    for (const { name, hash, synced_at } of stored) {
      const cached = summaries.get(name);
      const summary = cached?.hash === hash ? cached : await readSummary(db, name);
      if (!summary) continue;
      current.set(name, summary);
      const { target, pin, keys, held, held_hash } = summary;
      const view = viewOf(target, keys.filter((key) => mcpKeys.has(key)).length, stateOn);
      const failure = background.failures.get(name);
      const hasRecovered = view.state !== "failing" && failure?.message === view.last_error;
      const syncFailure = hasRecovered ? undefined : failure;
      imported.push({
        ...view,
        hash: summary.hash,
        pin,
        held,
        held_hash,
        held_count: held.length,
        synced_at,
        sync_error: syncFailure?.message ?? null,
        sync_error_at: syncFailure?.at ?? null,
      });
      await pace();
    }
    summaries = current;
    const known = new Set([...current.values()].map(({ target }) => upstreamId(target)));
    for (const { rows, ...target } of await targets()) {
      const identity = upstreamId(target);
      if (known.has(identity)) continue;
      const view = handWritten.get(identity) ?? viewOf(target, 0, stateOn);
      handWritten.set(identity, { ...view, rows: view.rows + rows });
    }
    return [...imported, ...handWritten.values()];
  }

  function viewOf(target: UpstreamTarget, rows: number, stateOn: SandboxStates): ServerView {
    const { provider: name, server, auth, machine } = target;
    const wanted = confinementOf(server);
    const needsSandbox = wanted === "confined" || wanted === "narrowed";
    const sandbox = needsSandbox
      ? ({ on: wanted, off: "unconfined", unavailable: "refused" } as const)[stateOn(machine)]
      : wanted;
    return { name, server, auth, machine, rows, sandbox, ...upstreams.health(target) };
  }

  return async ({ limit, cursor = "0", name, holding, brief }) => {
    const matching = (await everyServer()).filter(
      (view) => (!name || view.name === name) && (!holding || ("pin" in view && view.held_count > 0)),
    );
    if (limit) matching.sort((first, second) => severityOf(second) - severityOf(first));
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

type SandboxStates = (machine?: string) => SandboxStatus["state"];

async function sandboxStates(local: Executor, machines: Machines): Promise<SandboxStates> {
  const [{ state }, joined] = await Promise.all([local.sandboxStatus(), machines.list()]);
  return (machine) =>
    machine ? (joined.find(({ name }) => name === machine)?.sandbox?.state ?? "on") : state;
}

async function readSummary(db: Database, name: string): Promise<Summary | undefined> {
  const found = await findUpstream(db, name);
  if (!found) return undefined;
  const { upstream, hash } = found;
  const keys = upstream.entries.map(({ key }) => key);
  return { hash, target: targetOf(upstream), pin: upstream.pin, keys, ...heldIn(upstream) };
}

async function targetsOfRows(db: Database): Promise<(UpstreamTarget & { rows: number })[]> {
  const groups = await db
    .selectFrom("directory")
    .select(["provider", "server", "auth", "machine", db.fn.countAll<number>().as("rows")])
    .where("type", "=", "mcp")
    .groupBy(["provider", "server", "auth", "machine"])
    .orderBy(({ fn }) => fn.min("key"))
    .execute();
  return groups.map((group) => ({
    ...group,
    server: parseStored(group.server ?? "null"),
    machine: group.machine ?? undefined,
  }));
}
