import { expect, test } from "vitest";
import { httpUpstream, putToolRows, tool } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

/** A server with sessions. `answer` gives a request's `{status, …message}`, and by default an empty result. */
async function scriptedUpstream(answer) {
  const methods = [];
  const { url } = await startUpstream((request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const { id, method, params } = JSON.parse(request.body);
    methods.push(method);
    if (id === undefined) return void response.writeHead(202).end();
    const serverInfo = { name: "scripted", version: "1" };
    const opening = { result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo } };
    const { status = 200, ...message } =
      method === "initialize" ? opening : (answer(method, params) ?? { result: {} });
    response.writeHead(status, { "content-type": "application/json", "mcp-session-id": "one" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id, ...message }));
  });
  return { server: { url }, count: (name) => methods.filter((method) => method === name).length };
}

test("a call that is refused with 400 or 404 is sent once, and its session stays", async () => {
  const owner = await startServer();
  const upstream = await scriptedUpstream((method, params) =>
    method === "tools/call" ? params.arguments : undefined,
  );
  await putToolRows(owner, "UP", upstream.server, ["save"]);
  const error = { code: -32602, message: "No such session of the conference.", data: "x".repeat(30_000) };
  const refusals = [
    { status: 400, id: null, error: { code: -32000, message: "Bad Request" } },
    { status: 404, error: "No such page." },
    { status: 400, id: null, error },
    { status: 400, error },
    { status: 400, error: { code: -32602, message: "Invalid params" } },
  ];
  for (const args of refusals) {
    const failure = await owner.dispatch({ key: "UP_SAVE", args });
    expect(failure).toMatchObject({
      error: "upstream_error",
      status: args.status,
      body: { error: args.error },
    });
  }
  expect([upstream.count("tools/call"), upstream.count("initialize")]).toEqual([5, 1]);
  await owner.result("UP_SAVE", { result: { content: [] } });
  expect((await owner.dispatch({ key: "UP_SAVE", args: { status: 400, error } })).message).toContain(
    error.message,
  );
  expect((await owner.result("DIR_UPSTREAMS", {})).hand_written).toMatchObject([
    { state: "idle", failures: 0 },
  ]);
});

test("a session that is forgotten in JSON-RPC's words is opened again", async () => {
  const owner = await startServer();
  const upstream = await scriptedUpstream(() =>
    upstream.count("initialize") === 1
      ? { status: 400, id: null, error: { code: -32602, message: "Invalid session ID" } }
      : { result: { content: [{ type: "text", text: "saved" }] } },
  );
  await putToolRows(owner, "UP", upstream.server, ["save"]);
  expect(await owner.result("UP_SAVE", {})).toBe("saved");
});

test("an empty or repeated cursor is followed for as long as it brings tools", async () => {
  const owner = await startServer();
  const page = (name, nextCursor) => ({ result: { tools: [tool(name)], nextCursor } });
  const invalid = { error: { code: -32602, message: "Invalid cursor" } };
  for (const [name, pages, tools] of [
    ["empty", [page("a", ""), page("b")], 2],
    ["scroll", [page("a", "s"), page("b", "s"), page("c", "s"), page("c", "s")], 3],
    ["restarts", [page("a", ""), page("a", "")], 1],
    ["refuses", [page("a", ""), invalid], 1],
  ]) {
    const { server } = await scriptedUpstream(() => pages.shift());
    expect(await owner.result("DIR_IMPORT_MCP", { name, server })).toMatchObject({ tools, skipped: [] });
  }
});

test("an unknown block, an answer outside content, and nulls in the data all arrive", async () => {
  const owner = await startServer();
  await putToolRows(owner, "UP", (await httpUpstream()).server, ["give"]);
  const give = (result) => owner.result("UP_GIVE", { result });
  const [said, video] = [
    { type: "text", text: "Saved." },
    { type: "video", url: "https://a.example/v" },
  ];
  expect(await give({ content: [said, video] })).toEqual({
    content: [said, { type: "text", text: JSON.stringify(video) }],
  });
  expect(await give({ toolResult: { id: 7 } })).toEqual({ toolResult: { id: 7 } });
  expect(await give({ content: null, structuredContent: { next: null } })).toEqual({ next: null });
});
