import { once } from "node:events";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { logStream } from "../../src/hosts/node/log-stream.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { Log } from "../../src/hosts/shared/log.js";
import { envOf, runCliProcess, spawnCli } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { flowRow } from "../support/flows.js";
import { connectMcp, REVISIONS, toolRow } from "../support/mcp.js";
import { httpUpstream, putToolRows } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { newStorage, onWorkerd } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const TRACE = "0123456789abcdef0123456789abcdef";
const SPAN = "00000000000000a1";
const traceparent = `00-${TRACE}-${SPAN}-01`;
const ONWARD = new RegExp(`^00-${TRACE}-(?!${SPAN})[\\da-f]{16}-01$`);

function captureLog() {
  const lines = [];
  vi.spyOn(logStream, "write").mockImplementation((entry) => lines.push(JSON.parse(JSON.stringify(entry))));
  return lines;
}

describe("the log", () => {
  test("has failed calls and faults under their receipts, and nothing that was sent", async () => {
    const lines = captureLog();
    const fail = ({ text }) => {
      throw new Error(`No ${text} at https://me:hunter2@api.test/v1?key=in-query with ${server.ownerKey}`);
    };
    const broken = toolRow("BROKEN", fail, { args: { text: z.string().describe("any") } });
    const server = await startServer({ logLevel: "warn", capabilities: [broken] });
    await server.result("ECHO", "a success");
    const { receipt } = await server.dispatch({ key: "BROKEN", body: "an-argument" }, { traceparent });
    const unknown = await server.dispatch({ key: "MISPLACED_TEXT" });
    await server.keyless.get("/web/run/ECHO?share=in-query");
    const call = {
      receipt,
      key: "BROKEN",
      actor: "owner",
      state: "failed",
      error: "internal",
      trace_id: TRACE,
    };
    expect(lines).toMatchObject([
      { level: "error", event: "fault", ...call, fault: expect.stringContaining("api.test/v1") },
      { level: "warn", event: "call", ...call, address: "127.0.0.1", ms: expect.any(Number) },
      { receipt: unknown.receipt, error: "unknown_key" },
      { actor: "anonymous", state: "denied", error: "unauthorized" },
    ]);
    expect(JSON.stringify(lines)).not.toMatch(/an-argument|hunter2|in-query|MISPLACED/);
    expect(JSON.stringify(lines)).not.toContain(server.ownerKey);
  });

  test("hides an argument that a fault quotes as JSON", () => {
    const lines = captureLog();
    const text = 'first "line"\nsecond\\line';
    new Log("error", logStream).fault(new Error(`Bad: ${JSON.stringify({ text })}`), undefined, [text]);
    expect(lines[0].fault).toContain('Bad: {"text":"[not logged]"}');
  });

  test("hides the part of an argument that a fault quotes, and keeps the stack", async () => {
    const lines = captureLog();
    const parses = toolRow("PARSES", ({ text }) => JSON.parse(text), {
      args: { text: z.string().describe("the JSON") },
      example: "1",
    });
    const server = await startServer({ logLevel: "error", capabilities: [parses] });
    await server.dispatch({
      key: "PARSES",
      args: ["salary-of-Ada is in observing.test.ts, and goes on at length"],
    });
    expect(lines[0].fault).toMatch(/"\[not logged\]"\.\.\. is not valid JSON\n[\s\S]*observing\.test\.ts/);
    expect(lines[0].fault).not.toContain("salary");
  });

  test("a reader who pauses or leaves costs only lines, and a command logs no calls", async () => {
    const env = { ...envOf(await newStorage(onTestFinished)), TERMINAL_KEY: "k".repeat(32) };
    const command = await runCliProcess(["call", "NO_SUCH_ROW"], { env });
    expect([command.code, command.stderr.includes('"event"')]).toEqual([1, false]);

    const start = async () => {
      const child = spawnCli(["serve", "--json", "--port", "0", "--log-level", "info"], { env });
      const [line] = await once(createInterface(child.stdout), "line");
      const owner = clientOf(JSON.parse(line).url, { "x-terminal-key": env.TERMINAL_KEY });
      // Each batch logs 250 lines.
      const flood = (batches) =>
        Promise.all(Array.from({ length: batches }, () => owner.result("MANY", [Array(249).fill("x")])));
      return { child, owner, flood };
    };
    const { child, owner, flood } = await start();
    await owner.putRow(flowRow("MANY", "MERGE: items=$1 > JSON: items > EACH: ECHO: x", "$1 = items (json)"));
    await flood(24);
    const entries = [];
    const reader = createInterface(child.stderr).on("line", (line) => entries.push(JSON.parse(line)));
    await expect.poll(() => entries.at(-1)?.event, { timeout: 30_000 }).toBe("lines_dropped");
    expect(entries.length - 1 + entries.at(-1).count).toBe(24 * 250 + 1);
    expect(entries[0]).toMatchObject({
      time: expect.any(String),
      level: "info",
      key: "DIR_PUT",
      state: "ok",
    });

    reader.pause();
    await flood(6);
    child.kill();
    expect(await once(child, "exit")).toEqual([0, null]);

    const deserted = await start();
    deserted.child.stderr.destroy();
    for (const word of ["still", "here"]) expect(await deserted.owner.result("ECHO", word)).toBe(word);
  });
});

