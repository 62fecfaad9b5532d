import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { post, putArticle } from "../support/articles.js";
import { clientOf } from "../support/client.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const MB = 1024 * 1024;
const LARGE = "x".repeat(200_000);
const ECHO = { key: "ECHO", body: "hi" };
const IMAGE = "/a/post/images/large.png";
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const from = (address) => ({ "x-forwarded-for": address });

async function tokenOf(server, grant = {}) {
  const { token, id } = await server.result("TOKEN_MINT", { scope: "act", ...grant });
  const headers = { authorization: `Bearer ${token}` };
  return { ...clientOf(server.url, headers), headers, token, id };
}

/** Promises a body and sends none of it, so any answer was given without reading it. */
async function promiseBody({ url }, path, headers, bytes = 7 * MB) {
  const sent = request(url + path, {
    method: "POST",
    headers: { ...headers, "content-length": bytes },
    agent: false,
  });
  onTestFinished(() => void sent.destroy());
  sent.on("error", () => {}).flushHeaders();
  const [response] = await once(sent, "response");
  return { status: response.statusCode, text: JSON.stringify(await json(response)) };
}

/** Sends requests on one socket, and stops reading at the first piece of an answer. */
async function stall({ url }, line, headers = {}, { body = "", times = 1 } = {}) {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  const fields = Object.entries({ host: "localhost", "content-length": body.length, ...headers });
  const head = fields.map(([name, value]) => `${name}: ${value}\r\n`).join("");
  socket.write(`${line} HTTP/1.1\r\n${head}\r\n${body}`.repeat(times));
  await once(socket, "readable");
  return { socket, status: Number(socket.read(12).toString().slice(9)) };
}

async function serverWithImage(limits) {
  const server = await startServer({
    limits: { request_bytes: 8 * MB, image_bytes: 6 * MB, ...limits },
    trustProxy: ["127.0.0.1"],
  });
  await server.result("ARTICLE_PUT", {
    slug: "post",
    title: "Post",
    markdown: "![A](large.png)\n",
    public: true,
  });
  // The buffers between a Worker and a stalled reader can take 4.9 MB. Three must still fit in half of 32 MB.
  const base64 = Buffer.alloc(5_500_000, "picture").toString("base64");
  await server.result("ARTICLE_IMAGE_PUT", { slug: "post", path: "large.png", base64 });
  async function statusOf(path, headers) {
    const response = await fetch(server.url + path, { headers });
    await response.arrayBuffer();
    return response.status;
  }
  return { ...server, statusOf };
}

test("no route reads a large body for a caller that could not use it", async () => {
  const server = await startServer();
  await putArticle(server, "post", "One block.\n");
  const [spent, limited, revoked] = [
    await tokenOf(server, { uses: 1 }),
    await tokenOf(server, { rate: 1 }),
    await tokenOf(server),
  ];
  for (const caller of [spent, limited]) await caller.result("ECHO", "hi");
  await server.result("TOKEN_REVOKE", [revoked.id]);
  const invitation = await server.result("ARTICLE_INVITE", { slug: "post" });
  for (const path of [
    "/api/dispatch",
    "/mcp",
    "/api/blocks/suggest",
    "/api/directory",
    "/console/actions/grant-preview",
  ]) {
    for (const [headers, reason] of [
      [{}, path === "/mcp" ? "needs a credential" : "when no credential is in a header"],
      [{ "x-terminal-key": "wrong" }, "not this server's owner key"],
      [{ authorization: "Bearer wrong" }, "not known"],
      [revoked.headers, "revoked"],
      [spent.headers, "exhausted"],
      [limited.headers, "rate_limited"],
      [{ authorization: `Bearer ${invitation.token}` }, "for an invitation"],
    ])
      expect((await promiseBody(server, path, headers)).text, path).toContain(reason);
  }
  expect((await promiseBody(server, "/api/blocks/comment", {})).status).toBe(413);
  expect(await spent.result("RECEIPT_LIST", { state: "ok", key: "ECHO" })).toMatchObject({ total: 1 });
});

