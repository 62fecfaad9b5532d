import { describe, expect, test } from "vitest";
import { flowRow } from "../support/flows.js";
import { freePort } from "../support/free-port.js";
import { connectMcp, eventually, REVISIONS } from "../support/mcp.js";
import {
  httpUpstream,
  newRevisionUpstream,
  putToolRows,
  stdioUpstream,
  text,
  tool,
} from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";

const TRANSPORTS = {
  stdio: async (options) => stdioUpstream(options),
  "Streamable HTTP": async (options) => (await httpUpstream(options)).server,
  SSE: async (options) => (await httpUpstream(options)).sseServer,
};

const MIXED = {
  content: [
    { type: "text", text: "sunny \u2028 ☀", annotations: { audience: ["user"], priority: 0.5 } },
    { type: "image", mimeType: "image/svg+xml", data: "iVBORw==" },
    { type: "audio", mimeType: "audio/wav", data: "AP8A" },
    { type: "resource", resource: { uri: "file:///a.bin", mimeType: "application/x-a", blob: "AP8=" } },
    { type: "resource_link", uri: "file:///b.txt", name: "b" },
  ],
  structuredContent: { degrees: 21 },
};

async function startWith(server, tools, more?, settings?) {
  const owner = await startServer(settings);
  await putToolRows(owner, "UP", server, tools, more);
  return owner;
}

