import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/kernel/json.js";
import { connectMcp, eventually, heldCalls, REVISIONS, rpc, toolRow } from "../support/mcp.js";
import { block, startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const BYTES = Buffer.from([0x89, 0x50, 0x00, 0xff, 0xfe]);
const base64 = BYTES.toString("base64");
const [LEGACY, MODERN] = REVISIONS;

const bodyOf = (result) => JSON.parse(result.content[0].text);
const hold = (client, name, options) => client.callTool({ name: "HOLD", arguments: { name } }, options);

/** Posts as a client would, without the SDK, which cannot write long integers or bad requests. */
function post(server, message, { headers, signal, path = "/api/mcp" } = {}) {
  const version = message.params?._meta?.["io.modelcontextprotocol/protocolVersion"];
  return fetch(server.url + path, {
    method: "POST",
    signal,
    body: typeof message === "string" ? message : stringifyJson(message),
    headers: {
      authorization: `Bearer ${server.ownerKey}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...(version && { "mcp-protocol-version": version, "mcp-method": message.method }),
      ...(version && message.params.name && { "mcp-name": message.params.name }),
      ...headers,
    },
  });
}

async function withApi(handler, row = () => ({})) {
  const [server, api] = await Promise.all([startServer(), startUpstream(handler)]);
  await server.putRow({
    key: "API",
    type: "http",
    target: `GET ${api.url}/`,
    content: block({}),
    ...row(api),
  });
  return { server, api };
}

describe.each(REVISIONS)("%s", (revision) => {
  test("an unlisted row is called in any letter case, directly or by wrapper, with a receipt", async () => {
    const { server } = await withApi(() => ({ name: null }));
    const client = await connectMcp(server, { revision });
    for (const call of [{ name: "aPi" }, { name: "dispatch_read", arguments: { key: "api", args: {} } }]) {
      const result = await client.callTool(call);
      expect(result).toMatchObject({ isError: false, content: [{ type: "text", text: '{"name":null}' }] });
      expect(result.structuredContent).toBeUndefined();
      expect(await server.get(`/api/receipts/${result._meta.receipt}`)).toMatchObject({
        key: "API",
        state: "ok",
      });
    }
  });

  test("failures reach the model whole, and only an unknown tool is a protocol error", async () => {
    const { server } = await withApi((_request, response) => response.writeHead(503).end("busy"));
    const client = await connectMcp(server, { revision });
    for (const [name, args, error] of [
      ["ECHO", {}, "bad_arguments"],
      ["API", {}, "upstream_error"],
      ["DISPATCH", { key: "ECHOO" }, "unknown_key"],
    ]) {
      const result = await client.callTool({ name, arguments: args });
      expect(result).toMatchObject({ isError: true, _meta: { receipt: expect.stringMatching(/^inv_/) } });
      expect(bodyOf(result)).toMatchObject({ error, fix: expect.any(String), receipt: result._meta.receipt });
    }
    await expect(client.callTool({ name: "ECHOO" })).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining("Try ECHO"),
      data: { did_you_mean: expect.arrayContaining(["ECHO"]), receipt: expect.stringMatching(/^inv_/) },
    });
  });

  test("long integers keep their digits both ways", async () => {
    const { server, api } = await withApi(
      ({ body }, response) => response.end(body),
      ({ url }) => ({ target: `POST ${url}/`, content: block({ ARGS: "$1 = id (integer)" }, '{"id":$1}') }),
    );
    const id = 1234567890123456789n;
    for (const params of [
      { name: "API", arguments: { id } },
      { name: "DISPATCH", arguments: { key: "API", args: { id } } },
    ]) {
      const response = await post(server, rpc(1, "tools/call", params, revision));
      expect(await response.text()).toContain(JSON.stringify(`{"id":${id}}`));
      expect(api.requests.at(-1).body).toBe(`{"id":${id}}`);
    }
  });

  test("bytes become a block of their kind", async () => {
    const { server } = await withApi(
      ({ url }, response) => response.setHeader("content-type", decodeURIComponent(url.slice(1))).end(BYTES),
      ({ url }) => ({ target: `GET ${url}/$1`, content: block({ ARGS: "$1 = type" }) }),
    );
    const client = await connectMcp(server, { revision });
    const blocksOf = async (type) => (await client.callTool({ name: "API", arguments: { type } })).content;
    expect(await blocksOf("image/png")).toEqual([{ type: "image", mimeType: "image/png", data: base64 }]);
    expect(await blocksOf("audio/wav")).toEqual([{ type: "audio", mimeType: "audio/wav", data: base64 }]);
    for (const mimeType of ["application/pdf", "image/tiff"])
      expect(await blocksOf(mimeType)).toMatchObject([
        { type: "resource", resource: { mimeType, blob: base64 } },
      ]);
  });

  test("of two clients with one key and one request id, only the one that cancels is stopped", async () => {
    const held = heldCalls();
    const server = await startServer({ capabilities: [held.row] });
    const [first, second] = await Promise.all([1, 2].map(() => connectMcp(server, { revision })));
    const cancelling = new AbortController();
    const updates = [];
    const cancelled = hold(first, "first", { signal: cancelling.signal });
    const kept = hold(second, "second", { onprogress: (update) => updates.push(update) });
    const calls = [await held.started("first"), await held.started("second")];
    await eventually(() => updates).toEqual([{ progress: 1, total: 2, message: "second" }]);
    cancelling.abort();
    await expect(cancelled).rejects.toThrow();
    await eventually(() => calls.map(({ signal }) => signal.aborted)).toEqual([true, false]);
    calls[1].finish();
    expect((await kept).content[0].text).toBe("second");
  });

  test("a disconnect cancels only since 2026-07-28", async () => {
    const held = heldCalls();
    const server = await startServer({ capabilities: [held.row] });
    const connection = new AbortController();
    await post(
      server,
      rpc(1, "tools/call", { name: "HOLD", arguments: { name: "a" } }, revision),
      connection,
    );
    const call = await held.started("a");
    connection.abort();
    if (revision === LEGACY) {
      await (await connectMcp(server)).listTools();
      call.finish();
    }
    const states = async () =>
      (await server.get("/api/receipts?key=HOLD")).receipts.map(({ state }) => state);
    await eventually(states).toEqual([revision === LEGACY ? "ok" : "failed"]);
  });

  test("a call that is running when the server stops is still answered", async () => {
    const held = heldCalls();
    const server = await startServer({ capabilities: [held.row] });
    const result = hold(await connectMcp(server, { revision }), "last");
    const call = await held.started("last");
    const closing = server.close();
    call.finish();
    expect((await result).content[0].text).toBe("last");
    await closing;
  });
});

test("arguments are held to the original schema, under their published names or their own", async () => {
  const input_schema = {
    type: "object",
    properties: { "item[sku]": { type: "string" }, ean: { type: "integer", exclusiveMinimum: 2 } },
    oneOf: [{ required: ["item[sku]"] }, { required: ["ean"] }],
  };
  const { server, api } = await withApi(undefined, ({ url }) => ({
    target: `GET ${url}/?sku=$1&ean=$2`,
    input_schema,
  }));
  const client = await connectMcp(server);
  const call = (args) => client.callTool({ name: "API", arguments: args });
  for (const args of [{}, { ean: 2 }, { item_sku: "a", ean: 3 }])
    expect(bodyOf(await call(args)).error).toBe("bad_arguments");
  for (const args of [{ item_sku: "a" }, { "item[sku]": "b" }, { ean: 3 }]) await call(args);
  expect(api.requests.map(({ url }) => url)).toEqual(["/?sku=a", "/?sku=b", "/?ean=3"]);
});

test("a list keeps its files in order, and JSON that only resembles a file stays text", async () => {
  const image = { mime_type: "image/png", base64 };
  const lookalikes = [
    { ...image, name: "logo" },
    { ...image, base64: "not base64!" },
  ];
  const client = await connectMcp((await withApi(() => ["look", image, ...lookalikes])).server);
  expect((await client.callTool({ name: "API" })).content).toEqual([
    { type: "text", text: "look" },
    { type: "image", mimeType: "image/png", data: base64 },
    ...lookalikes.map((value) => ({ type: "text", text: JSON.stringify(value) })),
  ]);
});

test("a long result is cut short, and its receipt reads on", async () => {
  const items = Array.from({ length: 5000 }, (_, id) => ({ id }));
  const client = await connectMcp(await startServer({ capabilities: [toolRow("BIG", () => ({ items }))] }));
  const { content, _meta } = await client.callTool({ name: "BIG" });
  expect(content[0].text.length).toBeLessThanOrEqual(20_000);
  expect(content[0].text).toContain(`RECEIPT_READ takes receipt|select|offset: ${_meta.receipt}`);
  const last = await client.callTool({
    name: "RECEIPT_READ",
    arguments: { receipt: _meta.receipt, select: "items[-1]" },
  });
  expect(bodyOf(last)).toEqual({ id: 4999 });
});

test("a cancelled request's stream ends without a response", async () => {
  const held = heldCalls();
  const server = await startServer({ capabilities: [held.row] });
  const response = await post(server, rpc(7, "tools/call", { name: "HOLD", arguments: { name: "a" } }));
  await held.started("a");
  const notice = await post(server, rpc(undefined, "notifications/cancelled", { requestId: 7 }));
  expect([notice.status, await response.text()]).toEqual([202, ""]);
});

test("requests that are not MCP get JSON-RPC errors", async () => {
  const server = await startServer({ limits: { request_bytes: 2000 } });
  for (const [message, options, status, code] of [
    ['{"jsonrpc":', {}, 400, -32700],
    ["", { path: "/mcp" }, 400, -32700],
    ["null", {}, 400, -32600],
    [rpc(1, "tools/call", { name: "ECHO", arguments: { text: "x".repeat(2000) } }), {}, 413, -32600],
    [rpc(1, "tools/unheard_of", {}, MODERN), {}, 404, -32601],
    [rpc(1, "tools/list", {}, "2027-01-01"), {}, 400, -32022],
    [rpc(1, "tools/list", {}, MODERN), { headers: { "mcp-method": "tools/call" } }, 400, -32020],
  ]) {
    const response = await post(server, message, options);
    expect([response.status, (await response.json()).error.code], stringifyJson(message)).toEqual([
      status,
      code,
    ]);
  }
  expect((await server.get("/api/mcp")).http.status).toBe(405);
  expect((await post(server, rpc(1, "tools/list"), { headers: { authorization: "Bearer no" } })).status).toBe(
    401,
  );
});
