import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { block, startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const PATIENTLY = { timeout: 30_000 };

/** A node behind a relay to PostgreSQL, which can cut a connection after a commit and before word of it. */
async function nodeOnBadLine() {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const storage = await newStorage();
  const address = new URL(storage.databaseUrl);
  const port = Number(address.port);
  let awaited = "";
  const relay = createServer((near) => {
    const far = connect(port, "127.0.0.1");
    let isDoomed = false;
    for (const [one, other] of [
      [near, far],
      [far, near],
    ])
      one
        .setNoDelay()
        .on("error", () => {})
        .on("close", () => other.destroy());
    near.on("data", (bytes) => {
      if (awaited && bytes.includes(awaited)) [isDoomed, awaited] = [true, ""];
      far.write(bytes);
    });
    far.on("data", (bytes) => (isDoomed && /COMMIT|CALL/.test(bytes) ? far.destroy() : near.write(bytes)));
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  address.port = relay.address().port;
  const node = await startServer({ ...storage, databaseUrl: address.href });
  const loseCommitOf = (sql) => {
    awaited = sql;
  };
  return { node, storage, loseCommitOf };
}

describe.runIf(onPostgres)("when word of a commit is lost", () => {
  const KEYED = { "idempotency-key": "once" };

  test("a change is not made again under its idempotency key", async () => {
    const { node, storage, loseCommitOf } = await nodeOnBadLine();
    const send = () => node.dispatch({ key: "TOKEN_MINT", args: { scope: "read" } }, KEYED);
    loseCommitOf("link_entries");
    expect(await send()).toMatchObject({ error: "unavailable" });
    expect(await send()).toMatchObject({ ok: true, repeated: true });
    expect(await runSql(storage, "select id from tokens")).toHaveLength(1);
  });

  test("a claimed key is given back, and a started call is not left running", async () => {
    const { node, storage, loseCommitOf } = await nodeOnBadLine();
    await node.putRow({
      key: "PAY",
      type: "http",
      target: `POST ${(await startUpstream()).url}`,
      content: block({}),
    });
    loseCommitOf('insert into "idempotency_keys"');
    expect(await node.dispatch({ key: "PAY" }, KEYED)).toMatchObject({ ok: false });
    loseCommitOf("append_entries");
    expect(await node.dispatch({ key: "PAY" })).toMatchObject({ error: "unavailable" });
    const left = "select hash from idempotency_keys union select id from receipts where state = 'running'";
    await expect.poll(() => runSql(storage, left), PATIENTLY).toEqual([]);
  });
});