test("a route's declaration gives its size, and a token in a large body needs a header beside it", async () => {
  const server = await startServer();
  const agent = await tokenOf(server);
  const comment = await promiseBody(server, "/api/blocks/comment", { "x-terminal-key": server.ownerKey });
  expect(comment).toMatchObject({ status: 413, text: expect.stringContaining("on this route") });
  expect(
    await server.request("PUT", "/api/objects/db:notes", { content: LARGE, current_hash: "new" }),
  ).toMatchObject({ ok: true });
  expect(await agent.result("ECHO", LARGE)).toBe(LARGE);

  const call = { key: "ECHO", body: LARGE, capability_token: agent.token };
  const { receipt } = await server.dispatch(call);
  expect((await server.result("RECEIPT_GET", [receipt])).actor).toBe(agent.id);
  const body = ReadableStream.from([Buffer.from(JSON.stringify(call))]);
  const withNoLength = await fetch(`${server.url}/api/dispatch`, { method: "POST", body, duplex: "half" });
  for (const answer of [await server.keyless.dispatch(call), await withNoLength.json()])
    expect(answer).toMatchObject({ error: "unauthorized", fix: expect.stringContaining("Bearer") });
});

test("a row can be tested over REST with an argument as large as it can be called with", async () => {
  const server = await startServer();
  expect(await server.request("POST", "/api/directory/ECHO/test", { args: [LARGE] })).toMatchObject({
    ok: true,
  });
});

test("bodies that never become calls still count against a rate", async () => {
  const server = await startServer({ limits: { keyless_writes_per_minute: 2 } });
  const [agent, limited] = [await tokenOf(server), await tokenOf(server, { rate: 2 })];
  const errorsOf = async (caller, body) => {
    const errors = [];
    for (let count = 0; count < 3; count++) errors.push((await caller.dispatch(body)).error);
    return errors;
  };
  const middling = { key: "ECHO", body: "x".repeat(10_000) };
  expect(await errorsOf(limited, LARGE)).toEqual(["bad_request", "bad_request", "rate_limited"]);
  expect(await errorsOf(server.keyless, { ...middling, capability_token: agent.token })).toEqual(
    Array(3).fill(undefined),
  );
  expect(await errorsOf(server.keyless, middling)).toEqual(["unauthorized", "unauthorized", "rate_limited"]);
  expect(await limited.result("ECHO", "hi")).toBe("hi");
});

test("a visitor can send the longest comment, however its JSON is escaped", async () => {
  const server = await startServer({ limits: { comment_chars: 30_000 } });
  const [{ block_id }] = (await putArticle(server, "post", "One block.\n")).blocks;
  const body = `{"block_id":"${block_id}","body":"${"\\u00e9".repeat(30_000)}"}`;
  expect(await server.keyless.request("POST", "/api/blocks/comment", body)).toMatchObject({ ok: true });
});

test("visitors from many addresses leave half of the requests to tokens", async () => {
  const server = await startServer({ limits: { requests_in_flight: 8 }, trustProxy: ["127.0.0.1"] });
  const agent = await tokenOf(server);
  const refusals = [];
  for (let host = 1; host <= 10; host++)
    promiseBody(server, "/api/blocks/comment", from(`192.0.2.${host}`), 100).then(
      ({ status }) => refusals.push(status),
      () => {},
    );
  await eventually(() => expect(refusals).toEqual(Array(6).fill(429)));
  expect(await Promise.all([1, 2, 3, 4].map(() => agent.result("ECHO", "hi")))).toEqual(Array(4).fill("hi"));
});

test("visitors that do not read hold only their share, and the rest are still served", async () => {
  const server = await serverWithImage({ answer_bytes_in_flight: 32 * MB });
  const agent = await tokenOf(server);
  const stallMany = (count, headers) =>
    Promise.all(Array.from({ length: count }, () => stall(server, `GET ${IMAGE}`, headers)));
  const countOf = (readers, status) => readers.filter((reader) => reader.status === status).length;
  const first = await stallMany(98, from("192.0.2.1"));
  expect([countOf(first, 200), countOf(first, 429)]).toEqual([2, 96]);
  expect(await server.statusOf("/a/post", from("192.0.2.1"))).toBe(200);
  expect(await server.statusOf(IMAGE, from("192.0.2.2"))).toBe(200);

  expect(countOf(await stallMany(3, from("192.0.2.3")), 200)).toBe(2);
  expect(await clientOf(server.url).get(IMAGE, from("192.0.2.4"))).toMatchObject({
    error: "rate_limited",
    limit: "answer_bytes_in_flight",
  });
  expect(await server.statusOf(IMAGE, { "x-terminal-key": server.ownerKey })).toBe(200);
  expect(await agent.result("ECHO", "hi")).toBe("hi");
  for (const { socket } of first) socket.destroy();
  await eventually(async () => expect(await server.statusOf(IMAGE, from("192.0.2.1"))).toBe(200));
});

