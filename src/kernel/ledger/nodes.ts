import { now } from "../../util/time.js";
import type { Schema } from "../store/schema.js";
import type { Database, Store, Transaction } from "../store/store.js";
import type { Ledger } from "./ledger.js";

/**
 * @reference format Several nodes
 * Each node writes a heartbeat every five seconds. Another marks its running calls `interrupted` after watching a
 * minute of silence, or at once if they share a host name and the process is gone. A starting node takes a heartbeat
 * over an hour old for a dead node's. It waits 12.5 seconds if a node with other keys has just died on another
 * computer. The database holds a salted digest of each node's keys, by scrypt for a key under 24 characters. A command
 * that opens the database needs only the vault key to match.
 *
 * A frozen node cannot hold the chain's lock. If it holds another, a waiting node rolls back all its transactions
 * after five seconds of silence, and their calls fail.
 *
 * PostgreSQL cannot store NUL in text, so your own SQL clients see U+0000 as U+FFFF `0`, and U+FFFF as U+FFFF `1`.
 */
export const HEARTBEAT_MS = 5000;
const SILENCE_BEFORE_GONE_MS = 60_000;
/** More than two computers' clocks are likely to differ. */
const LONG_AGO_MS = 60 * 60_000;

/** This process, and what it can tell about others on the same computer. */
export interface ThisNode {
  id: string;
  hostname: string;
  pid: number;
  isRunning(node: { id: string; pid: number }): boolean;
  /** No other can have the database open, so it is not listed in `nodes` and has no heartbeat. */
  isAlone?: boolean;
}

type NodeRecord = Schema["nodes"];

const ageOf = (node: NodeRecord): number => Date.now() - Date.parse(node.seen_at);

const hasExited = (node: NodeRecord, self: ThisNode): boolean =>
  node.machine === self.hostname && !self.isRunning(node);

/** By one look and the clock, for a node that is starting and has not watched the others yet. */
export const isGone = (node: NodeRecord, self: ThisNode): boolean =>
  ageOf(node) > SILENCE_BEFORE_GONE_MS || hasExited(node, self);

/**
 * Counts another node's silence in this one's own heartbeats. By the clock, all others would seem gone after the
 * clock stepped, the computer slept or the database was down.
 */
export class NodeWatch {
  private last?: Map<string, { seen_at: string; missed: number }>;

  constructor(readonly self: ThisNode) {}

  /** Call it once for each heartbeat. */
  goneAmong(nodes: NodeRecord[]): NodeRecord[] {
    const { last, self } = this;
    const latest: typeof last = new Map();
    this.last = latest;
    return nodes.filter((node) => {
      const { id, seen_at } = node;
      const before = last?.get(id);
      const missed = before?.seen_at === seen_at ? before.missed + 1 : 0;
      latest.set(id, { seen_at, missed });
      // A command may not live long enough to watch, and a restored database's nodes need no watching.
      const isLongGone = !last && ageOf(node) > LONG_AGO_MS;
      return isLongGone || missed * HEARTBEAT_MS >= SILENCE_BEFORE_GONE_MS || hasExited(node, self);
    });
  }
}

export async function announce(db: Database, self: ThisNode, key_marks: string | null): Promise<void> {
  const news = { seen_at: now(), key_marks };
  await db
    .insertInto("nodes")
    .values({ id: self.id, machine: self.hostname, pid: self.pid, ...news })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(news))
    .execute();
}

/** Says that this node is alive, and marks the running calls of nodes that are gone as `interrupted`. */
export function heartbeat(
  store: Store,
  ledger: Ledger,
  watch: NodeWatch,
  keyMarks: string | null,
): Promise<void> {
  return store.transaction(async (transaction) => {
    const { db } = transaction;
    await announce(db, watch.self, keyMarks);
    const others = await db
      .selectFrom("nodes")
      .selectAll()
      .where("id", "!=", ledger.node)
      .orderBy("id")
      .execute();
    const gone = watch.goneAmong(others);
    if (gone.length === 0 && ledger.unfinished.size === 0) return;
    // Only the node whose delete takes effect goes on, so two that notice together record it once.
    const claimed = await db
      .deleteFrom("nodes")
      .where("id", "in", ["", ...gone.map(({ id }) => id)])
      .returning("id")
      .execute();
    await interruptCalls(
      transaction,
      ledger,
      claimed.map(({ id }) => id),
    );
  });
}

/** In place of a heartbeat, for a node that is alone: every other is gone. It writes only if one left a trace. */
export async function interruptEarlierCalls(store: Store, ledger: Ledger): Promise<void> {
  const gone = (await nodesWithCalls(store.db)).filter((node) => node !== ledger.node);
  const restored = await store.db.selectFrom("nodes").select("id").executeTakeFirst();
  if (gone.length === 0 && !restored && ledger.unfinished.size === 0) return;
  await store.transaction(async (transaction) => {
    await transaction.db.deleteFrom("nodes").execute();
    await interruptCalls(transaction, ledger, gone);
  });
}

/** For a restored copy, which no node has served: its first server then marks the running calls `interrupted`. */
export async function listNodesAsGone(db: Database): Promise<void> {
  const seen_at = new Date(0).toISOString();
  await db.updateTable("nodes").set({ seen_at }).execute();
  // A node that was alone was never listed.
  for (const id of await nodesWithCalls(db)) {
    await db
      .insertInto("nodes")
      .values({ id, machine: "", pid: 0, seen_at })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

async function nodesWithCalls(db: Database): Promise<string[]> {
  const running = await db.selectFrom("receipts").select("node").where("node", "is not", null).execute();
  return [...new Set(running.flatMap(({ node }) => node ?? []))];
}

/** Those of the nodes that are gone, and this node's own whose end it failed to record. */
async function interruptCalls(transaction: Transaction, ledger: Ledger, gone: string[]): Promise<void> {
  const unfinished = [...ledger.unfinished];
  const cutShort = await transaction.db
    .selectFrom("receipts")
    .selectAll()
    .where("node", "in", [ledger.node, ...gone])
    .execute();
  await ledger.recordIn(
    transaction,
    cutShort
      .filter(({ id, node }) => node !== ledger.node || unfinished.includes(id))
      .map((call) => ({ call, state: "interrupted", by: { actor: "server", action: "interrupt" } })),
  );
  transaction.afterCommit(() => {
    for (const id of unfinished) ledger.unfinished.delete(id);
  });
}

/** A node that stops with calls still recorded as running stays listed, so that they are found later. */
export function retire(store: Store, ledger: Ledger): Promise<void> {
  return store.transaction(async ({ db }) => {
    const running = await db
      .selectFrom("receipts")
      .select("id")
      .where("node", "=", ledger.node)
      .executeTakeFirst();
    if (!running) await db.deleteFrom("nodes").where("id", "=", ledger.node).execute();
  });
}
