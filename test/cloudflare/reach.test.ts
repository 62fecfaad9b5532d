import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { startWorkerd } from "../../deploy/cloudflare/workerd.js";
import { SMALL_ANSWER_BYTES } from "../../src/doors/http/answer-limiter.js";
import { readSettings } from "../../src/hosts/cloudflare/settings.js";
import { privateAuthority } from "../support/certificates.js";
import { clientOf } from "../support/client.js";
import { officialClient } from "../support/grants.js";
import { joinMachine, moveRow, shell } from "../support/machine.js";
import { block } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { startUpstream } from "../support/upstream.js";

const EDGE = fileURLToPath(new URL("./edge-worker.js", import.meta.url));
const KEYS = { TERMINAL_KEY: randomUUID(), GRAMMAR_VAULT_KEY: randomUUID() };
const OWNER = { "x-terminal-key": KEYS.TERMINAL_KEY };
const [WORKERS_DEV, CUSTOM] = ["https://grammar.someone.workers.test", "https://tools.shop.test"];

const cleanUps = [];
const atEnd = (cleanUp) => cleanUps.unshift(cleanUp);

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

async function start({
  wrapper,
  variables,
  stdio,
  cleanUp = onTestFinished,
  data = temporaryFolder(cleanUp),
} = {}) {
  const all = { ...KEYS, GRAMMAR_LOG_LEVEL: "error", ...variables };
  const server = await startWorkerd({ bundle: inject("bundle"), wrapper, data, variables: all, stdio });
  cleanUp(server.close);
  const at = (origin, headers = {}) => clientOf(server.url, { "x-edge-origin": origin, ...headers });
  return { ...server, data, at, owner: at(WORKERS_DEV, OWNER) };
}

/** The statuses of 21 wrong keys, each with the headers that are made for its number. */
async function guessKeys(client, headersFor) {
  const statuses = [];
  for (let count = 1; count <= 21; count++)
    statuses.push(
      (await client.get("/api/vault", { "x-terminal-key": "wrong", ...headersFor(count) })).http.status,
    );
  return statuses;
}

