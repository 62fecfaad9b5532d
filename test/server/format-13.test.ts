import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { FORMAT } from "../../src/kernel/store/migrate.js";
import { piecesInBody } from "../../src/kernel/syntax/body.js";
import { markdownOf } from "../support/articles.js";
import { envOf, runCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { eventually } from "../support/mcp.js";
import { startServer } from "../support/server.js";
import { newStorage, onPostgres, runSql, temporaryFolder } from "../support/storage.js";
import { storedFormat } from "../support/stored-format.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs } from "../support/work.js";

const { facts, pathOf, withKeys, unpack, unpackFile, expectChainVerifies } = storedFormat("format-13");
const { receipts, tokens } = facts;

const holder = (server, name) => clientOf(server.url, { authorization: `Bearer ${tokens[name]}` });

async function expectRowsAndSecrets(server) {
  expect(await server.result("SAY_AGAIN", ["twice"])).toBe("twice");
  expect(await server.result("GREET", ["Ada"])).toBe("Hello, Ada");
  expect(await server.result("DIR_GET", ["HELPER"])).toMatchObject({ type: "agent" });
  expect(await server.result("DIR_GET", ["WEATHER"])).toMatchObject({ test_state: "green" });
  expect((await server.dispatch({ key: "GONE" })).http.status).toBe(404);
  expect((await server.dispatch({ key: "NOTES_SHARE" })).ok).toBe(false);
  expect(JSON.stringify(await server.result("DIR_UPSTREAMS", { holding: true }))).toContain("NOTES_SHARE");
  expect(await server.result("NOTES_LOOK", {})).toBe("look");
  expect((await server.get("/api/directory/-/origins")).http.text).toContain('"provider":"shop"');

  // The upstream that the rows were made with is gone.
  const upstream = await startUpstream();
  for (const key of ["WEATHER", "ISSUES"]) {
    const { hash } = await server.result("DIR_GET", [key]);
    await server.result("DIR_PATCH", { key, expected_hash: hash, target: `GET ${upstream.url}/` });
    await server.result(key, []);
  }
  await holder(server, "child").result("WEATHER", []);
  expect(upstream.requests.map(({ headers }) => headers.authorization)).toEqual(
    [facts.secret, facts.access_token, `${facts.secret}-of-the-bot`].map((secret) => `Bearer ${secret}`),
  );
  expect((await holder(server, "child").dispatch({ key: "NOTE", args: ["x"] })).error).toBe("scope_mismatch");
  expect((await holder(server, "revoked").dispatch({ key: "ECHO", args: ["x"] })).error).toBe("revoked");

  // Other programs may hold such a cookie, and its browser was given no proof.
  const browser = clientOf(server.url, { cookie: facts.cookie, "sec-fetch-site": "same-origin" });
  expect((await browser.dispatch({ key: "ECHO", args: ["x"] })).error).toBe("forbidden");
  expect((await browser.get("/api/receipts")).error).toBe("unauthorized");
}

async function expectReceipts(server) {
  const receipt = (name) => server.result("RECEIPT_GET", [receipts[name]]);
  expect(await receipt("ok")).toMatchObject({ state: "ok", result: facts.text });
  expect(await receipt("pruned")).toMatchObject({ pruned: true });
  expect(await receipt("failed")).toMatchObject({ state: "failed", repaired_by: [receipts.repair] });
  expect(await receipt("replay")).toMatchObject({ replay_of: receipts.failed });
  expect(await receipt("denied")).toMatchObject({ state: "denied" });
  expect(await receipt("approved")).toMatchObject({ state: "ok", result: "approved" });
  expect((await receipt("flow")).children).toHaveLength(2);
  for (const id of Object.values(receipts))
    expect(await server.result("RECEIPT_CHECK", [id]), id).toMatchObject({
      hashes: true,
      links: true,
      record: true,
    });
  expect(
    await server.dispatch({ key: "NOTE", args: ["once"] }, { "idempotency-key": "only-once" }),
  ).toMatchObject({
    repeated: true,
    receipt: receipts.keyed,
  });
  // Format 13 did not record a waiting flow's steps, so nothing shows that they are what was asked for.
  expect(await receipt("pending")).toMatchObject({ state: "pending" });
  await server.result("RECEIPT_APPROVE", [receipts.pending]);
  expect(await receipt("pending")).toMatchObject({ state: "denied", result: { error: "STALE", ran: false } });
  const afresh = await holder(server, "careful").dispatch({ key: "NOTE", args: ["waiting"] });
  await server.result("RECEIPT_APPROVE", [afresh.receipt]);
  expect(await server.result("RECEIPT_GET", [afresh.receipt])).toMatchObject({
    state: "ok",
    result: "waiting",
  });
}

async function expectObjectsAndTasks(server) {
  const content = async (...args) => (await server.result("OBJECT_READ", args)).content;
  expect(await content("db:plan.md")).toBe("First, the docs.");
  expect(await content("db:plan.md", 1)).toBe("First, the tests.");
  expect(await content("db:dropped.md", 2)).toBe("First, the docs.");
  expect(await content("row:SAY_AGAIN", 1)).toContain("ECHO: $PREV");
  expect(JSON.stringify(await server.result("FILE_CLAIM", ["check", "db:plan.md"]))).toContain("the bot");

  const task = async (id) => (await server.get(`/api/work/task/${id}`)).task;
  expect(await task("done")).toMatchObject({
    state: "completed",
    evidence: { word: "fine" },
    landing: { branch: "grammar/accepted", files: 1 },
  });
  expect(await task("dropped")).toMatchObject({ state: "superseded" });
  expect(await task("leased")).toMatchObject({ state: "leased", attempts: 1 });
  expect(
    await holder(server, "lease").result("WORK_SUBMIT", { task_id: "leased", evidence: { word: "fine" } }),
  ).toMatchObject({ accepted: true });
  expect((await leaseAs(server)).id).toBe("next");
}

async function expectArticles(server) {
  for (const [slug, markdown] of Object.entries(facts.articles)) {
    expect(await markdownOf(server, slug)).toBe(markdown);
    expect((await server.keyless.get(`/a/${slug}`)).http.status, slug).toBe(slug === "guide" ? 200 : 404);
  }
  expect((await server.keyless.get("/a/guide/images/dot.svg")).http.text).toBe(atob(facts.image));
  expect((await server.keyless.get(`/a/draft/invite?share=${tokens.invitation}`)).http.text).toContain(
    "A private plan.",
  );
  const outlived = await server.keyless.get(`/a/again/invite?share=${tokens.outlived_invitation}`);
  expect(outlived.http.status).toBe(401);
  for (const [id, before] of Object.entries(facts.comments)) {
    const bodies = async (client) =>
      ((await client.get(`/api/blocks/block/${id}/comments`)).comments ?? []).map(({ body }) => body);
    expect(await bodies(server)).toEqual(before.owner);
    // That one may have been made in the private article.
    const stillPublic = before.visitor.filter((body) => body !== "The owner, on a shared block.");
    expect(await bodies(server.keyless)).toEqual(stillPublic);
  }
  await server.result("REVIEW_ACCEPT", [facts.proposals.edit]);
  for (const slug of ["guide", "draft"]) expect(await markdownOf(server, slug)).toContain("Now told.");
}

async function expectWhole(storage) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(facts.stored_at), shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  // With this file in its folder, the imported server still lists the tool whose change is held.
  mkdirSync(join(storage.data, "upstreams/notes"), { recursive: true });
  writeFileSync(join(storage.data, "upstreams/notes/changed"), "");
  const server = await startServer(storage);
  // The tool has no hints. Its row is corrected by a sync, which follows the start.
  await eventually(() => server.result("DIR_GET", ["NOTES_WIPE"])).toMatchObject({ effect: "destructive" });
  await eventually(async () => (await runSql(storage, "select state from upstreams"))[0].state).toContain(
    "has_offers",
  );
  await expectRecordsKept(storage);
  await expectReceipts(server);
  await expectRowsAndSecrets(server);
  await expectObjectsAndTasks(server);
  await expectArticles(server);
  await expectChainVerifies(server);
}

