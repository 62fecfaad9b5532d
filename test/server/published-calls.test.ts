// The calls and queries that the published grammar shows must work as typed, apart from the host.
import { expect, test } from "vitest";
import { startServer } from "../support/server.js";
import { paste, SHELLS } from "../support/spellings.js";
import { hashOf, serverWithFiles } from "../support/workspace.js";

const values = ({ result }) => result.flatMap(Object.values);

test("the reads", async () => {
  const { keyless } = await startServer();
  const { total } = await keyless.get("/api/directory");
  expect((await keyless.get("/api/grammar")).counts.total).toBe(total);
  expect((await keyless.get("/api/grammar?format=markdown")).http.text).toMatch(/^# /);
  expect(await keyless.get("/api/directory/STRIPE_BALANCE")).toMatchObject({
    type: "http",
    provider: "stripe",
    test_state: "untested",
  });
  expect((await keyless.get("/api/directory?brief=1")).rows).toHaveLength(total);
  expect(await keyless.get("/api/directory?brief=1&type=agent")).toMatchObject({
    ok: true,
    rows: [{ key: "ROUTER" }],
  });
  expect(await keyless.get("/api/directory?ontology=browser&tier=core")).toMatchObject({
    ok: true,
    total: 0,
  });
  expect((await keyless.get("/api/directory/search?q=stripe balance")).rows[0].key).toBe("STRIPE_BALANCE");
});

test("the calls", async () => {
  const server = await startServer();
  const emit = async (text) => (await server.dispatch({ emit: text })).runs[0];
  const { total } = await server.get("/api/directory");
  expect(values(await emit("[D1_QUERY]SELECT 1[/D1_QUERY]"))).toEqual([1]);
  expect(await emit("[D1_QUERY]SELECT * FROM directory WHERE key = 'ROUTER'[/D1_QUERY]")).toMatchObject({
    ok: true,
    result: [{ key: "ROUTER", type: "agent" }],
  });
  expect((await emit("[DIR_LIST][/DIR_LIST]")).result.total).toBe(total);
  expect(values(await server.dispatch({ key: "D1_QUERY", body: "SELECT 1" }))).toEqual([1]);
  expect(await server.result("D1_QUERY", "SELECT key FROM directory WHERE key LIKE '__%'")).toHaveLength(
    total,
  );
  expect(await server.request("POST", "/api/directory/D1_QUERY/test")).toMatchObject({ test_state: "green" });
  expect(
    (
      await server.keyless.dispatch(
        { key: "D1_QUERY", body: "SELECT 1" },
        { authorization: `Bearer ${server.ownerKey}` },
      )
    ).http.status,
  ).toBe(401);
  expect((await server.get("/api/work/audit")).entries.at(-1)).toMatchObject({
    subject: "DIR_TEST",
    state: "ok",
  });
});

test("the curl commands", { tags: "programs" }, async () => {
  const server = await startServer();
  const { total } = await server.get("/api/directory");
  await server.result("TASK_CREATE", { objective: "Echo.", acceptance: [{ call: "ECHO", args: ["hi"] }] });
  const curl = [
    `curl -sS -X POST '${server.url}/api/dispatch'`,
    "-H 'content-type: application/json'",
    '-H "x-terminal-key: $TERMINAL_KEY"',
    `--data '{"key":"D1_QUERY","body":"SELECT COUNT(*) FROM directory"}'`,
  ].join(" \\\n  ");
  for (const shell of SHELLS) {
    expect(values(await paste(shell, curl, server))).toEqual([total]);
    expect((await paste(shell, `curl -sS ${server.url}/api/work/bootstrap`, server)).counts.open).toBe(1);
  }
});

test("the object read", async () => {
  const [path, content] = ["functions/_lib/build_grammar_object.js", "export const shapes = 6;\n"];
  const server = await serverWithFiles({ [path]: content });
  expect(await server.result("OBJECT_READ", path)).toMatchObject({ content, current_hash: hashOf(content) });
});

test("the work routes", async () => {
  const server = await startServer();
  await server.result("TASK_CREATE", {
    task_id: "one",
    objective: "Echo.",
    acceptance: [{ call: "ECHO", args: ["hi"] }],
  });
  expect((await server.keyless.get("/api/work/bootstrap")).counts.open).toBe(1);
  const { lease_token } = await server.request("POST", "/api/work/lease");
  expect(await server.request("POST", "/api/work/task/one/submit", { lease_token })).toMatchObject({
    accepted: true,
  });
});

test("the directory table has a row's fields as columns", async () => {
  const server = await startServer();
  const [{ output_schema: _givenAsASignature, ...record }] = await server.result(
    "D1_QUERY",
    "SELECT * FROM directory WHERE key = 'ECHO'",
  );
  const { ok: _ok, needs: _workedOutOnReading, ...row } = await server.get("/api/directory/ECHO");
  expect(Object.keys(record).sort()).toEqual(Object.keys(row).sort());
});

test("the block calls, and those that /api/blocks offers to copy", { tags: "programs" }, async () => {
  const server = await startServer();
  const { keyless } = server;
  const guide = await keyless.get("/api/blocks");
  const { blocks, procedure } = await keyless.get("/api/blocks/article/the-grammar");
  expect(procedure.div_constitution).toEqual(guide.div_constitution);
  const [{ block_id, content_hash: expected_hash }] = blocks;
  const [note, actor] = ["A note.", "a model"];
  const bodies = {
    comment: { block_id, body: "A comment.", actor },
    verdict: { block_id, verdict: "positive", note, actor },
    suggest: {
      article_slug: "the-grammar",
      block_id,
      expected_hash,
      kind: "move",
      payload: { to_position: 1 },
      note,
      actor,
    },
  };
  let receipt = "";
  for (const [name, body] of Object.entries(bodies)) {
    ({ receipt } = await keyless.request("POST", `/api/blocks/${name}`, body));
    expect(receipt, name).toMatch(/^inv_/);
  }
  const values = { SLUG: "the-grammar", BLOCK_ID: block_id, CONTENT_HASH: expected_hash, RECEIPT: receipt };
  const run = (curl) =>
    paste(
      SHELLS[0],
      curl.replace(/\b(?:SLUG|BLOCK_ID|CONTENT_HASH|RECEIPT)\b/g, (name) => values[name]),
      server,
    );
  const { token } = await run(guide.token.mint);
  for (const { key, curl } of [...guide.reads, ...guide.keyless, guide.actions[0]])
    expect(await run(curl.replace("$TOKEN", token)), key).toMatchObject({ ok: true });
  const { runs } = await server.dispatch({
    emit: guide.actions
      .map(({ tag }) => tag)
      .join("\n")
      .replaceAll("SLUG", "a"),
    shape: true,
  });
  expect(runs.filter(({ ok }) => ok)).toHaveLength(10);

  const read = async () => (await server.get("/api/blocks/article/the-grammar")).blocks[1];
  const second = await read();
  await server.dispatch({
    emit: guide.actions[0].tag
      .replace("BLOCK_ID", second.block_id)
      .replace("CONTENT_HASH", second.content_hash),
  });
  expect((await read()).content).toBe("The new words.");
});
