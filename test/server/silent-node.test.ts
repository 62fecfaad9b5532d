import { once } from "node:events";
import { connect, createServer } from "node:net";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { newStorage, onPostgres, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const ECHO = { key: "ECHO", body: "hi" };
const PATIENTLY = { timeout: 30_000 };

/** Passes bytes to PostgreSQL until told to go silent, part of the way through the message that has some text. */
async function startRelay(databaseUrl) {
  const address = new URL(databaseUrl);
  const port = Number(address.port);
  const relay = { stopAt: "", isSilent: false };
  const sockets = [];
  const listener = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    for (const socket of [near, far]) sockets.push(socket.setNoDelay().on("error", () => {}));
    near.on("data", (bytes) => {
      if (relay.isSilent) return;
      const at = relay.stopAt ? bytes.indexOf(relay.stopAt) : -1;
      relay.isSilent = at >= 0;
      far.write(relay.isSilent ? bytes.subarray(0, at) : bytes);
    });
    far.on("data", (bytes) => relay.isSilent || near.write(bytes));
    far.on("close", () => relay.isSilent || near.end());
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    listener.close();
  });
  address.port = listener.address().port;
  return Object.assign(relay, { url: address.href });
}

async function twoNodes() {
  const storage = await newStorage();
  const relay = await startRelay(storage.databaseUrl);
  const start = async (databaseUrl) => {
    const { url, ownerKey, child } = await spawnServer([], { storage: { ...storage, databaseUrl } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const as = ({ headers }) => clientOf(url, headers);
    return { child, as, owner: clientOf(url, { "x-terminal-key": ownerKey }) };
  };
  const healthy = await start(storage.databaseUrl);
  const faulty = await start(relay.url);

  /** Lets the faulty node's calls queue for a lock, freezes the node, and then gives it the lock. */
  async function freezeWith(lock, calls) {
    const holder = new pg.Client({ connectionString: storage.databaseUrl });
    await holder.connect();
    await holder.query(`begin; ${lock} for update`);
    const answers = calls.map((call) => call());
    const waiting =
      "select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
    await expect.poll(() => runSql(storage, waiting), PATIENTLY).toHaveLength(calls.length);
    faulty.child.kill("SIGSTOP");
    await holder.end();
    return () => {
      faulty.child.kill("SIGCONT");
      return Promise.all(answers);
    };
  }
  return { storage, relay, healthy, faulty, freezeWith };
}

describe.runIf(onPostgres)("one node of two", { tags: ["stress"], timeout: 90_000 }, () => {
  test("cannot hold the chain's lock while it is frozen, and loses none of its calls", async () => {
    const { healthy, faulty, freezeWith } = await twoNodes();
    const resume = await freezeWith("select from counters where name = 'chain'", [
      () => faulty.owner.dispatch(ECHO),
      () => faulty.owner.dispatch({ key: "TOKEN_MINT", args: { scope: "read" } }),
    ]);
    expect(await healthy.owner.dispatch(ECHO)).toMatchObject({ ok: true });
    const meanwhile = (await verifiedChain(healthy.owner)).map(({ receipt }) => receipt);
    const answers = await resume();
    expect(answers).toMatchObject([{ ok: true }, { ok: true }]);
    for (const { receipt } of answers) expect(meanwhile).toContain(receipt);
  });

  test("loses all its transactions at once when it is frozen with a lock that the other needs", async () => {
    const { storage, healthy, faulty, freezeWith } = await twoNodes();
    const token = await mint(healthy.owner, "row:ECHO", { uses: 20 });
    const resume = await freezeWith(
      "select from tokens",
      Array(6).fill(() => faulty.as(token).dispatch(ECHO)),
    );
    expect(await healthy.as(token).dispatch(ECHO)).toMatchObject({ ok: true });
    expect((await resume()).map(({ ok }) => ok)).toEqual(Array(6).fill(false));
    expect(await faulty.as(token).dispatch(ECHO)).toMatchObject({ ok: true });
    expect(await runSql(storage, "select uses_left from tokens")).toEqual([{ uses_left: "18" }]);
    await verifiedChain(healthy.owner);
  });

  test("does not stop the other when its connections go silent in the middle of a message", async () => {
    const { storage, relay, healthy, faulty } = await twoNodes();
    const token = await mint(healthy.owner, "row:ECHO", { uses: 20 });
    relay.stopAt = "never arrives";
    const lost = faulty.as(token).dispatch({ key: "ECHO", body: relay.stopAt });
    lost.catch(() => {});
    await expect.poll(() => relay.isSilent, PATIENTLY).toBe(true);
    expect(await healthy.as(token).dispatch(ECHO)).toMatchObject({ ok: true });
    expect(await runSql(storage, "select uses_left from tokens")).toEqual([{ uses_left: "19" }]);
    await verifiedChain(healthy.owner);
  });
});