describe("behind Cloudflare's network", () => {
  let server: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    server = await start({ wrapper: EDGE, cleanUp: atEnd });
  });

  test.each([WORKERS_DEV, CUSTOM])("with no setting, %s is the server's address", async (origin) => {
    const visitor = server.at(origin);
    expect(await visitor.get("/.well-known/oauth-authorization-server")).toMatchObject({ issuer: origin });
    const challenge = (await visitor.request("POST", "/mcp", {})).http.headers.get("www-authenticate");
    expect(challenge).toContain(`${origin}/.well-known/`);
    const signedIn = await visitor.request("POST", "/api/session", {}, { ...OWNER, origin });
    expect(signedIn.http.headers.get("set-cookie")).toContain("Secure");
    for (const other of ["https://other.test", origin.replace("https", "http")])
      expect((await visitor.get("/api/vault", { ...OWNER, origin: other })).error).toBe("forbidden");
    expect((await visitor.get("/api/directory/ECHO")).error).toBe("unauthorized");
  });

  test("a chat client that is given only the address registers, signs in and calls", async () => {
    const direct = fetch;
    vi.stubGlobal("fetch", (address, init) => {
      const { origin, pathname, search } = new URL(address);
      const headers = new Headers(init?.headers);
      if (origin !== server.url) {
        expect(origin).toBe(WORKERS_DEV);
        headers.set("x-edge-origin", origin);
      }
      return direct(server.url + pathname + search, { ...init, headers });
    });
    onTestFinished(() => void vi.stubGlobal("fetch", direct));
    const { echo, kept } = await officialClient(`${WORKERS_DEV}/mcp`, async (page) => {
      expect(page.origin).toBe(WORKERS_DEV);
      const terms = { request: page.search.slice(1), scope: ["act"] };
      return (await server.owner.result("GRANT_ALLOW", terms)).redirect;
    });
    expect(await echo("hi")).toBe("hi");
    const elsewhere = server.at(CUSTOM, { authorization: `Bearer ${kept.tokens.access_token}` });
    expect((await elsewhere.dispatch({ key: "ECHO", body: "hi" })).error).toBe("unauthorized");
  });

  test.each(["/", "/api/directory/ECHO"])("%s spells the server's address with https", async (path) => {
    const { text } = (await server.owner.get(path)).http;
    expect(text).toContain(WORKERS_DEV);
    expect(text).not.toContain(WORKERS_DEV.replace("https", "http"));
  });

  test("a visitor who names loopback, or seems to come from it, is a stranger", async () => {
    const visitor = server.at("https://localhost", { "x-edge-visitor": "127.0.0.1" });
    expect((await visitor.get("/api/directory/ECHO")).error).toBe("unauthorized");
    expect((await visitor.dispatch({ key: "ECHO", body: "hi" })).error).toBe("unauthorized");
  });

  test("the addresses of one IPv6 network share a rate", async () => {
    const from = (address) => ({ "x-edge-visitor": address });
    const statuses = await guessKeys(server.at(CUSTOM), (count) => from(`2001:db8:0:1:${count}::1`));
    expect(statuses.slice(-2)).toEqual([401, 429]);
    const neighbour = server.at(CUSTOM, { ...from("2001:db8:0:2::1"), "x-terminal-key": "wrong" });
    expect((await neighbour.get("/api/vault")).http.status).toBe(401);
  });

  test("over plain HTTP a browser is sent on, and a program is refused", async () => {
    const plain = server.at("http://tools.shop.test", OWNER);
    const { http } = await plain.get("/console?a=b", { accept: "text/html" });
    expect([http.status, http.headers.get("location")]).toEqual([308, `${CUSTOM}/console?a=b`]);
    expect(await plain.dispatch({ key: "ECHO", body: "hi" })).toMatchObject({
      error: "forbidden",
      fix: expect.stringContaining(CUSTOM),
    });
  });

  test("each visitor has a rate of its own, whatever it forwards", async () => {
    const guesser = server.at(CUSTOM, { "x-edge-visitor": "192.0.2.7" });
    const claims = (count) => ({
      "x-forwarded-for": `198.51.100.${count}`,
      "x-real-ip": `198.51.100.${count}`,
    });
    expect((await guessKeys(guesser, claims)).slice(-2)).toEqual([401, 429]);
    const other = server.at(CUSTOM, { "x-edge-visitor": "192.0.2.8", "x-terminal-key": "wrong" });
    expect((await other.get("/api/vault")).http.status).toBe(401);
  });

  test("a caller's address reaches neither a private one nor the server under any of its names", async () => {
    const upstream = await startUpstream();
    await server.at(CUSTOM).get("/healthz");
    const fetched = (url) => server.owner.dispatch({ key: "HTTP_FETCH", args: [url] });
    for (const url of [upstream.url, `http://localhost:${upstream.port}`, WORKERS_DEV, `${CUSTOM}.:8443/a`]) {
      const answer = await fetched(url);
      expect(answer).toMatchObject({ error: "forbidden", ran: false });
      expect(answer.fix).not.toContain("--");
    }
    expect(upstream.requests).toEqual([]);
    expect((await fetched("https://shop.test/")).result).toEqual({ reached: "shop.test" });
  });

  test.each([
    ["spent.test", "50 on the free plan"],
    ["missing.test", "the name was not found"],
  ])("a request that Cloudflare does not send to %s did not run", async (host, cause) => {
    expect(await server.owner.dispatch({ key: "HTTP_FETCH", args: [`https://${host}/`] })).toMatchObject({
      error: "upstream_error",
      ran: false,
      message: expect.stringContaining(cause),
    });
  });

  test.each([
    ["Durable Object reset because its code was updated.", "restarted"],
    ["Exceeded allowed volume of requests in Durable Objects free tier.", "free plan"],
  ])("when the object fails with %j, the caller gets an answer in the protocol", async (failure, cause) => {
    const answer = await server.owner.dispatch({ key: "ECHO" }, { "x-edge-failure": failure });
    expect([answer.http.status, answer.error, answer.message]).toEqual([
      503,
      "unavailable",
      expect.stringContaining(cause),
    ]);
  });

  test("what needs a process or a file is refused with a step that works here", async () => {
    const { owner } = server;
    const task = { task_id: "t", objective: "Do it.", acceptance: [{ call: "ECHO", args: ["a"] }] };
    const answers = [
      await owner.dispatch({ key: "LOCAL_EXEC", args: ["true"] }),
      await owner.dispatch({ key: "DIR_IMPORT_MCP", args: { name: "local", server: { command: "true" } } }),
      await owner.dispatch({ key: "OBJECT_READ", args: ["file:a.txt"] }),
      await owner.request("POST", "/api/work/task", { ...task, acceptance: [{ command: "true" }] }),
      await owner.request("POST", "/api/work/task", { ...task, protected: ["a.txt"] }),
    ];
    for (const { fix, http } of answers) {
      expect(fix, http.text).toContain("grammar machine add");
      expect(fix).not.toMatch(/--allow-exec|--workspace/);
    }
  });

  test("metrics count calls, and claim nothing about a process", async () => {
    await server.owner.result("ECHO", "hi");
    const metrics = await server.owner.result("AUDIT_METRICS");
    expect(metrics).toMatch(/grammar_calls_total\{type="fn",state="ok"\} \d/);
    expect(metrics).not.toMatch(/process_|nodejs_/);
  });

  test("a machine joins over TLS, and runs a command", async () => {
    const { file, certificate } = privateAuthority();
    const edge = createServer(certificate, (socket) =>
      pipeline(socket, connect(Number(new URL(server.url).port), "127.0.0.1"), socket, () => {}),
    );
    await once(edge.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void edge.close());
    const url = `https://127.0.0.1:${edge.address().port}`;
    const flags = ["--allow-exec", "--no-sandbox", "--workspace", temporaryFolder()];
    await joinMachine(server.owner, flags, { url, env: { NODE_EXTRA_CA_CERTS: file } });
    await moveRow(server.owner, "LOCAL_EXEC", "laptop");
    expect(await shell(server.owner, "echo hi")).toMatchObject({
      ok: true,
      result: expect.stringContaining("hi"),
    });
  });
});

