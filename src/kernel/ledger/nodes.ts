import { now } from "../../util/time.js";
import type { Schema } from "../store/schema.js";
import type { Database, Store } from "../store/store.js";
import type { Ledger } from "./ledger.js";

export const HEARTBEAT_MS = 5000;
const SILENCE_BEFORE_GONE_MS = 60_000;

/** This process, and what it can tell about others on the same machine. */
export interface Machine {
  node: string;
  name: string;
  pid: number;
  isRunning(node: { id: string; pid: number }): boolean;
}

export const isGone = (node: Schema["nodes"], machine: Machine): boolean =>
  Date.now() - Date.parse(node.seen_at) > SILENCE_BEFORE_GONE_MS ||
  (node.machine === machine.name && !machine.isRunning(node));

export async function announce(db: Database, machine: Machine, key_marks: string | null): Promise<void> {
  const news = { seen_at: now(), key_marks };
  await db
    .insertInto("nodes")
    .values({ id: machine.node, machine: machine.name, pid: machine.pid, ...news })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(news))
    .execute();
}

/** Says that this node is alive, and marks the running calls of nodes that are gone as `interrupted`. */
export function heartbeat(
  store: Store,
  ledger: Ledger,
  machine: Machine,
  keyMarks: string | null,
): Promise<void> {
  return store.transaction(async (transaction) => {
    const { db } = transaction;
    await announce(db, machine, keyMarks);
    const others = await db
      .selectFrom("nodes")
      .selectAll()
      .where("id", "!=", ledger.node)
      .orderBy("id")
      .execute();
    const gone = others.filter((node) => isGone(node, machine));
    const unfinished = [...ledger.unfinished];
    if (gone.length === 0 && unfinished.length === 0) return;
    // Only the node whose delete takes effect goes on, so two that notice together record it once.
    const claimed = await db
      .deleteFrom("nodes")
      .where("id", "in", ["", ...gone.map(({ id }) => id)])
      .returning("id")
      .execute();
    const cutShort = await db
      .selectFrom("receipts")
      .selectAll()
      .where("node", "in", [ledger.node, ...claimed.map(({ id }) => id)])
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
