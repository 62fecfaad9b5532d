import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openSqlite } from "../../src/hosts/node/sqlite/store.js";
import { Ledger } from "../../src/kernel/ledger/ledger.js";
import { heartbeat, listNodesAsGone, NodeWatch } from "../../src/kernel/ledger/nodes.js";
import { findReceipt } from "../../src/kernel/ledger/receipts.js";
import { migrate } from "../../src/kernel/store/migrate.js";
import { temporaryFolder } from "../support/storage.js";

const DAY_MS = 86_400_000;
const BEATS_A_MINUTE = 12;

/** Two machines' nodes, of which `busy` has a call running. */
async function twoNodes() {
  const store = await openSqlite(join(temporaryFolder(), "grammar.db"));
  onTestFinished(() => store.close());
  onTestFinished(() => void vi.useRealTimers());
  await migrate(store);
  const [busy, other] = ["busy", "other"].map((node) => {
    const ledger = new Ledger(store, node);
    const watch = new NodeWatch({ id: node, hostname: node, pid: 1, isRunning: () => true });
    return { ledger, beat: () => heartbeat(store, ledger, watch, null) };
  });
  await busy.beat();
  const call = { id: "inv_1", key: "SLOW", actor: "owner", preview: 0 };
  const links = { row_hash: null, parent: null, task: null, replay_of: null, repairs: null, lent_by: null };
  await busy.ledger.record({ call: { ...call, ...links }, isFirst: true, state: "running" });
  return { store, busy, other, state: async () => (await findReceipt(store.db, call.id)).state };
}

const stepClock = (ms) => vi.setSystemTime(Date.now() + ms);

test("a node that goes on beating keeps its calls, though its clock is a day behind", async () => {
  const { busy, other, state } = await twoNodes();
  await other.beat();
  for (let beat = 0; beat <= BEATS_A_MINUTE; beat++) {
    stepClock(DAY_MS);
    await other.beat();
    stepClock(5000 - DAY_MS);
    await busy.beat();
  }
  expect(await state()).toBe("running");
});

test("a silent node's calls are interrupted after a minute of heartbeats, though the clock steps back", async () => {
  const { other, state } = await twoNodes();
  stepClock(-DAY_MS);
  for (let beat = 0; beat < BEATS_A_MINUTE; beat++) await other.beat();
  expect(await state()).toBe("running");
  await other.beat();
  expect(await state()).toBe("interrupted");
});

test("a node that starts does not wait for one that has long been silent", async () => {
  const { other, state } = await twoNodes();
  stepClock(DAY_MS);
  await other.beat();
  expect(await state()).toBe("interrupted");
});

test("a restored copy's running calls are interrupted, though their node was alone and never listed", async () => {
  const { store, other, state } = await twoNodes();
  await store.transaction(async ({ db }) => {
    await db.deleteFrom("nodes").execute();
    await listNodesAsGone(db);
  });
  await other.beat();
  expect(await state()).toBe("interrupted");
});