test("the log names a failed call and its caller, and nothing that was sent", async () => {
  const server = await start({ wrapper: EDGE, variables: { GRAMMAR_LOG_LEVEL: "warn" }, stdio: "pipe" });
  let log = "";
  for (const output of [server.child.stdout, server.child.stderr])
    output.on("data", (text) => {
      log += text;
    });
  await server.at(CUSTOM).get("/web/run/ECHO?share=in-query");
  const { receipt } = await server.owner.dispatch({
    key: "HTTP_FETCH",
    args: ["https://missing.test/?key=in-query"],
  });
  await vi.waitFor(() => expect(log).toContain(receipt), 15_000);
  expect(log).toContain('"address":"192.0.2.1"');
  for (const secret of ["in-query", KEYS.TERMINAL_KEY]) expect(log).not.toContain(secret);
});

test("a notice links to where the owner last called, also after a restart and a visit elsewhere", async () => {
  const chat = await startUpstream();
  const first = await start({ wrapper: EDGE, variables: { GRAMMAR_NOTIFY: "CHAT" } });
  const { token } = await first.owner.result("TOKEN_MINT", { scope: "act", approve: ["row:ECHO"] });
  const content = block({ ARGS: "$1 = words" }, '{"text": "$1"}');
  await first.at(CUSTOM, OWNER).putRow({ key: "CHAT", type: "http", target: `POST ${chat.url}/`, content });
  await first.close();
  const agent = (await start({ wrapper: EDGE, data: first.data })).at(WORKERS_DEV, {
    authorization: `Bearer ${token}`,
  });
  const { receipt } = await agent.dispatch({ key: "ECHO", body: "hi" });
  await vi.waitFor(
    () => expect(chat.requests[0]?.body).toContain(`${CUSTOM}/console/receipts/${receipt}`),
    15_000,
  );
});

