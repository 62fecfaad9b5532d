import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { flowRow, startFlows } from "../support/flows.js";
import { commandPlace, commandSettings } from "../support/machine.js";
import { connectMcp } from "../support/mcp.js";
import { block } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const AWKWARD = `a|b > ECHO: c => d } "q" ' [ECHO]x[/ECHO] $1 $PREV \\| \n next`;

describe("running", () => {
  test("sequence, paths, bindings, EACH and MERGE, with a receipt for each step", async () => {
    const { server, run, http } = await startFlows();
    const upstream = await startUpstream(({ url }) =>
      url === "/team/red" ? { members: [{ id: 1 }, { id: 2 }] } : { name: `user ${url.at(-1)}` },
    );
    await http("TEAM", `GET ${upstream.url}/team/$1`, "$1 = name");
    await http("USER", `GET ${upstream.url}/user/$1`, "$1 = id (integer)");
    const steps =
      'TEAM: $1 > JSON: members[].id > EACH: USER: $PREV => users\r\n\r\n# a comment\r\nMERGE: team=$1, users=$users, note="last, $users[-1].name."';
    const { result, receipt } = await run(steps, ["red"]);
    expect(result).toEqual({
      team: "red",
      users: [{ name: "user 1" }, { name: "user 2" }],
      note: "last, user 2.",
    });
    const { children } = await server.get(`/api/receipts/${receipt}`);
    expect(
      await Promise.all(children.map(async (id) => (await server.get(`/api/receipts/${id}`)).key)),
    ).toEqual(["TEAM", "USER", "USER"]);
  });

  test("each form gives its value", async () => {
    const { run } = await startFlows();
    for (const [steps, result] of [
      [
        "{ ECHO: a | ECHO: b > ECHO: $PREV! => inner } => both\nMERGE: both=$both, inner=$inner",
        { both: ["a", "b!"], inner: "b!" },
      ],
      ["{\n  ECHO: a\n  | { ECHO: b | ECHO: {c} }\n}", ["a", ["b", "{c}"]]],
      ["?: ECHO: hit > ECHO: then $PREV | ECHO: else => out\nECHO: $out", "then hit"],
      ["ECHO: before\n?: DIR_GET: NOPE > ECHO: then\n | ECHO: else $PREV", "else before"],
      ["ECHO: kept > ?: DIR_GET: NOPE > ECHO: then > ECHO: $PREV too", "kept too"],
      ["D1_QUERY: SELECT 'a' || 'b' AS x WHERE 2 > 1 > JSON: [0].x", "ab"],
      ['ECHO: " a > ECHO: b | \\"c\\"\\n$$1"', ' a > ECHO: b | "c"\n$1'],
      ["MERGE: n=1 >\n ECHO: $PREV", '{"n":"1"}'],
      [
        "D1_QUERY: SELECT 'a > B: c' AS x > JSON: [0].x > ECHO: it's $PREV > ECHO: $PREV, isn't it",
        "it's a > B: c, isn't it",
      ],
      ['DISPATCH: ECHO | {"text": "x\\\\ny"}', "x\\ny"],
      ["DIR_SEARCH: echo | 1 > JSON: rows[].key", ["ECHO"]],
    ]) {
      expect((await run(steps)).result, steps).toEqual(result);
    }
  });

  test("a value passes through as data: in arguments, JSON, SQL and shell commands", async () => {
    const workspace = temporaryFolder();
    const { server, run, http } = await startFlows(commandSettings(workspace));
    await commandPlace(server, workspace);
    const upstream = await startUpstream(({ body }, response) => response.end(body));
    await http(
      "SEND",
      `POST ${upstream.url}/`,
      "$1 = first. $2 = fields (object). $3 = last",
      '{"first": $1, "fields": $2, "last": $3}',
    );
    const sent = await run('ECHO: $1 > SEND: $PREV | {"text": "<$PREV>", "n": $2} | end', [
      AWKWARD,
      9007199254741001n,
    ]);
    expect(sent.result).toEqual({
      first: AWKWARD,
      fields: { text: `<${AWKWARD}>`, n: 9007199254741001n },
      last: "end",
    });
    expect((await run("D1_QUERY: SELECT '$1' AS a, $1 AS b", [AWKWARD])).result).toEqual([
      { a: AWKWARD, b: AWKWARD },
    ]);
    const word = `'"; touch pwned; $(touch pwned)`;
    expect((await run(`LOCAL_EXEC: printf %s, $1 '$1' "$1"`, [word])).result).toBe(`${word},`.repeat(3));
    expect((await run('LOCAL_EXEC: printf %s "$(printf %s "$1")"; : \\$1', [word])).result).toBe(word);
    expect((await run(`D1_QUERY: SELECT $1 AS "Bob's", 2 AS "$1"`, ['1", 3 AS "b'])).result).toEqual([
      { "Bob's": '1", 3 AS "b', '1", 3 AS "b': 2 },
    ]);
    expect(existsSync(join(workspace, "pwned"))).toBe(false);
  });

  test("a failure stops the flow and names its step", async () => {
    const { server, run, http } = await startFlows();
    const upstream = await startUpstream((_request, response) => response.writeHead(500).end("broken"));
    await http("BREAK", `POST ${upstream.url}/`);
    const failed = await run("ECHO: one\nECHO: two > BREAK: > BREAK:");
    expect(failed).toMatchObject({
      error: "upstream_error",
      ran: true,
      step: "BREAK",
      line: 4,
      column: 13,
      body: "broken",
    });
    expect([
      upstream.requests.length,
      (await server.get(`/api/receipts/${failed.receipt}`)).children.at(-1),
    ]).toEqual([1, failed.step_receipt]);
    expect(await run("ECHO: x > EACH: ECHO: $PREV")).toMatchObject({ error: "invalid", step: "EACH" });
    expect((await run("ECHO: x > ECHO: see $PREV.txt")).message).toContain("$PREV.txt found nothing");
  });

  test("parallel work, lists, steps and results are bounded", async () => {
    const { run, http } = await startFlows({ limits: { flow_parallel: 3, each_items: 20, flow_steps: 200 } });
    let [running, most] = [0, 0];
    const upstream = await startUpstream(async ({ url }) => {
      most = Math.max(most, ++running);
      await vi.waitUntil(() => most >= 3, { interval: 5, timeout: 20_000 });
      running--;
      return Number(url.slice(1));
    });
    await http("SLOW", `GET ${upstream.url}/$1`, "$1 = n");
    const list = (length) => Array.from({ length }, (_, index) => index);
    const nested = "MERGE: l=$1 > JSON: l > EACH: EACH: SLOW: $PREV";
    expect([(await run(nested, [[list(6), list(6), list(6)]])).result, most]).toEqual([
      [list(6), list(6), list(6)],
      3,
    ]);
    expect(await run(nested, [[list(21)]])).toMatchObject({ error: "too_large", limit: "each_items" });
    expect(await run(nested, [Array(20).fill(list(20))])).toMatchObject({ limit: "flow_steps" });
    expect(await run(`ECHO: x${"\nMERGE: a=$PREV, b=$PREV".repeat(60)}`)).toMatchObject({
      limit: "upstream_bytes",
    });
  });

  test("a timeout, a failed branch or a cancelled caller stops every branch", async () => {
    const { server, http } = await startFlows();
    let open = 0;
    const upstream = await startUpstream(async ({ url }, response) => {
      if (url === "/fail")
        return vi.waitUntil(() => open === 2, { timeout: 20_000 }).then(() => response.writeHead(500).end());
      open++;
      response.on("close", () => open--);
    });
    for (const key of ["HANG", "FAIL", "AFTER"]) await http(key, `GET ${upstream.url}/${key.toLowerCase()}`);
    const hangs = "{ HANG: > AFTER: | ?: HANG: > AFTER: | AFTER:";
    await server.putRow(flowRow("TIMED", `${hangs} }`, "none", { timeout_ms: 500 }));
    await server.putRow(flowRow("FAILS", `${hangs} | FAIL: }`));
    await server.putRow(flowRow("WAITS", `${hangs} }`));
    const mcp = await connectMcp(server);
    const cancel = async () => {
      const controller = new AbortController();
      const calling = mcp
        .callTool({ name: "WAITS" }, { signal: controller.signal })
        .catch(() => ({ error: "cancelled" }));
      await vi.waitUntil(() => open === 2, { timeout: 20_000 });
      controller.abort();
      return calling;
    };
    const hangUp = async () => {
      const controller = new AbortController();
      const headers = { "x-terminal-key": server.ownerKey };
      const calling = fetch(`${server.url}/api/dispatch`, {
        method: "POST",
        headers,
        body: '{"key":"WAITS"}',
        signal: controller.signal,
      });
      await vi.waitUntil(() => open === 2, { timeout: 20_000 });
      controller.abort();
      return calling.catch(() => ({ error: "cancelled" }));
    };
    for (const [stop, error] of [
      [hangUp, "cancelled"],
      [() => server.dispatch({ key: "TIMED" }), "timeout"],
      [() => server.dispatch({ key: "FAILS" }), "upstream_error"],
      [cancel, "cancelled"],
    ]) {
      expect((await stop()).error).toBe(error);
      await vi.waitUntil(() => open === 0, { timeout: 20_000 });
    }
    expect(upstream.requests.map(({ url }) => url)).not.toContain("/after");
  });

  test("shape prints the plan and runs nothing", async () => {
    const { server } = await startFlows();
    await server.putRow(
      flowRow("PLAN", "ECHO: $1 => a\n{ JSON: @ | ?: ECHO: t > MERGE: a=$a }", "$1 = text"),
    );
    const { result, receipt } = await server.dispatch({ key: "PLAN", body: "hi", shape: true });
    expect(result).toEqual({
      args: { text: "hi" },
      plan: [
        { call: "ECHO", body: "$1", binds: "a" },
        {
          parallel: [
            [{ json: "@" }],
            [{ test: { call: "ECHO", body: "t" }, on_success: { merge: { a: "$a" } } }],
          ],
        },
      ],
    });
    expect((await server.get(`/api/receipts/${receipt}`)).children).toEqual([]);
  });
});