test("metrics count calls under fixed labels, for the owner or a token that names the row", async () => {
  const [server, upstream] = [
    await startServer({ limits: { requests_in_flight: 1024 } }),
    await httpUpstream(),
  ];
  await putToolRows(server, "UP", upstream.server, ["wait", "release"]);
  const [scraper, broad] = [await mint(server, "row:AUDIT_METRICS"), await mint(server, "read act")];
  expect(await server.keyless.get("/metrics")).toMatchObject({ error: "unauthorized" });
  expect(await broad.get("/metrics")).toMatchObject({ error: "scope_mismatch" });
  await Promise.all(Array.from({ length: 300 }, (_, index) => server.dispatch({ key: `ODD_${index}` })));
  const waiting = server.result("UP_WAIT", { name: "a" });
  await expect.poll(() => upstream.state.waiting.size, { timeout: 30_000 }).toBe(1);

  const newest = async () => (await server.get("/api/receipts?limit=1")).receipts[0].id;
  const before = await newest();
  expect(before).toMatch(/^inv_/);
  const { headers, text } = (await scraper.get("/metrics")).http;
  expect(await newest()).toBe(before);
  expect(headers.get("content-type")).toContain("text/plain; version=0.0.4");
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'grammar_calls_total{type="none",state="failed"} 300',
      'grammar_calls_total{type="fn",state="denied"} 2',
      'grammar_call_duration_seconds_count{type="none"} 300',
      "grammar_calls_in_flight 1",
      "grammar_upstream_sessions 1",
    ]),
  );
  expect(/^process_resident_memory_bytes \d+/m.test(text)).toBe(!onWorkerd);
  expect(text).not.toContain("ODD_");
  await server.result("DISPATCH", { key: "UP_RELEASE", args: { name: "a" } });
  await waiting;
  expect((await server.get("/metrics")).http.text).toMatch(/type="mcp",state="ok"} 2\n[\s\S]*in_flight 0\n/);
});

