import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/kernel/json.js";
import { envOf, runCli } from "../support/cli.js";
import { freePort } from "../support/free-port.js";
import { connectMcpStdio, eventually, heldCalls, REVISIONS, rpc, toolRow } from "../support/mcp.js";
import { startServer } from "../support/server.js";
import { newStorage } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const AWKWARD = 'a|b "c"\n$1 \0 \u2028 🙂';
const HANDSHAKE = [
  rpc(0, "initialize", {
    protocolVersion: REVISIONS[0],
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  }),
  rpc(undefined, "notifications/initialized"),
];

/** Pipes messages through `grammar mcp` and closes its input at once. Every line that it writes must be JSON. */
async function pipe(messages, env, flags = []) {
  const input = messages
    .map((message) => (typeof message === "string" ? message : stringifyJson(message)))
    .join("\n");
  const { code, stdout, stderr } = await runCli(["mcp", ...flags], { input, env });
  expect(code, stderr).toBe(0);
  const replies = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  return replies.sort((first, second) => (first.id ?? -1) - (second.id ?? -1));
}

describe.each(REVISIONS)("%s", (revision) => {
  test("the official client lists, calls, follows progress and cancels", async () => {
    const held = heldCalls();
    const client = await connectMcpStdio(await startServer({ capabilities: [held.row] }), { revision });
    const errors = [];
    client.onerror = (error) => errors.push(error);
    expect((await client.listTools()).tools[0].name).toBe("DIR_SEARCH");
    await expect(client.callTool({ name: "écho" })).rejects.toMatchObject({ data: { error: "unknown_key" } });

    const cancelling = new AbortController();
    const options = { signal: cancelling.signal, onprogress: ({ message }) => cancelling.abort(message) };
    await expect(client.callTool({ name: "HOLD", arguments: { name: "halfway" } }, options)).rejects.toThrow(
      "halfway",
    );
    const { signal } = await held.started("halfway");
    await eventually(() => signal.aborted).toBe(true);

    expect((await client.callTool({ name: "ECHO", arguments: { text: AWKWARD } })).content[0].text).toBe(
      AWKWARD,
    );
    expect(errors).toEqual([]);
  });

  test("with no server running, piped calls are answered before it exits", async () => {
    const echo = (id, text) => rpc(id, "tools/call", { name: "ECHO", arguments: { text } }, revision);
    const opening = revision === REVISIONS[0] ? HANDSHAKE : [rpc(0, "server/discover", {}, revision)];
    const [malformed, opened, digits, awkward, list] = await pipe(
      [
        ...opening,
        "{oops",
        "",
        echo(1, 1234567890123456789n),
        echo(2, AWKWARD),
        rpc(3, "tools/list", {}, revision),
      ],
      envOf(await newStorage()),
      ["--in-process", "--provider", "stripe"],
    );
    expect(malformed).toMatchObject({ id: null, error: { code: -32700 } });
    expect(opened.result.instructions).toContain("DIR_SEARCH");
    expect([digits, awkward].map(({ result }) => result.content[0].text)).toEqual([
      "1234567890123456789",
      AWKWARD,
    ]);
    expect(list.result.tools.at(-1).name).toBe("STRIPE_BALANCE");
  });

  test("a cancellation right behind its call is not lost", async () => {
    const server = await startServer({
      capabilities: [toolRow("FOREVER", () => new Promise(() => {}), { timeoutMs: 600_000 })],
    });
    const replies = await pipe(
      [
        rpc(1, "tools/call", { name: "FOREVER" }, revision),
        rpc(undefined, "notifications/cancelled", { requestId: 1 }),
        rpc(2, "tools/list", {}, revision),
      ],
      { GRAMMAR_URL: server.url, TERMINAL_KEY: server.ownerKey },
    );
    expect(replies.map(({ id }) => id)).toEqual([2]);
  });
});

test("what HTTP refuses becomes the request's own error, with the next step", async () => {
  const server = await startServer({ limits: { request_bytes: 1000 } });
  const stranger = await startUpstream((_request, response) => response.writeHead(502).end("<html>"));
  const request = rpc(1, "tools/call", { name: "ECHO", arguments: { text: "x".repeat(1000) } });
  for (const [GRAMMAR_URL, TERMINAL_KEY, advice] of [
    [server.url, "not-the-owner-key-at-all", /TERMINAL_KEY.*grammar key/],
    [server.url, server.ownerKey, /request_bytes/],
    [`http://127.0.0.1:${await freePort()}`, server.ownerKey, /cannot be reached.*grammar serve/],
    [stranger.url, server.ownerKey, /502.*GRAMMAR_URL/],
  ]) {
    const replies = await pipe([request], { GRAMMAR_URL, TERMINAL_KEY });
    expect(replies).toMatchObject([{ id: 1, error: { message: expect.stringMatching(advice) } }]);
  }
});