/** These follow from other records, or from the program's version. */
const DERIVED = ["counters", "directory_changes", "embeddings", "embedding_models"];

const ANY = expect.any(String);
const relabelled = (effect) => ({ effect, hash: ANY, updated_at: ANY });

/** All that an upgrade changes in the stored records, with the new values. */
const INTENDED = {
  "directory SHOP_GET_DELETE_WIDGET": relabelled("destructive"),
  "directory SHOP_GET_QUOTE_LIKE_TOGGLE": relabelled("write"),
  "imported_rows SHOP_GET_DELETE_WIDGET": { part_hashes: ANY },
  "imported_rows SHOP_GET_QUOTE_LIKE_TOGGLE": { part_hashes: ANY },
  "directory NOTES_WIPE": relabelled("destructive"),
  "imported_rows NOTES_WIPE": { part_hashes: ANY },
  // It is asked once what it offers besides tools.
  "upstreams notes": { synced_at: ANY, hash: ANY, state: expect.stringContaining('"has_offers":true') },
  "block_feedback The owner, on a shared block.": { public: 0, audience: "" },
  // Visitors could already follow these proposals and the reply to one. The flag now records that.
  "block_feedback prp_0my90edyucd655f87a5851da0aaae": { public: 1 },
  "block_feedback prp_0my90eeajf11973014a42a4a756dd": { public: 1 },
  "block_feedback prp_0my90eebv0ebede0bbbc14526c53b": { public: 1 },
  "block_feedback prp_0my90eec6ce135c63c5aac54872da": { public: 1 },
  "block_feedback It is needed.": { public: 1 },
  // The invitation that outlived its article.
  "tokens tok_0my90eeci658b1203355ebc006090": { revoked_at: ANY },
};