describe.each(Object.keys(TRANSPORTS))("over %s", (transport) => {
  test("every kind of content reaches both revisions of client unchanged, and stays on the receipt", async () => {
    const owner = await startWith(await TRANSPORTS[transport](), ["give"]);
    for (const revision of REVISIONS) {
      const client = await connectMcp(owner, { revision });
      const direct = await client.callTool({ name: "UP_GIVE", arguments: { result: MIXED } });
      const wrapped = await client.callTool({
        name: "DISPATCH",
        arguments: { key: "UP_GIVE", args: { result: MIXED } },
      });
      for (const { content, structuredContent } of [direct, wrapped])
        expect({ content, structuredContent }).toEqual(MIXED);
      expect((await owner.get(`/api/receipts/${direct._meta.receipt}`)).result).toEqual(MIXED);
    }
  });

  test("long integers keep their digits, both ways", async () => {
    const owner = await startWith(await TRANSPORTS[transport](), ["raw"]);
    const result = await owner.result("UP_RAW", { json: '{"id":9007199254741001}', id: 9007199254741003n });
    expect(result.structuredContent).toEqual({ id: 9007199254741001n });
    expect(result.content[0].text).toContain('"id":9007199254741003');
    const client = await connectMcp(owner);
    const { content } = await client.callTool({
      name: "UP_RAW",
      arguments: { json: '{"id":9007199254741001}' },
    });
    expect(content.at(-1).text).toBe('{"id":9007199254741001}');
  });

  test("nulls for absent fields, and long integers in _meta, do not lose a result", async () => {
    const owner = await startWith(await TRANSPORTS[transport](), ["give"]);
    const _meta = { id: `RAW${Buffer.from("9007199254741001").toString("hex")}`, kept: null };
    const content = [
      { type: "text", text: "a", annotations: null, _meta },
      {
        type: "resource",
        resource: { uri: "a:b", text: "b", mimeType: null },
        annotations: { priority: null },
      },
    ];
    const client = await connectMcp(owner);
    const result = { content, structuredContent: null, isError: null };
    expect((await client.callTool({ name: "UP_GIVE", arguments: { result } })).content).toEqual([
      { type: "text", text: "a", _meta: { id: "9007199254741001", kept: null } },
      { type: "resource", resource: { uri: "a:b", text: "b" }, annotations: {} },
    ]);
  });

  test("an answer that breaks JSON-RPC is mended, or else fails the call and is shown", async () => {
    const owner = await startWith(await TRANSPORTS[transport](), ["give"]);
    const answer = (json) =>
      owner.dispatch({ key: "UP_GIVE", args: { result: `RAW${Buffer.from(json).toString("hex")}` } });
    const saved = '{"content":[{"type":"text","text":"Saved."}],"_meta":null}';
    expect(await answer(`${saved},"error":null,"took":3`)).toMatchObject({ ok: true, result: "Saved." });
    expect(await answer('null,"error":{"code":7,"message":"Full."}')).toMatchObject({ body: { code: 7 } });
    for (const [json, body] of [
      ['"Saved."', { result: "Saved." }],
      ['null,"error":"Full."', { error: "Full." }],
      [`${saved},"error":{"code":7,"message":"Full."}`, { error: { code: 7 } }],
    ])
      expect(await answer(json)).toMatchObject({ error: "upstream_error", ran: true, body });
  });

  test("progress is relayed, and restarts the row's timeout", async () => {
    const server = await TRANSPORTS[transport]();
    const owner = await startWith(server, ["tick", "wait"], { timeout_ms: 1500 });
    await putToolRows(owner, "WARM", server, ["echo"]);
    await owner.result("WARM_ECHO", {});
    const ticks = [];
    const client = await connectMcp(owner);
    const call = { name: "UP_TICK", arguments: { times: 15, everyMs: 200, message: "going" } };
    const { content } = await client.callTool(call, { onprogress: (tick) => ticks.push(tick) });
    expect(content).toEqual(text("ticked").content);
    expect(ticks).toEqual(
      Array.from({ length: 15 }, (_, index) => ({ progress: index + 1, total: 15, message: "going" })),
    );
    expect(await owner.dispatch({ key: "UP_WAIT", args: { name: "a" } })).toMatchObject({
      error: "timeout",
      ran: true,
    });
  });

  test.each(REVISIONS)(
    "of two %s callers with one request id, only the one that cancels is stopped",
    async (revision) => {
      const owner = await startWith(await TRANSPORTS[transport](), ["wait", "release", "waiting"]);
      const [first, second] = [await connectMcp(owner, { revision }), await connectMcp(owner, { revision })];
      const cancel = new AbortController();
      const cancelled = first
        .callTool({ name: "UP_WAIT", arguments: { name: "a" } }, { signal: cancel.signal })
        .catch(() => "gone");
      const kept = second.callTool({ name: "UP_WAIT", arguments: { name: "b" } });
      await eventually(async () => (await owner.result("UP_WAITING", {})).waiting).toHaveLength(2);
      cancel.abort();
      await eventually(() => owner.result("UP_WAITING", {})).toEqual({ waiting: ["b"], cancelled: ["a"] });
      await owner.result("UP_RELEASE", { name: "b" });
      expect([await cancelled, (await kept).content]).toEqual(["gone", text("b").content]);
    },
  );

  test("a dropped connection fails the call at once, never repeats it, and the next call works", async () => {
    const owner = await startWith(await TRANSPORTS[transport](), ["drop", "echo"], { timeout_ms: 600_000 });
    expect(await owner.dispatch({ key: "UP_DROP" })).toMatchObject({ error: "upstream_error", ran: true });
    expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  });

  test("callers share a session, unless the server is marked per_caller", async () => {
    const server = await TRANSPORTS[transport]();
    const owner = await startWith(server, ["set", "get"]);
    await putToolRows(owner, "OWN", { ...server, sessions: "per_caller" }, ["set", "get"]);
    const [first, second] = [await mint(owner, "act"), await mint(owner, "act")];
    for (const key of ["UP_SET", "OWN_SET"]) await first.result(key, { value: "x" });
    expect(await second.result("UP_GET", {})).toBe("x");
    expect([await first.result("OWN_GET", {}), await second.result("OWN_GET", {})]).toEqual(["x", "nothing"]);
  });

  test("an answer past the limit is refused, and the upstream can be used again", async () => {
    const owner = await startWith(
      await TRANSPORTS[transport](),
      ["echo"],
      {},
      { limits: { upstream_bytes: 100_000 } },
    );
    const refused = await owner.dispatch({ key: "UP_ECHO", args: { a: "x".repeat(300_000) } });
    expect(refused).toMatchObject({ error: "too_large", limit: "upstream_bytes", ran: true });
    expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  });

  test("the oldest revision is spoken too", async () => {
    const owner = await startWith(await TRANSPORTS[transport]({ revision: "2024-11-05" }), ["echo"]);
    expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  });
});