test("a stranger's ports do not crowd out the server's names", async () => {
  const server = await start({ wrapper: EDGE });
  for (let port = 8001; port <= 8020; port++) await server.at(`${WORKERS_DEV}.:${port}`).get("/healthz");
  await server.at(CUSTOM).get("/healthz");
  expect(await server.owner.dispatch({ key: "HTTP_FETCH", args: [CUSTOM] })).toMatchObject({
    error: "forbidden",
    message: expect.stringContaining("is this server"),
  });
});

test("a large answer to HEAD, which has no body, takes none of the room for unread answers", async () => {
  const server = await start({ variables: { GRAMMAR_LIMIT: "answer_bytes_in_flight=400000" } });
  const { token } = await server.owner.result("TOKEN_MINT", { scope: "act" });
  const agent = clientOf(server.url, { authorization: `Bearer ${token}` });
  const { receipt } = await agent.dispatch({ key: "ECHO", body: "a".repeat(50_000) });
  const path = `/api/dispatch?receipt=${receipt}`;
  expect((await agent.get(path)).http.text.length).toBeGreaterThan(SMALL_ANSWER_BYTES);
  for (let count = 0; count < 8; count++) expect((await agent.request("HEAD", path)).http.status).toBe(200);
  expect(await agent.result("ECHO", "hi")).toBe("hi");
});

describe("under local workerd", () => {
  let server: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    server = await start({ cleanUp: atEnd });
  });

  test("a caller cannot claim an address, nor a page its own name", async () => {
    const claims = (count) => ({ "cf-connecting-ip": `198.51.100.${count}` });
    expect((await guessKeys(clientOf(server.url), claims)).at(-1)).toBe(429);
    const [answer] = await once(
      request(`${server.url}/api/vault`, { headers: { ...OWNER, host: "other.test" } }).end(),
      "response",
    );
    expect(answer.resume().statusCode).toBe(403);
  });

  test("a request claims no visitor's address, and is not answered from a cache", async () => {
    const upstream = await startUpstream();
    const row = { key: "CALL", type: "http", target: `GET ${upstream.url}/`, content: block({}) };
    await server.owner.putRow({ ...row, auth: 'headers:{"x-real-ip": "198.51.100.1", "x-team": "a"}' });
    await server.owner.result("CALL");
    expect(upstream.requests[0].headers).toMatchObject({ "cache-control": "no-cache", "x-team": "a" });
    expect(upstream.requests[0].headers).not.toHaveProperty("x-real-ip");
  });

  test.each([
    ["GET", '{"a": 1}', "a body with GET"],
    ["BREW", "", "the method BREW"],
  ])("a %s that a Worker cannot send is refused, and not sent otherwise", async (method, template, cause) => {
    const upstream = await startUpstream();
    await server.owner.putRow({
      key: method,
      type: "http",
      target: `${method} ${upstream.url}/`,
      content: block({}, template),
    });
    expect(await server.owner.dispatch({ key: method })).toMatchObject({
      ran: false,
      message: expect.stringContaining(cause),
    });
    expect(upstream.requests).toEqual([]);
  });
});

test.each([
  ["GRAMMAR_ALLOW_EXEC", "true", "grammar machine join"],
  ["GRAMMAR_WORKSPACE", "/srv", "grammar machine join"],
  ["GRAMMAR_DATABASE_URL", "postgres://localhost/grammar", "Durable Object"],
  ["GRAMMAR_TRUST_PROXY", "127.0.0.1", "each caller's address"],
  ["GRAMMAR_ALLOW_PRIVATE", "true", "only public addresses"],
  ["GRAMMAR_EMBEDDINGS", "models/small", "local embeddings model"],
])("%s=%s is refused with the reason", (variable, value, reason) => {
  expect(() => readSettings({ ...KEYS, [variable]: value })).toThrow(reason);
  expect(readSettings({ ...KEYS, [variable]: "off" }).ownerKey).toBe(KEYS.TERMINAL_KEY);
});
