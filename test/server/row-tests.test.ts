import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

/** A server with an upstream that answers with whatever text it is asked for. */
async function setUp() {
  const server = await startServer();
  const upstream = await startUpstream(({ url }, response) => {
    const { searchParams } = new URL(url, "http://upstream");
    return response.writeHead(Number(searchParams.get("status") ?? 200)).end(searchParams.get("say"));
  });
  let count = 0;
  const rowSaying = async (text, check, fields = {}) => {
    const key = `ROW_${count++}`;
    const content = block({
      ARGS: "$1 = say (optional)",
      EX: `[${key}]${text}[/${key}]`,
      TESTS: `a reply.\n#   ${check ? `expect ${check}` : ""}`,
    });
    return server.putRow({ key, type: "http", target: `GET ${upstream.url}/?say=$1`, content, ...fields });
  };
  const run = (key, body) => server.request("POST", `/api/directory/${key}/test`, body);
  return { server, upstream, rowSaying, run };
}

test("green needs a real answer that meets every check", async () => {
  const { rowSaying, run } = await setUp();
  const cases = [
    ["hello", "", "green"],
    ["", "", "red"],
    ["{}", "", "red"],
    ["[]", "length(@) == `0`", "green"],
    ['{"ok":false}', "", "red"],
    ['{"error":{"code":7}}', "", "red"],
    ['{"errors":["no"]}', "", "red"],
    ['{"error":null,"errors":[],"id":1}', "", "green"],
    ["[1,2]", "length(@) == `2`", "green"],
    ["[1,2]", "length(@) == `3`", "red"],
    ["[1,2]", "length(@)", "red"],
    ['{"id":9007199254741001}', "id == `9007199254741001`", "green"],
    ['{"id":9007199254741001}', "id == `9007199254741000`", "red"],
    ['{"a":"say \\"hi\\""}', 'contains "say \\"hi\\""', "green"],
    ["hello", 'contains "bye"', "red"],
    ["hello", 'not contains "ell"', "red"],
    ["hello", "matches /^H.l+o$/i", "green"],
    [`${"a".repeat(200)}!`, "matches /^(a+)+$/", "red"],
  ];
  for (const [text, check, state] of cases) {
    const { test_state, failures } = await run((await rowSaying(text, check)).key);
    expect([test_state, failures.length > 0], `${text} ${check}`).toEqual([state, state === "red"]);
  }
});

test("a failing call is red, and the state keeps its receipt", async () => {
  const { server, upstream, rowSaying, run } = await setUp();
  const { key } = await rowSaying("broken", "", { target: `GET ${upstream.url}/?status=500&say=$1` });
  const outcome = await run(key);
  expect(await server.get(`/api/directory/${key}`)).toMatchObject({
    test_state: "red",
    test_receipt: outcome.test_receipt,
    last_response: { body: "broken" },
  });
  expect(await server.get(`/api/receipts/${outcome.test_receipt}`)).toMatchObject({
    key,
    state: "failed",
    parent: outcome.receipt,
  });
  expect((await server.get(`/api/receipts/${outcome.receipt}`)).children).toEqual([outcome.test_receipt]);
  expect((await server.get("/api/directory?test_state=red")).rows.map((row) => row.key)).toEqual([key]);
});

test("a row that writes runs only with force, and given args replace EX", async () => {
  const { upstream, rowSaying, run } = await setUp();
  const { key } = await rowSaying("example", "", { effect: "write" });
  expect(await run(key)).toMatchObject({ error: "bad_arguments", argument: "force", ran: false });
  expect(upstream.requests).toEqual([]);
  expect(await run(key, { force: true, args: ["other"] })).toMatchObject({ test_state: "green" });
  expect(upstream.requests.map(({ url }) => url)).toEqual(["/?say=other"]);
});

test("only the axes and enabled can change without losing the state", async () => {
  const { server, rowSaying, run } = await setUp();
  const { key, hash } = await rowSaying("hello");
  await run(key);
  const patch = (fields) => server.request("PATCH", `/api/directory/${key}`, fields);
  const moved = await patch({
    expected_hash: hash,
    tier: "core",
    ontology: "o",
    provider: "p",
    enabled: false,
  });
  expect(moved.test_state).toBe("green");
  expect(await patch({ expected_hash: moved.hash, timeout_ms: 5 })).toMatchObject({
    test_state: "untested",
    tested_at: null,
  });
});

test("a row that changes during its test does not turn green", async () => {
  const server = await startServer();
  const upstream = await startUpstream(async () => {
    await server.request("PATCH", "/api/directory/ROW", {
      expected_hash: row.hash,
      target: `GET ${upstream.url}/other`,
    });
    return { fine: true };
  });
  const row = await server.putRow({
    key: "ROW",
    type: "http",
    target: `GET ${upstream.url}/`,
    content: block({}),
  });
  expect(await server.request("POST", "/api/directory/ROW/test")).toMatchObject({
    error: "STALE",
    ran: true,
  });
  expect((await server.get("/api/directory/ROW")).test_state).toBe("untested");
});