/** Compares every column of every record with what the upgraded server holds, read from a backup of it. */
async function expectRecordsKept(storage) {
  const [old, upgraded] = [unpack(), { data: temporaryFolder() }];
  const saved = await runCli(["backup", join(upgraded.data, "grammar.db")], { env: envOf(storage) });
  expect(saved.code, saved.stderr).toBe(0);
  const changes = {};
  for (const { name: table } of await runSql(old, "select name from sqlite_master where type = 'table'")) {
    const records = await runSql(old, `select * from ${table}`);
    expect(records.length > 0, table).toBe(!["landings_under_way", "nodes"].includes(table));
    if (DERIVED.includes(table)) continue;
    const keys = await runSql(old, `select name from pragma_table_info('${table}') where pk > 0`);
    const idOf = (record) => keys.map(({ name }) => record[name]).join(" ");
    const kept = new Map(
      (await runSql(upgraded, `select * from ${table}`)).map((each) => [idOf(each), each]),
    );
    for (const before of records) {
      // The server's own rows are declared anew at each start.
      if (table === "directory" && before.author === "server") continue;
      const name = `${table} ${before.body || before.key || idOf(before)}`;
      const after = kept.get(idOf(before));
      expect(after, name).toBeDefined();
      for (const column of Object.keys(before))
        if (after[column] !== before[column]) changes[name] = { ...changes[name], [column]: after[column] };
    }
  }
  expect(changes).toEqual(INTENDED);
}

test.skipIf(onPostgres)("a data folder of format 13 opens whole", () => expectWhole(unpack()));

// A restore copies the records into tables of their own format, and only then runs the later migrations.
test("a backup of format 13 is migrated as it is restored, and opens whole", async () => {
  const target = withKeys(await newStorage());
  const restored = await runCli(["restore", unpackFile("grammar.backup")], { env: envOf(target) });
  expect(restored.stdout, restored.stderr).toContain(`migrated from format 13 to ${FORMAT}`);
  await expectWhole(target);
});

test.skipIf(onPostgres)("the server's rows read a body as they did in format 13", async () => {
  const NEVER_HAS_A_PIPE = /^(key|id|task_id|name|provider|cursor|needed_by|.*_hash)$/;
  const stored = await runSql(unpack(), "select key, input_schema from directory where author = 'server'");
  expect(stored.length).toBeGreaterThan(100);
  const server = await startServer();
  for (const { key, input_schema } of stored) {
    const { "x-arg-order": order, properties } = JSON.parse(input_schema);
    const schema = (await server.result("DIR_GET", [key])).input_schema;
    expect.soft(schema["x-arg-order"].slice(0, order.length), key).toEqual(order);
    const last = order.at(-1);
    if (properties[last]?.type === "string" && !NEVER_HAS_A_PIPE.test(last))
      expect.soft(piecesInBody(schema), `${key}'s ${last} takes the rest`).toBe(order.length);
  }

  const task = { objective: "Keep a pipe", acceptance: [{ call: "ECHO", args: ["x"] }], task_id: "pipe" };
  await server.result("TASK_CREATE", task);
  const closed = await server.dispatch({ key: "TASK_SUPERSEDE", body: "pipe||either | or" });
  expect(closed.result.task).toMatchObject({ state: "superseded", reason: "either | or" });
});

test.skipIf(onPostgres)("an audit export of format 13 verifies against its checkpoint", async () => {
  const checkpoint = pathOf("checkpoint.json");
  const verified = await runCli(["audit", "verify", unpackFile("audit.jsonl"), "--checkpoint", checkpoint]);
  expect(verified.code, verified.stderr).toBe(0);
});

test.skipIf(onPostgres)(
  "a row whose key the server has since reserved keeps it, and is not taken for the server's",
  async () => {
    const storage = unpack();
    await runSql(storage, "update directory set key = 'MACHINE_REMOVE' where key = 'GREET'");
    const server = await startServer(storage);
    expect(await server.result("MACHINE_REMOVE", ["Ada"])).toBe("Hello, Ada");
    await server.result("MACHINE_ADD", ["laptop"]);
    expect(await server.request("DELETE", "/api/machines/laptop")).toMatchObject({
      error: "exists",
      fix: expect.stringContaining("Copy your row to another key"),
    });

    await server.result("DIR_DELETE", [
      "MACHINE_REMOVE",
      (await server.result("DIR_GET", ["MACHINE_REMOVE"])).hash,
    ]);
    await server.close();
    const restarted = await startServer(storage);
    expect(await restarted.request("DELETE", "/api/machines/laptop")).toMatchObject({ removed: true });
  },
);
