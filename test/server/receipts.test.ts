import { createHash } from "node:crypto";
import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { logStream } from "../../src/hosts/node/log-stream.js";
import { Change, capability } from "../../src/kernel/capability.js";
import { verifiedChain } from "../support/chain.js";
import { spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { block, secondNode, startServer } from "../support/server.js";
import { newStorage, runSql } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const ENTRY_FIELDS =
  "v seq at actor action subject receipt state task input_digest output_digest supersedes prev_hash hash";

test("a call leaves a receipt and one entry, whose digests cover its salted payloads", async () => {
  const server = await startServer();
  const answer = await server.dispatch({ key: "echo", body: "hello" });
  expect(answer).toEqual({
    ok: true,
    ran: true,
    key: "ECHO",
    result: "hello",
    receipt: expect.stringMatching(/^inv_/),
    ms: expect.any(Number),
  });
  const receipt = await server.get(`/api/receipts/${answer.receipt}`);
  const row_hash = (await server.get("/api/directory/ECHO")).hash;
  expect(receipt).toMatchObject({
    id: answer.receipt,
    key: "ECHO",
    row_hash,
    actor: "owner",
    args: { text: "hello" },
    state: "ok",
    result: "hello",
  });
  expect(await server.get(`/api/dispatch?receipt=${answer.receipt}`)).toEqual(receipt);

  // The reads above were plain ones, so the call's entry is still the last.
  const entry = (await verifiedChain(server)).at(-1);
  expect(Object.keys(entry).sort()).toEqual(ENTRY_FIELDS.split(" ").sort());
  expect(entry).toMatchObject({ seq: receipt.seq, receipt: answer.receipt, subject: "ECHO", state: "ok" });
  const [{ salt, input, output }] = await runSql(
    server.storage,
    `select * from payloads where seq = ${entry.seq}`,
  );
  const digest = (payload) =>
    createHash("sha256")
      .update(salt + payload)
      .digest("hex");
  expect([entry.input_digest, entry.output_digest]).toEqual([digest(input), digest(output)]);
});

test("concurrent calls and changes on two servers leave one gapless chain", async () => {
  const first = await startServer();
  const servers = [first, await secondNode(first)];
  const answers = await Promise.all(
    Array.from({ length: 200 }, (_, index) =>
      servers[index % 2].dispatch(
        index % 5 ? { key: "ECHO", body: `${index}` } : { key: "VAULT_DELETE", body: `NAME_${index}` },
      ),
    ),
  );
  const recorded = (await verifiedChain(first)).flatMap(({ receipt }) => receipt ?? []);
  expect(recorded.sort()).toEqual(answers.map(({ receipt }) => receipt).sort());
  expect(answers.filter(({ ok }) => ok)).toHaveLength(160);
});

test("a change that fails half-way is rolled back and recorded, and its neighbours commit", async () => {
  const logged = vi.spyOn(logStream, "write").mockImplementation(() => {});
  const keep = capability({
    key: "KEEP",
    what: "Store a name, and fail afterwards if it is odd.",
    whenToUse: "testing.",
    args: { n: z.int().describe("a number") },
    example: "2",
    tests: ["the number."],
    effect: "write",
    ontology: "test",
    run: ({ n }) =>
      new Change(async ({ insert }) => {
        await insert("settings", [{ name: `kept_${n}`, value: "" }]);
        if (n % 2) throw new Error("a private detail");
        return n;
      }),
  });
  const server = await startServer({ capabilities: [keep] });
  const answers = await Promise.all([0, 1, 2, 3].map((n) => server.dispatch({ key: "KEEP", args: [n] })));
  expect(answers.map(({ error }) => error)).toEqual([undefined, "internal", undefined, "internal"]);
  expect(answers[1].http.text).not.toMatch(/private detail|\.ts:/);
  expect(JSON.stringify(logged.mock.calls)).toContain("a private detail");
  expect((await server.get(`/api/receipts/${answers[1].receipt}`)).state).toBe("failed");
  expect(
    await runSql(server.storage, "select name from settings where name like 'kept%' order by name"),
  ).toEqual([{ name: "kept_0" }, { name: "kept_2" }]);
  logged.mockRestore();
});

test("after a kill, answered calls are all there and a write in flight reads interrupted", async () => {
  const storage = await newStorage();
  const doomed = await spawnServer([], { storage });
  const client = clientOf(doomed.url, { "x-terminal-key": doomed.ownerKey });
  const upstream = await startUpstream(() => undefined);
  await client.putRow({ key: "CHARGE", type: "http", target: `POST ${upstream.url}/`, content: block({}) });
  const hanging = client.dispatch({ key: "CHARGE" }).catch(() => "cut off");
  await vi.waitUntil(() => upstream.requests.length === 1, { timeout: 20_000 });
  const [{ id, state }] = (await client.get("/api/receipts?key=CHARGE")).receipts;
  expect(state).toBe("running");
  const answered = await Promise.all(
    Array.from({ length: 30 }, (_, index) => client.dispatch({ key: "ECHO", body: `${index}` })),
  );
  doomed.child.kill("SIGKILL");
  await once(doomed.child, "exit");
  expect(await hanging).toBe("cut off");

  const server = await startServer(storage);
  const chain = await verifiedChain(server);
  expect(chain.map(({ receipt }) => receipt)).toEqual(
    expect.arrayContaining(answered.map(({ receipt }) => receipt)),
  );
  expect(chain.filter(({ receipt }) => receipt === id).map((entry) => entry.state)).toEqual([
    "running",
    "interrupted",
  ]);
  expect((await server.get(`/api/receipts/${id}`)).state).toBe("interrupted");
});

test("select and RECEIPT_READ reach any part of a large result without running it again", async () => {
  const server = await startServer();
  const items = Array.from({ length: 3000 }, (_, id) => ({ id, name: `"😀" ${id}` }));
  const upstream = await startUpstream(() => ({ items }));
  await server.putRow({ key: "BIG", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
  const { result, receipt } = await server.dispatch({ key: "BIG", select: "items[1].id" });
  expect(result).toBe(1);
  expect(await server.result("RECEIPT_READ", `${receipt}|items[?id > \`2997\`] \\| [].id`)).toEqual([
    2998, 2999,
  ]);
  let text = "";
  for (let offset = 0; offset !== null; ) {
    const page = await server.result("RECEIPT_READ", { receipt, offset });
    expect([JSON.stringify(page).length <= 20_000, page.text.isWellFormed()]).toEqual([true, true]);
    text += page.text;
    offset = page.next_offset;
  }
  expect([JSON.parse(text), upstream.requests.length]).toEqual([{ items }, 1]);
  expect(await server.dispatch({ key: "BIG", select: "abs(items)" })).toMatchObject({
    ok: false,
    ran: true,
    fix: expect.stringContaining("do not repeat"),
  });
  expect(await server.dispatch({ key: "RECEIPT_READ", body: "inv_none" })).toMatchObject({
    error: "not_found",
  });
});

test("a database from a newer version is refused", async () => {
  const server = await startServer();
  await server.close();
  await runSql(server.storage, "insert into migrations select max(version) + 1, '' from migrations");
  await expect(startServer(server.storage)).rejects.toThrow("knows only");
});
