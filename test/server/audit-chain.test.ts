import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { runCli, serverAndCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { block, restart, startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

test("two processes that append at once leave one gapless chain, which exports across pages", {
  tags: "stress",
}, async () => {
  const first = await spawnServer();
  const second = await spawnServer([], { storage: first.storage });
  const clients = [first, second].map(({ url, ownerKey }) => clientOf(url, { "x-terminal-key": ownerKey }));
  async function append(client) {
    const receipts = [];
    for (let count = 0; count < 50; count++)
      receipts.push((await client.dispatch({ key: "ECHO", body: "x" })).receipt);
    return receipts;
  }
  const made = await Promise.all(
    clients.map(async (client) => (await Promise.all(Array(10).fill(client).map(append))).flat()),
  );
  const calls = (await verifiedChain(clients[0])).filter(({ subject }) => subject === "ECHO");
  expect(calls).toHaveLength(1000);
  expect(calls.map(({ receipt }) => receipt).sort()).toEqual(made.flat().sort());
  const writers = calls.map(({ receipt }) => made[0].includes(receipt));
  expect(
    writers.filter((writer, index) => index > 0 && writer !== writers[index - 1]).length,
  ).toBeGreaterThan(1);

  const { stdout: input } = await runCli(["audit", "export", "--payloads"], { env: first.env });
  expect((await runCli(["audit", "verify", "-", "--json"], { input })).json).toMatchObject({
    entries: 1001,
    payloads: 1001,
  });
});

test("a correction supersedes an entry and leaves it as it was", async () => {
  const { server, grammar } = await serverAndCli();
  await server.result("ECHO", "x");
  const before = await verifiedChain(server);
  const { json } = await grammar(["audit", "correct", "2", "It was | a drill.", "--json"]);
  expect(await verifiedChain(server)).toEqual([
    ...before,
    expect.objectContaining({ supersedes: 2, receipt: json.receipt }),
  ]);
  expect((await server.get(`/api/receipts/${json.receipt}`)).args.note).toBe("It was | a drill.");
  expect(await grammar(["audit", "correct", "99", "x"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/no entry 99/),
  });
});

test.each(["audit prune", "--retain-days"])(
  "%s deletes old payloads, but not a pending call's",
  async (way) => {
    let { server, grammar } = await serverAndCli();
    const upstream = await startUpstream();
    await server.putRow({ key: "SEND", type: "http", target: `POST ${upstream.url}/`, content: block({}) });
    const old = await server.dispatch({ key: "ECHO", body: "forget-me" });
    const pending = await (await mint(server, "row:SEND", { approve: "write" })).dispatch({ key: "SEND" });
    const { args, request } = await server.get(`/api/receipts/${pending.receipt}`);
    const receiptOf = ({ receipt }) => server.get(`/api/receipts/${receipt}`);

    if (way === "audit prune") {
      expect((await grammar(["audit", "prune", "--before", "1d", "--json"])).json.pruned).toBe(0);
      expect((await grammar(["audit", "prune", "--before", "soon"])).code).toBe(1);
      expect((await grammar(["audit", "prune", "--before", "2999-01-01"])).stdout).toMatch(/^Pruned [1-9]/);
    } else {
      server = await restart(server, { retainDays: 1 });
      expect((await receiptOf(old)).result).toBe("forget-me");
      await server.close();
      const { url, ownerKey } = await spawnServer(["--retain-days", "0.00000001"], {
        storage: server.storage,
      });
      server = { storage: server.storage, ...clientOf(url, { "x-terminal-key": ownerKey }) };
      await expect.poll(async () => (await receiptOf(old)).pruned, { timeout: 30_000 }).toBe(true);
    }

    expect(await receiptOf(old)).toMatchObject({ pruned: true, state: "ok", args: null, result: null });
    expect((await grammar(["receipt", old.receipt])).stdout).toContain("have been pruned");
    expect(JSON.stringify(await runSql(server.storage, "select * from payloads"))).not.toContain("forget-me");
    expect((await verifiedChain(server)).map(({ action }) => action)).toContain("prune");
    expect((await grammar(["audit", "verify", "--payloads"])).code).toBe(0);
    expect(await receiptOf(pending)).toMatchObject({ state: "pending", args, request });
    expect(await server.request("POST", `/api/receipts/${pending.receipt}/approve`)).toMatchObject({
      state: "ok",
    });
    await server.result("AUDIT_PRUNE", { before: "2999-01-01" });
    expect(await receiptOf(pending)).toMatchObject({ pruned: true, args: null });
  },
);

test("any text in a key or an argument is chained and read back as it was sent", async () => {
  const server = await startServer();
  const texts = ["A\0B", "\uFFFF0\uFFFF1", "É😀\u2028\u007F\u001F\\U0000'", ',"SEQ":0,', "\uD800"];
  const refused = await Promise.all(texts.map((key) => server.dispatch({ key })));
  const echoed = await Promise.all(texts.map((text) => server.dispatch({ key: "ECHO", args: [text] })));
  const entries = await verifiedChain(server);
  for (const [index, text] of texts.entries()) {
    const entry = entries.find(({ receipt }) => receipt === refused[index].receipt);
    expect(entry.subject).toBe(text.toWellFormed());
    expect((await server.result("RECEIPT_GET", echoed[index].receipt)).result).toBe(text);
  }
  expect((await server.result("AUDIT_VERIFY")).fault).toBeNull();
});