test("a result is the plain value wherever that loses nothing", async () => {
  const owner = await startWith((await httpUpstream({ json: true })).server, ["give"]);
  const image = { type: "image", mimeType: "image/png", data: "iVBORw==" };
  const both = { ...text("sunny"), structuredContent: { id: 1 } };
  for (const [result, expected] of [
    [text("12"), "12"],
    [text('{"a":1}'), { a: 1 }],
    [text("[".repeat(500)), "[".repeat(500)],
    [{ content: [] }, ""],
    [{ content: [image] }, { mime_type: "image/png", base64: "iVBORw==" }],
    [{ ...text({ a: 1 }), structuredContent: { a: 1 } }, { a: 1 }],
    [{ ...text("hello"), structuredContent: { content: "hello" } }, "hello"],
    [{ content: [], structuredContent: { a: 1 } }, { a: 1 }],
    [both, both],
  ])
    expect(await owner.result("UP_GIVE", { result })).toEqual(expected);
});

test("a secret inside a file is blanked, and the file still decodes", async () => {
  const owner = await startWith(stdioUpstream({}, { env: { API_KEY: "$FILE_KEY" } }), ["give"]);
  await owner.result("VAULT_SET", { name: "FILE_KEY", value: "not-a-real-key-123" });
  const files = (key) => {
    const data = Buffer.from(`<svg id="${key}"/>`).toString("base64");
    return [
      { type: "image", mimeType: "image/svg+xml", data },
      { type: "resource", resource: { uri: "file:///a.svg", blob: data } },
    ];
  };
  const client = await connectMcp(owner);
  const result = { content: files("not-a-real-key-123") };
  const { content } = await client.callTool({ name: "UP_GIVE", arguments: { result } });
  expect(content).toEqual(files("[secret:FILE_KEY]"));
});

test.each([false, true])("a cancelled call gives up its connection (JSON answers: %s)", async (json) => {
  const upstream = await httpUpstream({ json });
  const owner = await startWith(upstream.server, ["wait"]);
  const client = await connectMcp(owner, { revision: "2026-07-28" });
  const cancel = new AbortController();
  const calling = client.callTool({ name: "UP_WAIT", arguments: { name: "a" } }, { signal: cancel.signal });
  await eventually(() => upstream.state.waiting.size).toBe(1);
  const { isClosed } = upstream.requests.find(({ body }) => body.includes("tools/call"));
  cancel.abort();
  await expect(calling).rejects.toThrow();
  await eventually(() => [upstream.state.cancelled, isClosed()]).toEqual([["a"], true]);
});

test("a tool's error is a failed receipt, and reaches a client as it was given", async () => {
  const owner = await startWith((await httpUpstream()).server, ["give", "missing"]);
  const result = { ...text("No such city."), isError: true };
  const answer = await owner.dispatch({ key: "UP_GIVE", args: { result } });
  expect(answer).toMatchObject({ error: "upstream_error", ran: true, body: "No such city." });
  expect((await owner.get(`/api/receipts/${answer.receipt}`)).state).toBe("failed");
  expect(await (await connectMcp(owner)).callTool({ name: "UP_GIVE", arguments: { result } })).toMatchObject(
    result,
  );
  expect(await owner.dispatch({ key: "UP_MISSING" })).toMatchObject({
    error: "upstream_error",
    body: { code: -32602 },
  });
});

test("long text is cut for a model, and the images beside it stay", async () => {
  const owner = await startWith((await httpUpstream()).server, ["give"]);
  const result = {
    content: [{ type: "text", text: "x".repeat(30_000) }, MIXED.content[1]],
    structuredContent: { a: 1 },
  };
  const given = await (await connectMcp(owner)).callTool({ name: "UP_GIVE", arguments: { result } });
  expect(given.content).toEqual([
    { type: "text", text: expect.stringContaining("RECEIPT_READ") },
    MIXED.content[1],
  ]);
  expect(given.structuredContent).toBeUndefined();
});

