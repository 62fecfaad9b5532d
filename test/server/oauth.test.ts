import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { envOf, runCli, serverAndCli, spawnServer } from "../support/cli.js";
import { clientOf } from "../support/client.js";
import { freePort } from "../support/free-port.js";
import {
  beginLogin,
  consent,
  finishLogin,
  loginByCli,
  loginByHttp,
  MACHINE,
  startProtected,
  startProvider,
} from "../support/oauth.js";
import { block, startServer } from "../support/server.js";
import { newStorage, runSql, temporaryFolder } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const rowAt = (url, more) => ({
  key: "ME",
  type: "http",
  target: `GET ${url}/me`,
  auth: "oauth:API",
  content: block({}),
  ...more,
});

async function setUp(clients) {
  const provider = await startProvider(clients);
  const api = await startProtected(provider);
  const { server, grammar } = await serverAndCli();
  await server.putRow(rowAt(api.url));
  return { provider, api, server, grammar, call: (client = server) => client.dispatch({ key: "ME" }) };
}

const refreshesOf = (provider) => provider.grants.filter((grant) => grant === "refresh_token").length;

/** Holds token requests at the provider until they are released. */
function holdTokens(provider) {
  const gate = { waiting: 0 };
  const released = new Promise((resolve) => {
    gate.release = () => resolve();
  });
  provider.beforeToken = () => {
    gate.waiting++;
    return released;
  };
  return gate;
}

