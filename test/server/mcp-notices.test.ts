import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { envOf, spawnCli } from "../support/cli.js";
import { connectMcp, connectMcpStdio, eventually, REVISIONS, rpc } from "../support/mcp.js";
import { block, secondNode, startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const CHANGED = "notifications/tools/list_changed";
const LISTEN = rpc(7, "subscriptions/listen", { notifications: { toolsListChanged: true } }, REVISIONS[1]);
const row = (key, fields) => ({
  key,
  type: "fn",
  target: "echo",
  content: block({ ARGS: "$1 = text" }),
  ...fields,
});

/** Opens a revision's stream by hand. It is there once this resolves. */
async function openStream(server, headers, revision) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const modern = revision >= "2026";
  const response = await fetch(`${server.url}/api/mcp`, {
    signal: stop.signal,
    ...(modern && { method: "POST", body: JSON.stringify(LISTEN) }),
    headers: {
      ...headers,
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": revision,
      ...(modern && { "content-type": "application/json", "mcp-method": LISTEN.method }),
    },
  });
  const stream = { status: response.status, text: "", ended: false, close: () => stop.abort() };
  const read = async () => {
    for await (const chunk of response.body) stream.text += Buffer.from(chunk).toString();
  };
  const end = () => Object.assign(stream, { ended: true });
  read().then(end, end);
  return Object.assign(stream, { notices: () => stream.text.split(CHANGED).length - 1 });
}

describe.each(REVISIONS)("%s", (revision) => {
  async function hearing(client) {
    const heard = [];
    client.setNotificationHandler(CHANGED, (notice) => void heard.push(notice));
    if (revision >= "2026") await client.listen({ toolsListChanged: true });
    expect(client.getServerCapabilities().tools).toEqual({ listChanged: true });
    await client.listTools();
    return heard;
  }

  test("the official client hears of a row that another server wrote, over HTTP and stdio", async () => {
    const server = await startServer();
    const other = await secondNode(server);
    const clients = [await connectMcp(server, { revision }), await connectMcpStdio(server, { revision })];
    const heard = await Promise.all(clients.map(hearing));
    await other.putRow(row("LATE", { tier: "core" }));
    await eventually(() => heard.map(({ length }) => length)).toEqual([1, 1]);
    for (const client of clients)
      expect((await client.listTools()).tools.map(({ name }) => name)).toContain("LATE");
  });

  test("a caller hears only of its own list, and its stream ends with its token", async () => {
    const server = await startServer();
    const [narrow, witness] = [await mint(server, "row:MINE"), await mint(server, "pfx:OTHER")];
    const { hash } = await server.putRow(row("MINE"));
    const own = await openStream(server, narrow.headers, revision);
    const seen = await openStream(server, witness.headers, revision);
    await server.result("DIR_PATCH", { key: "MINE", expected_hash: hash, timeout_ms: 5000 });
    for (const count of [1, 2]) {
      await server.putRow(row(`OTHER_${count}`, { tier: "core" }));
      await eventually(seen.notices).toBe(count);
    }
    expect(own.notices()).toBe(0);
    const expected_hash = (await server.get("/api/directory/MINE")).hash;
    await server.result("DIR_PATCH", { key: "MINE", expected_hash, effect: "read" });
    await eventually(own.notices).toBe(1);
    await server.result("TOKEN_REVOKE", narrow.id);
    await eventually(() => own.ended).toBe(true);
    expect([seen.ended, seen.notices()]).toEqual([false, 2]);
    await server.close();
    await eventually(() => seen.ended).toBe(true);
  });

  test("streams are bounded, and a closed one frees its place", async () => {
    const server = await startServer({ limits: { mcp_streams: 2, mcp_streams_per_token: 1 } });
    const tokens = [await mint(server, "read"), await mint(server, "read"), await mint(server, "read")];
    tokens.push(await mint(tokens[0], "row:ECHO"));
    const streams = [];
    for (const index of [0, 0, 3, 1, 2])
      streams.push(await openStream(server, tokens[index].headers, revision));
    expect(streams.map(({ status }) => status)).toEqual([200, 413, 413, 200, 413]);
    streams[0].close();
    await eventually(async () => (await openStream(server, tokens[2].headers, revision)).status).toBe(200);
  });

  test("the relay reopens its stream after a restart, and tells of a change made meanwhile", async () => {
    const server = await startServer();
    const other = await startServer(server.storage);
    const heard = await hearing(await connectMcpStdio(server, { revision }));
    await server.close();
    await other.putRow(row("MISSED", { tier: "core" }));
    await startServer({ ...server.storage, port: Number(new URL(server.url).port) });
    await eventually(() => heard.length).toBe(1);
    await other.putRow(row("NEXT", { tier: "core" }));
    await eventually(() => heard.length).toBe(2);
  });

  test("an open stream does not keep the relay from exiting", async () => {
    const server = await startServer();
    const relay = spawnCli(["mcp"], { env: envOf(server.storage) });
    const clientInfo = { name: "test", version: "1" };
    const messages =
      revision >= "2026"
        ? [LISTEN]
        : [
            rpc(1, "initialize", { protocolVersion: revision, capabilities: {}, clientInfo }),
            { jsonrpc: "2.0", method: "notifications/initialized" },
            rpc(2, "ping"),
          ];
    const lines = [];
    createInterface(relay.stdout).on("line", (line) => lines.push(line));
    for (const message of messages) relay.stdin.write(`${JSON.stringify(message)}\n`);
    await eventually(() => lines.length).toBe(revision >= "2026" ? 1 : 2);
    await server.putRow(row("LATE", { tier: "core" }));
    await eventually(() => lines.at(-1)).toContain(CHANGED);
    relay.stdin.end();
    expect(await once(relay, "exit")).toEqual([0, null]);
  });
});