test("a reader that stops is dropped, with all that was queued on its connection", async () => {
  const server = await serverWithImage({ answer_bytes_in_flight: 32 * MB, answer_idle_seconds: 1 });
  // workerd takes a connection's requests one at a time, so it needs two to fill a share.
  const readers = Array.from({ length: onWorkerd ? 2 : 1 }, () =>
    stall(server, `GET ${IMAGE}`, {}, { times: 20 }),
  );
  await Promise.all(readers);
  await eventually(async () => expect(await server.statusOf(IMAGE)).toBe(429));
  await eventually(async () => expect(await server.statusOf(IMAGE)).toBe(200));
  const again = [await stall(server, `GET ${IMAGE}`), await stall(server, `GET ${IMAGE}`)];
  expect(again.map(({ status }) => status)).toEqual([200, 200]);
});

test.each([
  ["an answer", "/api/dispatch", { key: "LARGE" }],
  ["a stream of lines", "/api/dispatch", { key: "LARGE", stream: true }],
  ["an MCP stream", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "LARGE" } }],
])("%s that a token does not read counts against it until it is dropped", async (_kind, path, call) => {
  const server = await startServer({
    limits: {
      answer_bytes_in_flight: 10 * MB,
      answer_idle_seconds: 2,
      model_result_chars: 8 * MB,
      upstream_bytes: 8 * MB,
    },
  });
  const upstream = await startUpstream(() => sleep(250, { text: "x".repeat(6 * MB) }));
  await server.putRow({ key: "LARGE", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
  const agent = await tokenOf(server);
  const types = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  await stall(server, `POST ${path}`, { ...agent.headers, ...types }, { body: JSON.stringify(call) });
  await eventually(async () =>
    expect(await agent.dispatch(ECHO)).toMatchObject({ ran: false, limit: "answer_bytes_in_flight" }),
  );
  expect(await server.result("ECHO", "hi")).toBe("hi");
  await eventually(async () => expect(await agent.dispatch(ECHO)).toMatchObject({ ok: true }));
});

test("a slow reader gets its whole answer", { tags: ["stress"] }, async () => {
  const server = await startServer({ limits: { answer_idle_seconds: 2, upstream_bytes: 8 * MB } });
  // Escaped, these double, to far more than a socket's buffers hold.
  const upstream = await startUpstream((_request, response) =>
    response.writeHead(200, { "content-type": "text/plain" }).end('"'.repeat(8 * MB)),
  );
  await server.putRow({ key: "LARGE", type: "http", target: `GET ${upstream.url}/`, content: block({}) });
  const headers = {
    "x-terminal-key": server.ownerKey,
    "content-type": "application/json",
    connection: "close",
  };
  const { socket } = await stall(server, "POST /api/dispatch", headers, { body: '{"key":"LARGE"}' });
  let received = 0;
  for await (const piece of socket) {
    received += piece.length;
    await sleep(piece.length / 4000);
  }
  expect(received).toBeGreaterThan(16 * MB);
});

test.each([-86_400_000, 86_400_000])("a wait is the same after the clock steps by %i ms", async (step) => {
  const server = await startServer({ limits: { keyless_writes_per_minute: 1, auth_failures_per_minute: 1 } });
  const [{ block_id }] = (await putArticle(server, "post", "One block.\n")).blocks;
  const limited = await tokenOf(server, { rate: 1 });
  const calls = [
    () => limited.dispatch(ECHO),
    () => post(server.keyless, "comment", { block_id, body: "A note." }),
    () => server.keyless.dispatch(ECHO, { "x-terminal-key": "wrong" }),
  ];
  for (const call of calls) expect((await call()).error).not.toBe("rate_limited");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + step });
  onTestFinished(() => vi.useRealTimers());
  for (const call of calls) {
    const { error, retry_after } = await call();
    expect([error, retry_after <= 60]).toEqual(["rate_limited", true]);
  }
});

test("the addresses of one IPv6 network share a rate", async () => {
  const server = await startServer({ limits: { auth_failures_per_minute: 1 }, trustProxy: ["127.0.0.1"] });
  const errors = [];
  for (const address of ["2001:db8::1", "2001:db8:0:0:5::9", "2001:db8:0:1::1"])
    errors.push((await server.keyless.dispatch(ECHO, { "x-terminal-key": "wrong", ...from(address) })).error);
  expect(errors).toEqual(["unauthorized", "rate_limited", "unauthorized"]);
});