function moveClock(seconds) {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + seconds * 1000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

test("the name alone discovers, registers and logs in, and no token can be read afterwards", async () => {
  const { provider, api, server, grammar, call } = await setUp();
  expect(await call()).toMatchObject({ ran: false, fix: expect.stringContaining("grammar login API") });
  expect(await loginByCli(server.storage, ["API"])).toMatchObject({
    hosts: [new URL(api.url).host],
    refreshes: true,
  });
  expect((await call()).result).toEqual({ who: "first", scope: "notes", echo: "Bearer [secret:oauth:API]" });

  await grammar(["vault", "rotate"]);
  await provider.revokeAccess();
  expect((await call()).result).toMatchObject({ who: "first", echo: "Bearer [secret:oauth:API]" });
  const listed = (await grammar(["vault", "list"])).stdout;
  expect(listed).toMatch(/^API .*\(login at 127/);
  const readable = (await storedText(server.storage)) + (await server.get("/api/vault")).http.text;
  expect(provider.issued).toHaveLength(2);
  for (const { access_token, refresh_token } of provider.issued) {
    expect(readable).not.toContain(access_token);
    expect(readable).not.toContain(refresh_token);
  }

  const other = await startUpstream();
  await server.putRow(rowAt(other.url, { key: "ELSEWHERE" }));
  await server.putRow(rowAt(api.url, { key: "PLAIN", auth: "bearer:API" }));
  expect(await server.dispatch({ key: "ELSEWHERE" })).toMatchObject({
    error: "scope_mismatch",
    fix: expect.stringContaining("login API --host"),
  });
  expect(await server.dispatch({ key: "PLAIN" })).toMatchObject({ error: "unavailable", ran: false });
  expect(other.requests).toEqual([]);
  expect(await server.request("PUT", "/api/vault/API", { value: "x" })).toMatchObject({ error: "exists" });

  await grammar(["vault", "delete", "API"]);
  expect(await call()).toMatchObject({ ran: false, login: "API" });
});

test("a registered client logs in with no server running, and again by its name alone", async () => {
  const port = await freePort();
  const client = { client_id: "desk", client_secret: "desk-secret-0123456789" };
  const provider = await startProvider([
    {
      ...client,
      redirect_uris: [`http://127.0.0.1:${port}/callback`],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ]);
  const api = await startProtected(provider);
  const storage = await newStorage();
  const flags = `--resource ${api.url} --authorization-url ${provider.issuer}/auth --token-url ${provider.issuer}/token --client-id desk --client-secret-stdin --scope notes --port ${port}`;
  expect(
    await loginByCli(storage, ["API", ...flags.split(" ")], { input: `${client.client_secret}\r\n` }),
  ).toMatchObject({ logged_in: true, refreshes: false });
  expect(await loginByCli(storage, ["API"], { account: "second" })).toMatchObject({ logged_in: true });
  const server = await startServer(storage);
  await server.putRow(rowAt(api.url));
  expect(await server.result("ME")).toMatchObject({ who: "second" });
  expect(await storedText(storage)).not.toContain(client.client_secret);

  moveClock(3601);
  expect(await server.dispatch({ key: "ME" })).toMatchObject({
    ran: false,
    message: expect.stringContaining("expired"),
  });
});

test("client credentials serve rows imported from OpenAPI, and are asked for again after a 401", async () => {
  const provider = await startProvider();
  const api = await startProtected(provider);
  const { server, grammar } = await serverAndCli();
  const file = join(temporaryFolder(), "api.json");
  const paths = { "/me": { get: { operationId: "me", responses: { 200: { description: "The caller." } } } } };
  writeFileSync(
    file,
    JSON.stringify({
      openapi: "3.0.3",
      info: { title: "Notes", version: "1" },
      servers: [{ url: api.url }],
      paths,
    }),
  );
  const imported = await grammar(["import", "openapi", file, "--provider", "notes", "--auth", "oauth:API"]);
  expect(imported.stdout).toContain("grammar login API");

  const login = ["login", "API", "--client-credentials", "--client-id", "machine", "--json"];
  expect(await grammar(login, { input: "not-the-secret" })).toMatchObject({
    code: 1,
    json: { oauth_error: "invalid_client" },
  });
  expect(await grammar(login, { input: MACHINE.client_secret })).toMatchObject({ code: 0 });
  await provider.revokeAccess();
  expect(await server.result("NOTES_ME")).toMatchObject({ who: "machine", scope: "notes" });
  expect(await runCli(["login", "API"], { env: envOf(server.storage) })).toMatchObject({ code: 0 });
  expect(await storedText(server.storage)).not.toContain(MACHINE.client_secret);
});

test("with an issuer, the resource still gives its indicator and scopes, if it names that issuer", async () => {
  const { provider, call, server } = await setUp();
  const logIn = ({ issuer }) => beginLogin(server, "API", { ...MACHINE, client_credentials: true, issuer });
  expect(await logIn(provider)).toMatchObject({ logged_in: true, scope: "notes" });
  expect((await call()).result).toMatchObject({ who: "machine", scope: "notes" });
  expect(await logIn(await startProvider())).toMatchObject({ logged_in: true, scope: null });
});

test("with an issuer, a login for several hosts or resources is not narrowed to the first", async () => {
  const [provider, server] = [await startProvider(), await startServer()];
  const api = await startUpstream((request, response) =>
    request.url === "/about"
      ? { resource: `${api.url}/a`, authorization_servers: [provider.issuer], scopes_supported: ["notes"] }
      : response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${api.url}/about"` }).end(),
  );
  const request = { ...MACHINE, client_credentials: true, issuer: provider.issuer };
  const logIn = (more) => beginLogin(server, "API", { ...request, ...more });
  await server.putRow(rowAt(`${api.url}/a`));
  expect(await logIn()).toMatchObject({ scope: "notes" });
  expect(await logIn({ hosts: [api.url, provider.issuer] })).toMatchObject({ scope: null });
  await server.putRow(rowAt(`${api.url}/b`, { key: "OTHER" }));
  expect(await logIn()).toMatchObject({ scope: null });
});

test("twenty calls that find the token about to expire share one refresh, round after round", async () => {
  const { provider, api, server, call } = await setUp();
  await loginByHttp(server, "API");
  api.requests.length = 0;
  for (const round of [1, 2, 3]) {
    moveClock(round === 1 ? 3570 : 10);
    if (round > 1) await provider.revokeAccess();
    const answers = await Promise.all(Array.from({ length: 20 }, () => call()));
    expect(answers.map(({ result }) => result?.who)).toEqual(Array(20).fill("first"));
    expect(refreshesOf(provider)).toBe(round);
    if (round === 1) expect(api.requests).toHaveLength(20);
  }
  expect(new Set(provider.issued.map(({ refresh_token }) => refresh_token)).size).toBe(4);
});

test("two server processes on one database use each refresh token once, and write while they wait", async () => {
  const provider = await startProvider();
  const api = await startProtected(provider);
  const server = await startServer();
  const second = await spawnServer([], { storage: server.storage });
  const nodes = [server, clientOf(second.url, { "x-terminal-key": second.ownerKey })];
  await server.putRow(rowAt(api.url));
  await loginByHttp(server, "API");
  for (const round of [1, 2]) {
    await provider.revokeAccess();
    const gate = holdTokens(provider);
    api.requests.length = 0;
    const calls = Array.from({ length: 20 }, (_, index) => nodes[index % 2].dispatch({ key: "ME" }));
    await expect.poll(() => gate.waiting > 0 && api.requests.length, { timeout: 20_000 }).toBe(20);
    for (const node of nodes) await node.setSecret("OTHER", "written meanwhile");
    gate.release();
    expect((await Promise.all(calls)).map(({ result }) => result?.who)).toEqual(Array(20).fill("first"));
    expect(refreshesOf(provider)).toBe(round);
  }
});

test("a rotated token is kept when its caller gives up and the server stops, but not after a logout", async () => {
  const { provider, api, server } = await setUp();
  await loginByHttp(server, "API");
  await server.putRow(rowAt(api.url, { key: "HASTY", timeout_ms: 1000 }));
  await provider.revokeAccess();
  const gate = holdTokens(provider);
  expect(await server.dispatch({ key: "HASTY" })).toMatchObject({ error: "timeout" });
  await expect.poll(() => gate.waiting).toBe(1);
  const closing = server.close();
  setTimeout(gate.release, 100);
  await closing;
  expect(refreshesOf(provider)).toBe(1);

  const next = await startServer(server.storage);
  expect(await next.result("ME")).toMatchObject({ who: "first" });
  expect(refreshesOf(provider)).toBe(1);

  await provider.revokeAccess();
  const later = holdTokens(provider);
  const calling = next.dispatch({ key: "ME" });
  await expect.poll(() => later.waiting, { timeout: 20_000 }).toBe(1);
  await next.request("DELETE", "/api/vault/API");
  later.release();
  await calling;
  expect((await next.get("/api/vault")).secrets).toEqual([]);
});

test("a rotated token that the database cannot take is stored once it can, with no call", async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const { provider, server, call } = await setUp();
  await loginByHttp(server, "API");
  await provider.revokeAccess();
  const gate = holdTokens(provider);
  const calling = call();
  await expect.poll(() => gate.waiting, { timeout: 20_000 }).toBe(1);
  const stored = () => runSql(server.storage, "select * from vault");
  const before = await stored();
  await runSql(server.storage, "alter table vault rename to away");
  gate.release();
  expect((await calling).ok).toBe(false);
  await runSql(server.storage, "alter table away rename to vault");
  await expect.poll(stored, { timeout: 20_000 }).not.toEqual(before);
  expect(await server.result("ME")).toMatchObject({ who: "first" });
  expect(refreshesOf(provider)).toBe(1);
});

test("a rotated token that is stored late replaces another node's verdict that the login has ended", async () => {
  const { provider, server, call } = await setUp();
  const other = await startServer(server.storage);
  await loginByHttp(server, "API");
  await provider.revokeAccess();
  const gate = holdTokens(provider);
  const calling = call();
  await expect.poll(() => gate.waiting, { timeout: 20_000 }).toBe(1);
  moveClock(60);
  provider.beforeToken = (context) =>
    Object.assign(context, { status: 400, body: { error: "invalid_grant" } });
  expect((await call(other)).fix).toBe("Ask the owner to run: grammar login API");
  provider.beforeToken = undefined;
  gate.release();
  await calling;
  expect((await call(other)).result).toMatchObject({ who: "first" });
});

test("a provider's outage loses nothing, and a dead grant says to log in", async () => {
  const { provider, server, call } = await setUp();
  await loginByHttp(server, "API");
  provider.beforeToken = (context) =>
    Object.assign(context, { status: 503, body: `down: ${provider.issued[0].refresh_token}` });
  moveClock(3570);
  expect(await call()).toMatchObject({ ok: true });
  moveClock(60);
  const failed = await call();
  expect(failed).toMatchObject({ error: "unavailable", fix: expect.stringContaining("Try again") });
  expect(failed.http.text).not.toContain(provider.issued[0].refresh_token);
  vi.useRealTimers();
  provider.beforeToken = undefined;
  await provider.revokeAccess();
  expect(await call()).toMatchObject({ ok: true });

  await provider.revokeGrant();
  for (const answer of [await call(), await call()])
    expect(answer.fix).toBe("Ask the owner to run: grammar login API");
  expect(refreshesOf(provider)).toBe(2);
  expect((await server.get("/api/vault")).secrets).toMatchObject([{ name: "API", login: { ended: true } }]);
});

test("an upstream that refuses every token is asked twice, and no more", async () => {
  const provider = await startProvider();
  const api = await startUpstream((_request, response) => response.writeHead(401).end());
  const server = await startServer();
  await server.putRow(rowAt(api.url));
  await beginLogin(server, "API", { ...MACHINE, client_credentials: true, issuer: provider.issuer });
  api.requests.length = 0;
  expect(await server.dispatch({ key: "ME" })).toMatchObject({
    status: 401,
    fix: expect.stringContaining("grammar login API"),
  });
  expect(api.requests).toHaveLength(2);
});

test("a token's vault mapping picks the login", async () => {
  const { api, server, call } = await setUp();
  await loginByHttp(server, "API");
  await loginByHttp(server, "API_TWO", { resource: api.url }, "second");
  const holder = await mint(server, ["row:ME"], { vault: { API: "API_TWO" } });
  expect([(await call()).result.who, (await call(holder)).result.who]).toEqual(["first", "second"]);
});

test("an answer with the wrong state, issuer or ticket, or a refusal, spends no code", async () => {
  const { provider, server } = await setUp();
  const { url, ticket } = await beginLogin(server, "API");
  const back = await consent(url);
  for (const [name, value] of [
    ["state", "other"],
    ["state"],
    ["iss", "http://127.0.0.1:1"],
    ["iss"],
    ["error", "access_denied"],
  ]) {
    const changed = new URL(back);
    if (value) changed.searchParams.set(name, value);
    else changed.searchParams.delete(name);
    expect(await finishLogin(server, "API", ticket, changed), name).toMatchObject({ error: "denied" });
  }
  expect(await finishLogin(server, "ANOTHER", ticket, back)).toMatchObject({ error: "denied" });
  expect(provider.grants).toEqual([]);
  expect(await finishLogin(server, "API", ticket, back)).toMatchObject({ logged_in: true });
  const stored = await storedText(server.storage);
  for (const secret of [ticket, back.searchParams.get("code")]) expect(stored).not.toContain(secret);
});

test("a login that cannot start says which flag it lacks", async () => {
  const server = await startServer();
  await server.setSecret("TAKEN", "plain");
  const plain = await startUpstream((_request, response) => response.writeHead(404).end());
  for (const [name, request, hint] of [
    ["API", {}, "--resource"],
    ["API", { issuer: plain.url }, "--host"],
    ["API", { issuer: plain.url, hosts: ["127.0.0.1"] }, "--token-url"],
    ["API", { resource: plain.url }, "--client-id"],
    ["API", { resource: plain.url, client_credentials: true }, "--client-id"],
    ["TAKEN", { resource: plain.url }, "vault delete TAKEN"],
  ])
    expect((await beginLogin(server, name, request)).fix).toContain(hint);
});