test("a tool is an ordinary row: found, scoped, tested and used in flows", async () => {
  const owner = await startServer();
  const content = block({
    WHAT: "Forecast the weather.",
    ARGS: "$1 = city - where.",
    EX: "[FORECAST]Oslo[/FORECAST]",
    TESTS: "the city.\n#   expect city == 'Oslo'",
  });
  const { server } = await httpUpstream();
  await owner.putRow({ key: "FORECAST", type: "mcp", target: "echo", server, content, effect: "read" });
  await owner.putRow(flowRow("CITY", "FORECAST: $1 > JSON: city", "$1 = city - where."));
  const token = await mint(owner, "row:CITY");
  expect((await owner.result("DIR_SEARCH", "weather")).rows[0].key).toBe("FORECAST");
  expect((await owner.result("DIR_TEST", "FORECAST")).test_state).toBe("green");
  expect(await token.result("CITY", "Bergen")).toBe("Bergen");
  expect((await token.dispatch({ key: "FORECAST", body: "Oslo" })).error).toBe("scope_mismatch");
  expect((await owner.dispatch({ key: "FORECAST", args: { town: "Oslo" } })).error).toBe("bad_arguments");
  expect((await owner.keyless.get("/api/directory/FORECAST")).http.text).not.toContain(server.url);
});

describe("a lost session", () => {
  test.each([
    ["server", 404],
    ["server", 400],
    ["sseServer", 404],
  ])("at %s, told by %i, is opened again once for every waiting call", async (address, lostStatus) => {
    const upstream = await httpUpstream({ lostStatus });
    const owner = await startWith(upstream[address], ["echo"]);
    await owner.result("UP_ECHO", {});
    upstream.expireSessions();
    const numbers = Array.from({ length: 10 }, (_, n) => ({ n }));
    expect(await Promise.all(numbers.map((args) => owner.result("UP_ECHO", args)))).toEqual(numbers);
    expect([upstream.state.calls.length, upstream.sessions.size]).toEqual([11, 1]);
  });

  test.each(["server", "sseServer"])("after a restart of %s does not fail the next call", async (address) => {
    const upstream = await httpUpstream();
    const owner = await startWith(upstream[address], ["echo"]);
    for (let round = 0; round < 3; round++) {
      expect(await owner.result("UP_ECHO", { round })).toEqual({ round });
      upstream.restart();
      await owner.get("/healthz");
    }
  });

  test("that is lost again at once is not tried for ever", async () => {
    const upstream = await httpUpstream({
      accepts() {
        if (upstream.requests.at(-1).body.includes("tools/call")) upstream.expireSessions();
        return true;
      },
    });
    const owner = await startWith(upstream.server, ["echo"]);
    expect(await owner.dispatch({ key: "UP_ECHO" })).toMatchObject({
      error: "upstream_error",
      status: 404,
      ran: false,
    });
    expect(upstream.requests.filter(({ body }) => body.includes("tools/call"))).toHaveLength(2);
  });
});

describe("an upstream that speaks only 2026-07-28", () => {
  test("answers over stdio", async () => {
    const owner = await startWith(stdioUpstream({ newOnly: true }), ["echo"]);
    expect(await owner.result("UP_ECHO", { a: 1 })).toEqual({ a: 1 });
  });

  test("gets its declared headers, sends progress, and sees a cancellation", async () => {
    const inputSchema = {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
    };
    let running: AbortSignal | undefined;
    const upstream = await newRevisionUpstream({
      tools: [tool("echo", { inputSchema })],
      async call({ params }, { mcpReq }) {
        if (params.arguments.region === "eu") return text("eu");
        running = mcpReq.signal;
        await mcpReq.notify({
          method: "notifications/progress",
          params: { progressToken: mcpReq._meta.progressToken, progress: 1 },
        });
        return new Promise(() => {});
      },
    });
    const owner = await startWith(upstream.server, ["echo"], { input_schema: inputSchema });
    expect(await owner.result("UP_ECHO", "eu")).toBe("eu");
    expect(upstream.requests).toContainEqual(
      expect.objectContaining({ "mcp-name": "echo", "mcp-param-region": "eu" }),
    );
    const cancel = new AbortController();
    const options = { signal: cancel.signal, onprogress: () => cancel.abort() };
    await (await connectMcp(owner))
      .callTool({ name: "UP_ECHO", arguments: { region: "us" } }, options)
      .catch(() => {});
    await eventually(() => running?.aborted).toBe(true);
  });
});

