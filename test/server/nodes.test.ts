import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { envOf, runCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { block, startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES } from "../support/work.js";

const ECHO = { key: "ECHO", body: "hi" };
const PATIENTLY = { timeout: 30_000 };

describe.runIf(onPostgres)("three processes that start together on a new database", () => {
  const env = { TERMINAL_KEY: "the-owner-key", GRAMMAR_VAULT_KEY: "the-vault-key" };
  const cleanUps = [];
  const cleanUp = (step) => cleanUps.push(step);
  let nodes = [];
  const onEach = (act) => Promise.all(nodes.map(act));
  const spread = (count, act) =>
    Promise.all(Array.from({ length: count }, (_, index) => act(nodes[index % 3])));
  const callWith =
    ({ headers }) =>
    ({ url }) =>
      clientOf(url, headers).dispatch(ECHO);

  beforeAll(async () => {
    const { databaseUrl } = await newStorage(cleanUp);
    const start = () =>
      spawnServer([], { env, cleanUp, storage: { data: temporaryFolder(cleanUp), databaseUrl } });
    const started = await Promise.all([start(), start(), start()]);
    nodes = started.map(({ url }) => clientOf(url, { "x-terminal-key": env.TERMINAL_KEY }));
  });
  afterAll(async () => {
    for (const step of cleanUps.reverse()) await step();
  });

  test("each find a row that another wrote, and lose one that another deleted", async () => {
    const found = () =>
      onEach(async (node) => (await node.get("/api/directory/search?q=quince")).http.text.includes("PEEL"));
    expect(await found()).toEqual([false, false, false]);
    const row = {
      key: "PEEL",
      type: "http",
      target: "GET http://127.0.0.1/",
      content: block({ WHAT: "Peel a quince." }),
    };
    await nodes[0].putRow(row);
    await expect.poll(found, PATIENTLY).toEqual([true, true, true]);
    const got = await nodes[1].result("DIR_GET", "PEEL");
    const { hash } = got.row ?? got;
    await nodes[1].result("DIR_DELETE", ["PEEL", hash]);
    await expect.poll(found, PATIENTLY).toEqual([false, false, false]);
  });

  test("all refuse a token from the moment that one revokes it", async () => {
    const token = await mint(nodes[0], "row:ECHO");
    expect(await onEach(callWith(token))).toMatchObject(Array(3).fill({ ok: true }));
    await nodes[1].result("TOKEN_REVOKE", token.id);
    expect((await onEach(callWith(token))).map(({ http }) => http.status)).toEqual([401, 401, 401]);
  });

  test("share a token's uses exactly", async () => {
    const answers = await spread(45, callWith(await mint(nodes[0], "row:ECHO", { uses: 10 })));
    expect(answers.filter(({ ok }) => ok)).toHaveLength(10);
    expect(answers.filter(({ error }) => error === "token_exhausted")).toHaveLength(35);
  });

  test("lease each task once, and take its submission anywhere", async () => {
    const tasks = [..."abcdefgh"].map((id) => ({ task_id: id, objective: id, acceptance: [PASSES] }));
    await nodes[0].request("POST", "/api/work/tasks", { tasks });
    const leases = (await spread(24, (node) => leaseAs(node))).filter(({ id }) => id);
    expect(leases.map(({ id }) => id).sort()).toEqual([..."abcdefgh"]);
    const [{ id, lease_token }] = leases;
    const submitted = await onEach((node) =>
      node.request("POST", `/api/work/task/${id}/submit`, { lease_token, evidence: {} }),
    );
    expect(submitted.filter(({ accepted }) => accepted)).toHaveLength(1);
  });

  test("run a call once for its idempotency key, with a secret that any of them can open", async () => {
    const upstream = await startUpstream();
    await nodes[0].setSecret("SHOP_KEY", "a-secret-value");
    await nodes[0].putRow({
      key: "PAY",
      type: "http",
      target: `POST ${upstream.url}`,
      auth: "bearer:SHOP_KEY",
      content: block({}),
    });
    await expect
      .poll(() => onEach((node) => node.dispatch({ key: "PAY" })), PATIENTLY)
      .toMatchObject(Array(3).fill({ ok: true }));
    upstream.requests.length = 0;
    const answers = await spread(18, (node) => node.dispatch({ key: "PAY" }, { "idempotency-key": "once" }));
    expect(answers).toMatchObject(Array(18).fill({ ok: true, receipt: answers[0].receipt }));
    expect(upstream.requests).toMatchObject([{ headers: { authorization: "Bearer a-secret-value" } }]);
  });

  test("write one chain, with one entry for each call", async () => {
    const receipts = (await spread(150, (node) => node.dispatch(ECHO))).map(({ receipt }) => receipt);
    const recorded = (await verifiedChain(nodes[2])).map(({ receipt }) => receipt);
    expect(recorded.filter((receipt) => receipts.includes(receipt)).sort()).toEqual(receipts.sort());
  });
});

describe("keys", () => {
  const KEYS = { ownerKey: "the-owner-key", vaultKey: "the-vault-key" };

  test("that differ from a running node's are refused, and taken once it has stopped", async () => {
    const first = await startServer(KEYS);
    const rotations = [
      [{ ownerKey: "another" }, /owner key is not the one that a running node uses/],
      [
        { vaultKey: "another", oldVaultKey: KEYS.vaultKey },
        /vault key is not the one that a running node uses/,
      ],
    ];
    for (const [keys, refusal] of rotations)
      await expect(startServer({ ...first.storage, ...KEYS, ...keys })).rejects.toThrow(refusal);
    await first.setSecret("STILL", "its vault was not sealed anew");
    const command = await runCli(["call", "ECHO", "hi"], {
      env: {
        ...envOf(first.storage),
        ...(onPostgres && { GRAMMAR_DATA: temporaryFolder() }),
        TERMINAL_KEY: onPostgres ? "its-own" : KEYS.ownerKey,
        GRAMMAR_VAULT_KEY: KEYS.vaultKey,
      },
    });
    expect(command).toMatchObject({ code: 0, stdout: "hi\n" });
    await first.close();
    const rotated = await startServer({ ...first.storage, ...rotations[0][0], ...rotations[1][0] });
    expect(await rotated.result("ECHO", "hi")).toBe("hi");
  });

  test("in a shared file may be rotated just before another node starts", async () => {
    const first = await startServer();
    const { key } = await first.result("OWNER_KEY_ROTATE", {});
    expect((await startServer(first.storage)).ownerKey).toBe(key);
  });

  test("of a node on another machine count only while its heartbeat goes on", {
    tags: "stress",
  }, async () => {
    const first = await startServer(KEYS);
    await runSql(
      first.storage,
      "insert into nodes select 'far', 'elsewhere', 1, seen_at, key_marks from nodes",
    );
    await first.close();
    const beat = () => runSql(first.storage, `update nodes set seen_at = '${new Date().toISOString()}'`);
    const start = () => startServer({ ...first.storage, ...KEYS, ownerKey: "another" });
    let refusal = "";
    start().catch((error) => {
      refusal = error.message;
    });
    await expect.poll(() => beat().then(() => refusal), PATIENTLY).toMatch(/process 1 on elsewhere/);
    expect(await (await start()).result("ECHO", "hi")).toBe("hi");
  });
});