describe("writing", () => {
  test("a mistake is refused with its line and column", async () => {
    const { server } = await startFlows();
    for (const [steps, line, column, cause] of [
      ["", 3, 1, "Expected a step"],
      ["echo: hi", 3, 1, "Expected a step"],
      ["ECHO: a\n\n  ECHOO: b", 5, 3, "No row has the key"],
      ["ECHO:", 3, 1, "needs its argument text"],
      ["STRIPE_BALANCE: extra", 3, 17, "takes no arguments"],
      ["RECEIPT_READ: a|b|1|2", 3, 1, "more than its 3"],
      ["ECHO: a $2", 3, 9, "ARGS does not give"],
      ["ECHO: $PREV", 3, 7, "no value here"],
      ["{ ECHO: a => x | ECHO: $x }", 3, 24, "no value here"],
      ["ECHO: $TOKEN", 3, 7, "not an argument"],
      ["ECHO: a => Name", 3, 9, "cannot be a binding"],
      ["ECHO: a > { ECHO: b | ECHO: c", 3, 11, "never closed"],
      ["?: ECHO: a", 3, 11, 'Expected ">"'],
      ["ECHO: a > JSON: [[", 3, 17, "not JMESPath"],
      ["MERGE: a=1, 2", 3, 13, "new name"],
      ["ECHO: a => my-name", 3, 9, "cannot be a binding"],
      ["ECHO: a > ECHO: $PREV.b[].c", 3, 17, "only names and indexes"],
      ["DIR_TEST: ECHO | {bad", 3, 1, "not JSON"],
      ["BAD: $1", 3, 1, "BAD → BAD"],
    ]) {
      const { key, ...row } = flowRow("BAD", steps, "$1 = text");
      expect(await server.request("PUT", `/api/directory/${key}`, row), steps).toMatchObject({
        error: "invalid_row",
        line,
        column,
        message: expect.stringContaining(cause),
      });
    }
  });

  test("flows and their steps can be written together, a cycle cannot, and a needed row names its flows", async () => {
    const { server } = await startFlows();
    const rows = [
      flowRow("OUTER", "INNER:"),
      flowRow("INNER", "SAY: hi"),
      { key: "SAY", type: "fn", target: "echo", content: block({ ARGS: "$1 = text" }) },
    ];
    expect(await server.result("DIR_MERGE", { source: "s", rows })).toMatchObject({
      added: ["SAY", "INNER", "OUTER"],
    });
    expect(await server.result("OUTER")).toBe("hi");
    const change = async (method, key, fields) =>
      server.request(method, `/api/directory/${key}`, {
        expected_hash: (await server.get(`/api/directory/${key}`)).hash,
        ...fields,
      });
    expect(
      (await change("PATCH", "INNER", { content: flowRow("INNER", "OUTER:").content })).message,
    ).toContain("INNER → OUTER → INNER");
    expect(await change("DELETE", "SAY")).toMatchObject({ error: "invalid", flows: ["INNER"] });
    expect((await server.result("DIR_MERGE", { source: "s", rows: [], keys: [] })).removed).toEqual([
      "INNER",
      "OUTER",
      "SAY",
    ]);
    expect(await server.request("POST", "/api/directory", { rows })).toMatchObject({ total: 3 });
  });

  test("effect and sensitivity come from the steps, and follow a step that grows stronger", async () => {
    const { server, http } = await startFlows();
    const step = await http("STEP", "GET https://api.example/");
    await server.putRow(flowRow("INNER", "ECHO: a > STEP:"));
    expect(await server.putRow(flowRow("OUTER", "INNER:"))).toMatchObject({
      effect: "read",
      sensitive: false,
    });
    expect((await server.putRow(flowRow("SQL", "D1_QUERY: SELECT 1"))).sensitive).toBe(true);
    await server.request("PATCH", "/api/directory/STEP", {
      expected_hash: step.hash,
      target: "DELETE https://api.example/",
      sensitive: true,
    });
    expect(await server.get("/api/directory/OUTER")).toMatchObject({
      effect: "destructive",
      sensitive: true,
    });
  });
});

test("an edit cannot keep a flow harmless by accident, nor make it so", async () => {
  const { server } = await startFlows();
  const { hash, effect, sensitive } = await server.putRow(flowRow("GREET", "ECHO: hi"));
  const edited = await server.putRow(
    flowRow("GREET", "LOCAL_EXEC: true", "none", { effect, sensitive, expected_hash: hash }),
  );
  expect(edited).toMatchObject({ effect: "destructive", sensitive: true });
  const { content } = flowRow("GREET", "ECHO: hi");
  expect(
    await server.request("PATCH", "/api/directory/GREET", { content, expected_hash: edited.hash }),
  ).toMatchObject({ effect: "destructive", sensitive: true });
});

test("a flow that calls nothing still runs out of time", async () => {
  const { server } = await startFlows();
  const steps = "MERGE: l=$1 > JSON: l => l > EACH: { MERGE: l=$l > JSON: sort(map(&to_string(@), l)) }";
  await server.putRow(flowRow("BUSY", steps, "$1 = list (array)", { timeout_ms: 1 }));
  expect((await server.dispatch({ key: "BUSY", args: [[...Array(1000).keys()]] })).error).toBe("timeout");
});
