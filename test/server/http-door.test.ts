import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { convertOpenApi } from "../../src/features/import/openapi/convert.js";
import { verifiedChain } from "../support/chain.js";
import { startServer } from "../support/server.js";

/** `fetch` will not send a Host header of one's choosing, nor a body of no stated length. */
function rawPost(server, headers, chunks = ['{"key":"ECHO","body":"hi"}']) {
  return new Promise((resolve, reject) => {
    const options = {
      method: "POST",
      agent: false,
      headers: { "x-terminal-key": server.ownerKey, ...headers },
    };
    const outgoing = request(`${server.url}/api/dispatch`, options, (response) => resolve(json(response))).on(
      "error",
      reject,
    );
    for (const chunk of chunks) outgoing.write(chunk);
    outgoing.end();
  });
}

test("a wrong credential is refused with the right header's name", async () => {
  const server = await startServer();
  for (const headers of [
    {},
    { "x-terminal-key": "wrong" },
    { "x-terminal-key": "" },
    { authorization: `Bearer ${server.ownerKey}` },
    { authorization: "Bearer x" },
  ]) {
    const answer = await server.keyless.dispatch({ key: "DIR_SEARCH", body: "echo" }, headers);
    expect([answer.http.status, answer.error, answer.ran, answer.receipt]).toEqual([
      401,
      "unauthorized",
      false,
      undefined,
    ]);
    expect(answer.fix).toContain("x-terminal-key");
  }
  for (const [method, path] of [
    ["GET", "/api/vault"],
    ["GET", "/api/work/audit"],
    ["GET", "/api/receipts"],
    ["PUT", "/api/directory/X"],
  ]) {
    expect((await server.keyless.request(method, path)).http.status, path).toBe(401);
  }
  expect(await server.get(`/api/directory?share=${server.ownerKey}`)).toMatchObject({
    error: "unauthorized",
    message: expect.stringContaining("URL"),
  });
});

test("a malformed request gets the protocol's error, a next step and a receipt", async () => {
  const server = await startServer();
  const cases = [
    ['{"key": "ECHO",', 400, "bad_request", "JSON"],
    [Buffer.from([0x22, 0xff, 0x22]), 400, "bad_request", "UTF-8"],
    ["[]", 400, "bad_request", "object"],
    ["", 400, "bad_request", "no key"],
    [{ key: 7 }, 400, "bad_request", "key"],
    [{ key: "ECHO", body: {} }, 400, "bad_request", "body"],
    [{ key: "ECHO", bdoy: "x" }, 400, "bad_request", "bdoy"],
    [{ key: "ECHO", body: "x", args: ["x"] }, 400, "bad_request", "both"],
    [{ key: "ECHO", emit: "x" }, 400, "bad_request", "emit"],
    [{ key: "ECHO", body: "x", select: "[[" }, 400, "bad_request", "JMESPath"],
    [{ key: "ECHO" }, 400, "bad_arguments", "text"],
    [{ key: "\0\ud800".repeat(1000) }, 404, "unknown_key", "No row"],
    [`{"key":"ECHO","args":${"[".repeat(100_000)}`, 413, "too_large", "json_depth"],
    [{ emit: "[ECHO]x[/ECHO]".repeat(51) }, 413, "too_large", "tags"],
  ];
  for (const [body, status, error, cause] of cases) {
    const answer = await server.dispatch(body);
    expect(answer, cause).toMatchObject({
      ok: false,
      ran: false,
      error,
      message: expect.stringContaining(cause),
      fix: expect.stringMatching(/\w/),
    });
    expect([answer.http.status, (await server.get(`/api/receipts/${answer.receipt}`)).state]).toEqual([
      status,
      "failed",
    ]);
  }
  expect(await verifiedChain(server)).toHaveLength(cases.length + 1);
  expect(await server.get("/api/nothing")).toMatchObject({ error: "not_found" });
  expect(await server.dispatch('\uFEFF{"key":"echo","body":"hi"}\r\n')).toMatchObject({
    key: "ECHO",
    result: "hi",
  });
});

test("an unknown key suggests rows by spelling and by meaning", async () => {
  const server = await startServer();
  expect((await server.dispatch({ key: "EHCO" })).did_you_mean).toContain("ECHO");
  expect((await server.dispatch({ key: "GET_STRIPE_MONEY" })).did_you_mean[0]).toBe("STRIPE_BALANCE");
});

