import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { privateAuthority } from "../support/certificates.js";
import { freePort } from "../support/free-port.js";
import { serve, startProxy } from "../support/loopback.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const LIMIT = 50_000;

/** A server with one `http` row, and a function that calls it. */
async function rowFor(target, fields = {}) {
  const server = await startServer({ limits: { upstream_bytes: LIMIT } });
  await server.putRow({ key: "CALL", type: "http", target, content: block({}), ...fields });
  return () => server.dispatch({ key: "CALL" });
}

function setEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Answers the first request on each connection, and hangs up on the second. */
function startForgetfulUpstream() {
  const used = new Set();
  return startUpstream((_request, response) => {
    if (used.has(response.socket)) return response.destroy();
    used.add(response.socket);
    return { done: true };
  });
}

test("calls share one connection, and carry a user agent", async () => {
  const upstream = await serve((request, response) => response.end(request.headers["user-agent"]));
  const call = await rowFor(`GET ${upstream.url}/`);
  for (let count = 0; count < 5; count++) expect((await call()).result).toBe("build-grammar");
  expect(upstream.sockets).toHaveLength(1);
});

test("a read is sent again when its reused connection is dead", async () => {
  const upstream = await startForgetfulUpstream();
  const call = await rowFor(`GET ${upstream.url}/`);
  expect([await call(), await call()]).toMatchObject([{ ok: true }, { ok: true }]);
  expect(upstream.requests).toHaveLength(3);
});

test.each([
  ["POST", "write"],
  ["PUT", "write"],
  ["DELETE", "destructive"],
  ["GET", "write"],
])("a %s whose effect is %s is never sent again", async (method, effect) => {
  const upstream = await startForgetfulUpstream();
  const call = await rowFor(`${method} ${upstream.url}/`, { effect });
  expect([await call(), await call()]).toMatchObject([
    { ok: true },
    { error: "upstream_error", ran: true, fix: expect.stringContaining("check its effect") },
  ]);
  expect(upstream.requests).toHaveLength(2);
});

test("a read that fails on a new connection is not sent again", async () => {
  const upstream = await startUpstream((_request, response) => response.destroy());
  expect(await (await rowFor(`GET ${upstream.url}/`))()).toMatchObject({
    error: "upstream_error",
    ran: true,
  });
  expect(upstream.requests).toHaveLength(1);
});

test("a refused connection names the host, and not the path or query", async () => {
  const host = `127.0.0.1:${await freePort()}`;
  const answer = await (await rowFor(`POST http://${host}/hooks/hunter2?key=hunter2`))();
  // workerd has one error for a refused connection and a dropped one.
  expect(answer).toMatchObject({ error: "upstream_error", ran: onWorkerd });
  expect(answer.message).toContain(`${host} failed: the connection was refused`);
  expect(answer.http.text).not.toContain("hunter2");
});

test.each([
  ["its headers", () => {}],
  ["the rest of its body", (response) => response.write("start")],
])("an upstream that withholds %s times out, and is hung up on", async (_what, begin) => {
  const upstream = await serve((_request, response) => begin(response));
  const call = await rowFor(`GET ${upstream.url}/`, { timeout_ms: 1500 });
  expect(await call()).toMatchObject({ error: "timeout", ran: true });
  await vi.waitFor(() => expect(upstream.sockets.map(({ closed }) => closed)).toEqual([true]));
});

test.each([
  ["identity", "identity", Buffer.from],
  ["gzip", "gzip", gzipSync],
  ["deflate", "deflate", deflateSync],
  ["raw deflate", "deflate", deflateRawSync],
  ["Brotli", "br", brotliCompressSync],
  ["two layers", "gzip, br", (text) => brotliCompressSync(gzipSync(text))],
])("an answer in %s may be as large as the limit, and no larger", async (_name, encoding, encode) => {
  let text = "a".repeat(LIMIT);
  const upstream = await serve((_request, response) =>
    response.setHeader("content-encoding", encoding).end(encode(text)),
  );
  const call = await rowFor(`GET ${upstream.url}/`);
  expect((await call()).result).toBe(text);
  text += "a";
  expect(await call()).toMatchObject({ error: "too_large", ran: true, limit: "upstream_bytes" });
});

test("an answer that is not in the encoding it claims is the upstream's error", async () => {
  const upstream = await serve((_request, response) =>
    response.setHeader("content-encoding", "gzip").end("plain"),
  );
  expect(await (await rowFor(`GET ${upstream.url}/`))()).toMatchObject({
    error: "upstream_error",
    ran: true,
  });
});

test("the environment's proxy and certificate authority are used, and NO_PROXY goes round the proxy", async () => {
  const { file, certificate } = privateAuthority();
  const proxy = await startProxy();
  const behind = await serve((_request, response) => response.end("behind"), certificate);
  const beside = await serve((_request, response) => response.end("beside"), certificate);
  setEnv({ https_proxy: proxy.url, no_proxy: beside.host, NODE_EXTRA_CA_CERTS: file });
  expect((await (await rowFor(`GET ${behind.url}/`))()).result).toBe("behind");
  expect((await (await rowFor(`GET ${beside.url}/`))()).result).toBe("beside");
  expect(proxy.seen).toEqual([`CONNECT ${behind.host}`]);
});