describe("credentials", () => {
  const SECRET = "sk-upstream-1234567890";

  test.each(["server", "sseServer"])(
    "reach %s in place of the caller's, and never come back",
    async (address) => {
      const upstream = await httpUpstream({
        accepts: (headers) => headers.authorization === `Bearer ${SECRET}`,
      });
      const server = { ...upstream[address], headers: { "X-Team": "a$$b" } };
      const owner = await startWith(server, ["tick", "give"], { auth: "bearer:UP_KEY" });
      await owner.setSecret("UP_KEY", "wrong-key-000000");
      expect(await owner.dispatch({ key: "UP_GIVE" })).toMatchObject({
        error: "upstream_error",
        status: 401,
        ran: false,
      });
      await owner.setSecret("UP_KEY", SECRET);
      const token = await mint(owner, "act");
      const client = await connectMcp(owner, { headers: token.headers });
      const seen = [];
      await client.callTool(
        { name: "UP_TICK", arguments: { times: 1, everyMs: 0, message: SECRET } },
        { onprogress: ({ message }) => seen.push(message) },
      );
      seen.push(
        (await client.callTool({ name: "UP_GIVE", arguments: { result: text(SECRET) } })).content[0].text,
      );
      expect(seen).toEqual(["[secret:UP_KEY]", "[secret:UP_KEY]"]);
      expect(upstream.requests.at(-1).headers["x-team"]).toBe("a$b");
      expect(JSON.stringify(upstream.requests)).not.toContain(token.token);
    },
  );

  test("go only to their hosts, and a shape shows their names", async () => {
    const upstream = await httpUpstream();
    const owner = await startWith({ url: `${upstream.server.url}?key=$UP_KEY` }, ["echo"]);
    await owner.setSecret("UP_KEY", SECRET, ["api.example.com"]);
    expect((await owner.dispatch({ key: "UP_ECHO" })).error).toBe("scope_mismatch");
    expect((await owner.dispatch({ key: "UP_ECHO", shape: true })).result.server.url).toBe(
      `${upstream.server.url}?key=$UP_KEY`,
    );
    expect(upstream.requests).toEqual([]);
    await owner.setSecret("UP_KEY", SECRET);
    await owner.result("UP_ECHO", {});
    expect(upstream.requests[0].url).toBe(`/mcp?key=${SECRET}`);
    expect(await storedText(owner.storage)).not.toContain(SECRET);
  });
});

test("an address where nothing listens is named, and nothing ran", async () => {
  const owner = await startWith({ url: `http://127.0.0.1:${await freePort()}/mcp` }, ["echo"]);
  const answer = await owner.dispatch({ key: "UP_ECHO" });
  expect(answer).toMatchObject({
    error: "upstream_error",
    ran: false,
    message: expect.stringContaining("refused"),
  });
});

test.each([
  [{ server: null }, "server does not fit"],
  [{ server: { command: "x", environment: {} } }, "environment"],
  [{ server: { command: "x", args: ["$1"] } }, "never into server"],
  [{ server: { url: "https://$HOST/mcp" } }, "fixed host"],
  [{ server: { url: "https://me:pass@example.com/mcp" } }, "no password"],
  [{ server: { command: "x" }, auth: "bearer:KEY" }, "only to a server with a url"],
  [{ server: { command: "x" }, target: "" }, "no target"],
])("the row %j is refused", async (fields, cause) => {
  const owner = await startServer();
  const answer = await owner.request("PUT", "/api/directory/BAD", {
    type: "mcp",
    target: "a",
    content: block({}),
    ...fields,
  });
  expect(answer).toMatchObject({ error: "invalid_row", message: expect.stringContaining(cause) });
});