test("a body over the limit is refused, whether or not it states its length", async () => {
  const server = await startServer({ limits: { request_bytes: 1000 } });
  const call = { key: "ECHO", body: "x".repeat(2000) };
  for (const answer of [
    await server.dispatch(call),
    await rawPost(server, {}, [JSON.stringify(call), " "]),
  ]) {
    expect(answer).toMatchObject({ error: "too_large", limit: "request_bytes", maximum: 1000 });
  }
});

test("another site's page, or a name pointed at this address, is refused even with the key", async () => {
  const server = await startServer({ allowHost: ["Grammar.Internal"] });
  for (const headers of [
    { host: "evil.example" },
    { host: "localhost.evil.example" },
    { origin: "https://evil.example" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
  ]) {
    expect(await rawPost(server, headers)).toMatchObject({ error: "forbidden" });
  }
  for (const headers of [{ host: "localhost:8787" }, { host: "grammar.internal" }, { origin: server.url }]) {
    expect(await rawPost(server, headers)).toMatchObject({ result: "hi" });
  }
});

test("tags run in order, and those that may not run are listed with the reason", async () => {
  const server = await startServer();
  const emit = [
    "First [ECHO]one [DIR_GET]ECHO[/DIR_GET] `x`[/ECHO], then [NOPE][/NOPE] and [ECHO]a [\\/ECHO] b[/ECHO].",
    "`[ECHO]span[/ECHO]` [echo]lower[/echo] [REPLY][ECHO]reply[/ECHO][/REPLY]",
    "```\n[ECHO]fence[/ECHO]\n```",
    "[ECHO]type [/ECHO] last[/ECHO] [D1_QUERY]unclosed",
  ].join("\n");
  const { runs, ignored } = await server.dispatch({ emit });
  expect(runs.map((run) => run.result ?? run.error)).toEqual([
    "one [DIR_GET]ECHO[/DIR_GET] `x`",
    "unknown_key",
    "a [/ECHO] b",
    "bad_request",
  ]);
  expect(runs[3]).toMatchObject({ ran: false, fix: expect.stringContaining("[\\/ECHO]") });
  expect(ignored.map(({ reason }) => reason)).toEqual(
    ["code span", "upper case", "REPLY", "code fence", "unclosed"].map((word) =>
      expect.stringContaining(word),
    ),
  );
});

test("the DISPATCH wrappers leave the called row's receipt, and the reading one refuses writes", async () => {
  const server = await startServer();
  const answer = await server.dispatch({ key: "DISPATCH_READ", body: "echo|a|b" });
  expect(await server.get(`/api/receipts/${answer.receipt}`)).toMatchObject({
    key: "ECHO",
    args: { text: "a|b" },
    parent: null,
  });
  for (const args of [
    ["VAULT_SET", ["NAME", "value"]],
    ["DISPATCH", { key: "VAULT_SET", args: ["NAME", "value"] }],
  ]) {
    expect(await server.dispatch({ key: "DISPATCH_READ", args })).toMatchObject({
      error: "scope_mismatch",
      ran: false,
    });
  }
  expect(await server.dispatch({ key: "DISPATCH", body: `${"DISPATCH|".repeat(9)}ECHO|deep` })).toMatchObject(
    { limit: "call_depth" },
  );
});

test("the server describes its own routes well enough to be imported and called", async () => {
  const server = await startServer();
  expect(await server.keyless.get("/healthz")).toEqual({ ok: true });
  const read = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());
  const { rows, skipped } = await convertOpenApi(new URL(`${server.url}/api/openapi.json`), {
    provider: "self",
    read,
    auth: 'headers:{"x-terminal-key":"$OWN"}',
  });
  expect(skipped).toEqual([]);
  await server.setSecret("OWN", server.ownerKey);
  expect(await server.request("POST", "/api/directory", { rows })).toMatchObject({ ok: true });
  expect(await server.result("SELF_DIR_GET", { key: "ECHO" })).toMatchObject({ key: "ECHO" });
  expect(await server.result("SELF_DISPATCH", { key: "ECHO", body: "round" })).toMatchObject({
    result: "round",
  });
});