test("a valid trace goes on to upstreams, from a header or _meta and through a flow", async () => {
  const [server, api, tools] = [await startServer(), await startUpstream(), await httpUpstream()];
  await server.putRow({ key: "API", type: "http", target: `GET ${api.url}/`, content: block({}) });
  await putToolRows(server, "UP", tools.server, ["echo"]);
  await server.putRow(flowRow("BOTH", "API: > UP_ECHO:"));
  const passedOn = () => {
    const call = tools.requests.findLast(({ body }) => body.includes("tools/call"));
    return [api.requests.at(-1).headers, call.headers, JSON.parse(call.body).params._meta].map((fields) => [
      fields.traceparent,
      fields.tracestate,
    ]);
  };
  const send = async (headers) => {
    expect(await server.dispatch({ key: "BOTH" }, headers)).toMatchObject({ ok: true });
    return passedOn();
  };
  const everywhere = (state) => Array(3).fill([expect.stringMatching(ONWARD), state]);
  expect(await send({ traceparent, tracestate: "a=1, b@c=2" })).toEqual(everywhere("a=1, b@c=2"));
  expect(passedOn()[0][0]).not.toBe(passedOn()[1][0]);
  expect(await send({ traceparent: `01-${TRACE}-${SPAN}-09-more`, tracestate: "A" })).toEqual(everywhere());
  for (const invalid of [
    "nonsense",
    traceparent.toUpperCase(),
    `${traceparent}-more`,
    `ff-${TRACE}-${SPAN}-01`,
    `00-${"0".repeat(32)}-${SPAN}-01`,
    `00-${TRACE}-${"0".repeat(16)}-01`,
  ])
    expect(await send({ traceparent: invalid, tracestate: "a=1" })).toEqual(
      Array(3).fill([undefined, undefined]),
    );

  for (const [index, revision] of REVISIONS.entries()) {
    const client = await connectMcp(server, { revision });
    // With a reserved key that it does not know, the door leaves a call to the SDK.
    for (const more of [{}, { "io.modelcontextprotocol/other": 1 }]) {
      const tracestate = `a=${index}${Object.keys(more).length}`;
      await client.callTool({ name: "BOTH", _meta: { traceparent, tracestate, ...more } });
      expect(passedOn()).toEqual(everywhere(tracestate));
    }
  }
});

describe("--trust-proxy", () => {
  const guess = (server, forwarded) =>
    server.dispatch({ key: "ECHO" }, { "x-terminal-key": "wrong", "x-forwarded-for": forwarded });

  test("the client is the first hop from the right that is not trusted, and has its own rate", async () => {
    const lines = captureLog();
    const trustProxy = ["127.0.0.1", "10.0.0.0/8", "fd00::/8"];
    const server = await startServer({
      trustProxy,
      logLevel: "warn",
      limits: { auth_failures_per_minute: 1 },
    });
    for (const [forwarded, address, error] of [
      ["192.0.2.1", "192.0.2.1", "unauthorized"],
      ["192.0.2.9, 192.0.2.1:5000, 10.1.2.3, fd00::1", "192.0.2.1", "rate_limited"],
      ["::ffff:192.0.2.1", "192.0.2.1", "rate_limited"],
      ["192.0.2.1,[2001:DB8:0::1]:443", "2001:db8::1", "unauthorized"],
      ["192.0.2.3, unknown, 10.1.2.3", "10.1.2.3", "unauthorized"],
      ["", "127.0.0.1", "unauthorized"],
    ]) {
      await guess(server, forwarded);
      expect(lines.at(-1), forwarded).toMatchObject({ address, error });
    }
  });

  test.each([[[]], [["10.0.0.0/8"]]])("with %j, a peer's own header is ignored", async (trustProxy) => {
    const server = await startServer({ trustProxy, limits: { auth_failures_per_minute: 1 } });
    await guess(server, "192.0.2.1");
    expect(await guess(server, "192.0.2.2")).toMatchObject({ error: "rate_limited" });
  });

  test("a value that cannot be used is refused by name", () => {
    for (const value of ["true", "proxy.test", "10.0.0.0/33", "10.1", "::1/129"])
      expect(() => resolveSettings({ "trust-proxy": value }, {})).toThrow("--trust-proxy");
    expect(() => resolveSettings({ "log-level": "loud" }, {})).toThrow("--log-level");
  });
});
