import { request as forward } from "node:http";
import { describe, expect, test, vi } from "vitest";
import { privateAuthority } from "../support/certificates.js";
import { clientOf } from "../support/client.js";
import {
  CALLBACK,
  consent,
  holderOf,
  logIn,
  loginRequest,
  officialClient,
  postForm,
  refresh,
  register,
} from "../support/grants.js";
import { serve } from "../support/loopback.js";
import { block, startServer } from "../support/server.js";
import { colleague } from "../support/sessions.js";
import { runSql } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";

const PAST = "2020-01-01T00:00:00.000Z";
const RESOURCE = "/.well-known/oauth-protected-resource";
const PING = { jsonrpc: "2.0", id: 1, method: "ping" };

const trade = (server, form, headers) => postForm(server, "/oauth/token", form, headers);
const echo = (server, secrets) => holderOf(server, secrets).dispatch({ key: "ECHO", body: "hi" });
const tokenNamed = async (server, id) => (await server.result("TOKEN_LIST", { ids: [id] })).tokens[0];
const age = (server, table, column = "expires_at") =>
  runSql(server.storage, `update ${table} set ${column} = '${PAST}'`);
const ask = (server, client_id, changes) =>
  server.dispatch({ key: "GRANT_REQUEST", args: { request: loginRequest(client_id, changes).request } });
const agreeAs = (person) => async (page) =>
  (await person.result("GRANT_ALLOW", { request: page.search, scope: ["read"] })).redirect;

describe("finding the way", () => {
  test("each address leads the official client to log in, and is the resource exactly as it was typed", async () => {
    const server = await startServer();
    for (const path of ["", "/mcp", "/mcp/", "/api/mcp", "/api/mcp/", "/mcp?all=1&row=ECHO", "?all=1"]) {
      const { echo, kept } = await officialClient(server.url + path, agreeAs(server));
      expect(kept.page.searchParams.get("resource")).toBe(server.url + path);
      expect(await echo(`at ${path}.`)).toContain(`at ${path}.`);
    }
    expect((await server.keyless.get(RESOURCE)).resource).toBe(server.url);
    expect((await server.keyless.get(`${RESOURCE}/elsewhere`)).http.status).toBe(404);
    expect((await server.keyless.get("/")).http.text).toContain("<html");
  });

  test.each(["/tools", "/mcp"])("a proxy that passes on only %s needs no further rule", async (root) => {
    const proxy = await serve((incoming, outgoing) => {
      if (!incoming.url.startsWith(root)) return void outgoing.writeHead(404).end();
      const { method, headers } = incoming;
      const onward = forward(server.url + incoming.url.slice(root.length), { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(onward.on("error", () => outgoing.destroy()));
    });
    const publicUrl = proxy.url + root;
    const server = await startServer({ publicUrl });
    for (const path of ["", "/", "/mcp", "/api/mcp"]) {
      const { echo, kept } = await officialClient(publicUrl + path, agreeAs(server));
      // The proxy passes on both bare addresses as "/". The resource without the slash covers both.
      expect(kept.page.searchParams.get("resource")).toBe(publicUrl + path.replace(/\/$/, ""));
      expect(await echo("through")).toContain("through");
    }
    expect((await server.keyless.get(`/.well-known/oauth-authorization-server${root}`)).issuer).toBe(
      publicUrl,
    );
  });

  test("another site's page may call OAuth's routes, and still nothing else", async () => {
    const server = await startServer();
    const page = clientOf(server.url, { origin: "https://inspector.example" });
    for (const [method, path] of [
      ["GET", `${RESOURCE}/mcp`],
      ["GET", "/.well-known/oauth-authorization-server"],
      ["POST", "/oauth/register"],
      ["POST", "/oauth/token"],
      ["POST", "/oauth/revoke"],
    ]) {
      const asked = {
        "access-control-request-method": method,
        "access-control-request-headers": "authorization",
      };
      const preflight = (await page.request("OPTIONS", path, undefined, asked)).http;
      expect(preflight.headers.get("access-control-allow-headers")).toBe("authorization");
      const { status, headers } = (await page.request(method, path)).http;
      expect([status, headers.get("access-control-allow-origin")]).toEqual([
        method === "GET" ? 200 : 400,
        "*",
      ]);
    }
    for (const path of ["/", "/mcp", "/api/dispatch", "/console/actions/grant-allow"])
      expect((await page.request("POST", path, PING)).http.status).toBe(403);
  });
});

describe("clients", () => {
  test("registering stores nothing, so a crowd shuts nobody out, and an id outlives the server", async () => {
    const server = await startServer();
    const crowd = await Promise.all(
      Array.from({ length: 60 }, () => register(server, { client_name: "Stranger" })),
    );
    expect(new Set(crowd.map(({ client_id }) => client_id)).size).toBe(60);
    const { client_id, http } = await register(server, { scope: "unheard:of" });
    expect(http.status).toBe(201);
    const stored = await storedText(server.storage);
    expect([stored.includes("Stranger"), stored.includes(crowd[0].client_id)]).toEqual([false, false]);
    expect((await ask(await startServer(), client_id)).result.name).toBe("Chat");
    const many = Array.from({ length: 100 }, (_, index) => CALLBACK + index);
    for (const redirect_uris of [many, [], "text"])
      expect((await register(server, { redirect_uris })).error).toBe("invalid_client_metadata");
  });

  test("an answer goes only to a site, to loopback or to an app, and only where the client registered", async () => {
    const server = await startServer();
    for (const address of [
      "javascript:alert(1)",
      "JavaScript://x/%0aalert(1)",
      " javascript://x",
      "java\tscript://x",
      "data:text/html,x",
      "file:///tmp/x",
      "blob:https://chat.example/x",
      "ms-msdt:/x",
      "http://chat.example/",
      "http://localhost.chat.example/",
      "http://localhost@chat.example/",
      "https://a:b@chat.example/",
      "https://chat.example/#x",
      "https://chat.example\\@a/",
      "/callback",
    ])
      expect((await register(server, { redirect_uris: [address] })).error, address).toBe(
        "invalid_redirect_uri",
      );
    const redirect_uris = [
      `${CALLBACK}?a=1`,
      "http://localhost/back",
      "http://[::1]:5/",
      "cursor://app/back",
      "com.example:/back",
    ];
    const { client_id } = await register(server, { redirect_uris });
    for (const [redirect_uri, destination] of [
      [`${CALLBACK}?a=1`, "site"],
      ["http://localhost:50123/back", "device"],
      ["http://[::1]:6", "device"],
      ["cursor://app/back", "app"],
      ["com.example:/back", "app"],
      [CALLBACK],
      [`${CALLBACK}?a=1&b`],
      ["https://chat.example:444/callback?a=1"],
      ["http://localhost/back/more"],
      ["http://localhost:1@chat.example/back"],
      ["cursor://other/back"],
      [null],
    ])
      expect((await ask(server, client_id, { redirect_uri })).result?.destination, redirect_uri).toBe(
        destination,
      );
    expect(
      (await ask(server, client_id, { redirect_uri: redirect_uris[0], state: "a b" })).result.denial,
    ).toBe(`${CALLBACK}?a=1&error=access_denied&state=a+b&iss=${encodeURIComponent(server.url)}`);
    const forged = `client_${Buffer.from('["",false,"Chat",["javascript://x"]]').toString("base64url")}`;
    expect((await ask(server, forged, { redirect_uri: null })).oauth_error).toBe("invalid_redirect_uri");
  });

  test("a request without PKCE, from an unknown client or for another server is refused", async () => {
    const server = await startServer();
    const { client_id } = await register(server);
    for (const [changes, words] of [
      [{ code_challenge: null }, "PKCE"],
      [{ code_challenge_method: "plain" }, "PKCE"],
      [{ response_type: "token" }, "response_type=code"],
      [{ client_id: "made-up" }, "neither a registered one"],
      [{ client_id: "http://chat.example/client.json" }, "neither a registered one"],
      [{ resource: "https://other.example/mcp" }, "not this server"],
      [{ resource: `${server.url}0/mcp` }, "not this server"],
    ])
      expect((await ask(server, client_id, changes)).message).toContain(words);
  });

  test("a client that asked for a secret must show it, in the form or in a header", async () => {
    const server = await startServer();
    const { client_id, client_secret } = await register(server, {
      token_endpoint_auth_method: "client_secret_basic",
    });
    const basic = (secret) => ({ authorization: `Basic ${btoa(`${client_id}:${secret}`)}` });
    const { form } = await consent(server, client_id);
    expect((await trade(server, form)).error).toBe("invalid_client");
    expect((await trade(server, form, basic("wrong"))).http.status).toBe(401);
    const { refresh_token } = await trade(server, form, basic(client_secret));
    expect((await refresh(server, { client_id, refresh_token })).error).toBe("invalid_client");
    const renewed = await trade(server, {
      grant_type: "refresh_token",
      client_id,
      client_secret,
      refresh_token,
    });
    expect((await echo(server, renewed)).result).toBe("hi");
  });

  test("what claude.ai, ChatGPT, VS Code and Cursor are reported to send is enough to log in", async () => {
    const server = await startServer();
    const claude = "https://claude.ai/api/mcp/auth_callback";
    const chatGpt = "https://chatgpt.com/connector_platform_oauth_redirect";
    const vsCode = ["https://vscode.dev/redirect", "http://127.0.0.1/", "http://127.0.0.1:33418/"];
    const cursor = [
      "cursor://anysphere.cursor-mcp/oauth/callback",
      "https://www.cursor.com/agents/mcp/oauth/callback",
      "http://localhost:8787/callback",
    ];
    const grant_types = [
      "authorization_code",
      "refresh_token",
      "urn:ietf:params:oauth:grant-type:device_code",
    ];
    for (const [redirect_uris, redirect_uri, method, scope, path] of [
      [[claude], claude, "client_secret_post", "claudeai", "/"],
      [[chatGpt], chatGpt, "private_key_jwt", "openid offline_access", "/mcp"],
      [vsCode, "http://127.0.0.1:59656/", "none", "", "/mcp"],
      [vsCode, "http://127.0.0.1:33418", "none", null, "/mcp"],
      ...cursor.map((address) => [cursor, address, "none", null, "/mcp"]),
    ]) {
      const metadata = { redirect_uris, grant_types, scope, token_endpoint_auth_method: method };
      const { client_id, client_secret = "" } = await register(server, metadata);
      const resource = server.url + path;
      const { request, code_verifier } = loginRequest(client_id, { redirect_uri, resource, scope });
      const { redirect } = await server.result("GRANT_ALLOW", { request, scope: ["read"] });
      expect(redirect.split("?")[0]).toBe(redirect_uri);
      const code = new URL(redirect).searchParams.get("code");
      const asClient = (form) => trade(server, { client_id, client_secret, resource, scope, ...form });
      const { refresh_token } = await asClient({
        grant_type: "authorization_code",
        code,
        code_verifier,
        redirect_uri,
      });
      const renewed = await asClient({ grant_type: "refresh_token", refresh_token });
      expect((await echo(server, renewed)).result, redirect_uri).toBe("hi");
    }
  });

  async function publisher() {
    const { file, certificate } = privateAuthority();
    vi.stubEnv("NODE_EXTRA_CA_CERTS", file);
    const asked = [];
    const site = await serve(({ url }, response) => {
      asked.push(url);
      const document = {
        client_id: site.url + url,
        client_name: "Published",
        redirect_uris: [CALLBACK],
        // ChatGPT's prefers this, and settles for none.
        token_endpoint_auth_method: "private_key_jwt",
      };
      const changes = { "/other": { client_id: `${site.url}/good` }, "/large": { more: "x".repeat(40_000) } };
      if (url === "/slow") return void response.write("{");
      if (url === "/moved") response.writeHead(302, { location: "/good" });
      response.end(url === "/page" ? "<html>" : JSON.stringify({ ...document, ...changes[url] }));
    }, certificate);
    return { ...site, asked };
  }

  test("a client's id may be the address of its metadata, which must be small, quick, direct and its own", async () => {
    const site = await publisher();
    const server = await startServer({ allowPrivate: [site.host] });
    const clientMetadataUrl = `${site.url}/good`;
    const { echo, kept } = await officialClient(`${server.url}/mcp`, agreeAs(server), { clientMetadataUrl });
    expect([kept.client.client_id, await echo("known")]).toEqual([
      clientMetadataUrl,
      expect.stringContaining("known"),
    ]);
    expect((await ask(server, clientMetadataUrl)).result).toMatchObject({
      name: "Published",
      publisher: site.host,
    });
    expect((await ask(server, clientMetadataUrl, { redirect_uri: `${CALLBACK}2` })).message).toContain(
      "not one of",
    );
    for (const [path, words] of [
      ["/other", "its own address"],
      ["/page", "must be JSON"],
      ["/large", "over 32768 bytes"],
      ["/moved", "answered 302"],
      ["/slow", "within 5 seconds"],
    ])
      expect((await ask(server, site.url + path)).message).toContain(words);
  });

  test("metadata is fetched only for a signed-in person, and from a private address not even for the owner", async () => {
    const site = await publisher();
    const client_id = `${site.url}/good`;
    expect((await ask(await startServer(), client_id)).fix).toContain("--allow-private");
    const server = await startServer({ allowPrivate: [site.host] });
    const page = await server.keyless.get(`/oauth/authorize?${loginRequest(client_id).request}`);
    expect([page.http.text.includes("data-sign-in"), page.http.headers.get("location")]).toEqual([
      true,
      null,
    ]);
    expect((await ask(server.keyless, client_id)).error).toBe("unauthorized");
    expect((await ask(await mint(server, "act"), client_id)).error).toBe("scope_mismatch");
    await trade(server, { grant_type: "authorization_code", client_id, code: "x", code_verifier: "x" });
    expect(site.sockets).toEqual([]);
  });

  test("signing in gives a token no request to an address of its own choosing", async () => {
    const site = await publisher();
    const server = await startServer({ allowPrivate: [site.host] });
    const person = await colleague(server, "member");
    const client_id = `${site.url}/good`;
    for (const held of [person, await colleague(server, "read", { approve: ["row:HTTP_FETCH"] })])
      expect((await ask(held, client_id)).fix).toContain("row:HTTP_FETCH");
    expect(site.sockets).toEqual([]);
    await consent(server, client_id);
    expect((await ask(person, client_id)).result).toMatchObject({ name: "Published" });
    expect((await ask(person, `${client_id}?private=text`)).ok).toBe(false);
    expect(new Set(site.asked)).toEqual(new Set(["/good"]));
  });
});

describe("a grant", () => {
  test("is one named token for life: listed, edited, on receipts, revoked, and stored only as hashes", async () => {
    const server = await startServer();
    const first = await logIn(server, { name: "Phone", scope: ["row:ECHO"] });
    const second = await refresh(server, first);
    const { receipt } = await holderOf(server, second).dispatch({ key: "ECHO", body: second.refresh_token });
    expect((await server.result("RECEIPT_GET", { id: receipt })).actor).toBe(first.id);
    expect((await server.result("TOKEN_LIST", {})).tokens).toMatchObject([
      { id: first.id, name: "Phone", state: "active" },
    ]);
    const renewals = await runSql(server.storage, "select actor from receipts where key = 'GRANT_RENEW'");
    expect(renewals).toEqual([{ actor: first.id }, { actor: first.id }]);

    await server.result("TOKEN_UPDATE", {
      id: "Phone",
      scope: "act except:ontology:sessions except:row:ECHO",
      uses: 1,
    });
    const third = await refresh(server, { ...first, ...second });
    expect((await echo(server, third)).error).toBe("scope_mismatch");
    expect((await tokenNamed(server, first.id)).uses_left).toBe(1);

    await server.result("TOKEN_REVOKE", { id: "Phone" });
    expect((await echo(server, third)).error).toBe("revoked");
    expect((await refresh(server, { ...first, ...third })).error).toBe("invalid_grant");
    const stored = await storedText(server.storage);
    const secrets = [first, second, third].flatMap((each) => [
      each.access_token,
      each.refresh_token.slice(0, 24),
    ]);
    expect([...secrets, first.form.code].filter((secret) => stored.includes(secret))).toEqual([]);
  });

  test("of a colleague lies beneath their token, never exceeds it, and ends with it", async () => {
    const server = await startServer();
    const person = await colleague(server, "row:ECHO row:OBJECT_MUTATE", { approve: "write", ttl: 3600 });
    const grant = await logIn(person, { scope: ["act"] });
    const { expires_at } = await tokenNamed(server, person.id);
    expect(await tokenNamed(server, grant.id)).toMatchObject({ parent: person.id, expires_at });
    const call = async (key, body) => (await holderOf(server, grant).dispatch({ key, body })).error;
    expect(await call("ECHO", "hi")).toBeUndefined();
    expect(await call("OBJECT_READ", "db:a")).toBe("scope_mismatch");
    expect(await call("OBJECT_MUTATE", "db:a|new|b")).toBe("approval_required");
    await server.result("TOKEN_REVOKE", { id: person.id });
    expect(await call("ECHO", "hi")).toBe("revoked");
    expect((await refresh(server, grant)).error).toBe("invalid_grant");
  });

  test("has a code that needs its verifier, client and address, and that ends it if used twice", async () => {
    const server = await startServer();
    const { id, form } = await consent(server, (await register(server)).client_id);
    for (const [changes, error] of [
      [{ code_verifier: "x".repeat(43) }, "invalid_grant"],
      [{ code_verifier: "" }, "invalid_request"],
      [{ client_id: (await register(server)).client_id }, "invalid_grant"],
      [{ redirect_uri: `${CALLBACK}2` }, "invalid_grant"],
      [{ resource: "https://other.example/é" }, "invalid_target"],
      [{ grant_type: "refresh_token", refresh_token: form.code }, "invalid_grant"],
      [{ grant_type: "client_credentials" }, "unsupported_grant_type"],
    ])
      expect({ ...(await trade(server, { ...form, ...changes })) }).toEqual({
        error,
        error_description: expect.stringMatching(/^[ !#-~]+$/),
      });
    expect((await echo(server, { access_token: form.code })).error).toBe("unauthorized");
    const answers = await Promise.all([trade(server, form), trade(server, form)]);
    expect(answers.map(({ error }) => error).sort()).toEqual(["invalid_grant", undefined]);
    expect((await tokenNamed(server, id)).state).toBe("revoked");
  });

  test("whose code is never used expires with it", async () => {
    const server = await startServer();
    const { id, form } = await consent(server, (await register(server)).client_id);
    const [{ code_expires_at }] = await runSql(server.storage, "select code_expires_at from grants");
    expect((await tokenNamed(server, id)).expires_at).toBe(code_expires_at);
    await age(server, "grants", "code_expires_at");
    expect((await trade(server, form)).error_description).toContain("expired");
  });

  test("expires with its newest refresh token, unless someone has chosen otherwise", async () => {
    const server = await startServer();
    let grant = await logIn(server);
    const expiryAfterRefresh = async () => {
      grant = { ...grant, ...(await refresh(server, grant)) };
      return (await tokenNamed(server, grant.id)).expires_at;
    };
    const lastUsable = async () =>
      (await runSql(server.storage, "select max(expires_at) as last from refresh_secrets"))[0].last;
    const first = await lastUsable();
    expect((await tokenNamed(server, grant.id)).expires_at).toBe(first);
    expect(await expiryAfterRefresh()).toBe(await lastUsable());
    expect(await lastUsable()).not.toBe(first);
    for (const ttl of [3600, null]) {
      const { expires_at } = await server.result("TOKEN_UPDATE", { id: grant.id, ttl });
      expect(await expiryAfterRefresh()).toBe(expires_at);
    }
  });

  test("is never renewed by a user's row that has the server's key", async () => {
    const server = await startServer();
    const grant = await logIn(server);
    await server.putRow({ key: "MINE", type: "fn", target: "echo", content: block({ ARGS: "secret" }) });
    await server.close();
    await runSql(server.storage, "delete from directory where key = 'GRANT_RENEW'");
    await runSql(server.storage, "update directory set key = 'GRANT_RENEW' where key = 'MINE'");
    await runSql(server.storage, "update grants set audience = 'https://grammar.example'");
    const upgraded = await startServer({ ...server.storage, publicUrl: "https://grammar.example" });
    expect((await refresh(upgraded, grant)).fix).toContain("Copy your row to another key");
  });

  test("has its open stream ended when it is revoked", async () => {
    const server = await startServer();
    const { id, access_token } = await logIn(server);
    const headers = { authorization: `Bearer ${access_token}`, accept: "text/event-stream" };
    const stream = await fetch(`${server.url}/mcp`, { headers });
    await server.result("TOKEN_REVOKE", { id });
    expect(await stream.text()).toMatch(/^id: /);
  });

  test("survives agents that refresh at once on two nodes, and ends when a spent token comes back later", async () => {
    const publicUrl = "https://grammar.example";
    const server = await startServer({ publicUrl });
    const other = server.storage.databaseUrl ? await startServer({ ...server.storage, publicUrl }) : server;
    const first = await logIn(server, { scope: ["act"], approve: ["write"] });
    const agents = await Promise.all([server, other, server, other].map((node) => refresh(node, first)));
    expect(new Set(agents.map(({ refresh_token }) => refresh_token)).size).toBe(4);
    const soon = new Date(Date.now() + 301_000).toISOString();
    await runSql(
      server.storage,
      `update refresh_secrets set expires_at = '${PAST}' where expires_at < '${soon}'`,
    );
    for (const agent of agents)
      expect((await echo(other, await refresh(server, { ...first, ...agent }))).result).toBe("hi");
    const held = await holderOf(server, first).dispatch({ key: "OBJECT_MUTATE", body: "db:a|new|b" });

    expect((await refresh(other, first)).error_description).toContain("has been revoked");
    expect((await echo(server, agents[0])).error).toBe("revoked");
    expect((await server.result("RECEIPT_GET", { id: held.receipt })).state).toBe("denied");
  });

  test("keeps a bounded number of secrets, and still knows the oldest for a replay", async () => {
    const server = await startServer();
    const first = await logIn(server);
    let latest = first;
    for (let count = 0; count < 102; count++) latest = { ...first, ...(await refresh(server, latest)) };
    for (const table of ["access_secrets", "refresh_secrets"])
      expect(await runSql(server.storage, `select hash from ${table}`)).toHaveLength(100);
    expect((await echo(server, latest)).result).toBe("hi");
    await refresh(server, first);
    expect((await echo(server, latest)).error).toBe("revoked");
  });

  test("can repeat a refresh whose answer was lost, however many answers were lost before", async () => {
    const server = await startServer();
    const grant = await logIn(server);
    for (let lost = 0; lost < 102; lost++) await refresh(server, grant);
    expect((await echo(server, await refresh(server, grant))).result).toBe("hi");
    expect(await runSql(server.storage, "select hash from refresh_secrets")).toHaveLength(101);
  });

  test("gets a 401 that says how to log in for as long as a dead secret is tried, and never a 429", async () => {
    const server = await startServer({ limits: { auth_failures_per_minute: 1 } });
    const expired = await logIn(server);
    await age(server, "access_secrets");
    const revoked = await logIn(server);
    await server.result("TOKEN_REVOKE", { id: revoked.id });
    for (let count = 0; count < 46; count++) {
      const { http } = await holderOf(server, count % 2 ? expired : revoked).request("POST", "/mcp", PING);
      expect([http.status, http.headers.get("www-authenticate")]).toEqual([
        401,
        `Bearer realm="grammar", error="invalid_token", resource_metadata="${server.url}${RESOURCE}/mcp"`,
      ]);
    }
    expect((await echo(server, await refresh(server, expired))).result).toBe("hi");
  });

  test("works only at the address for which it was given, starts no session, and its refresh token opens nothing", async () => {
    const server = await startServer();
    const grant = await logIn(server);
    expect((await echo(server, { access_token: grant.refresh_token })).error).toBe("unauthorized");
    expect((await refresh(server, { ...grant, refresh_token: grant.access_token })).error).toBe(
      "invalid_grant",
    );
    expect((await holderOf(server, grant).request("POST", "/api/session")).message).toContain(
      "nobody can sign",
    );
    await server.close();
    const moved = await startServer({ ...server.storage, publicUrl: "https://copy.example" });
    expect((await echo(moved, grant)).message).toBe(`The access token works only at ${server.url}.`);
    expect((await refresh(moved, grant)).error).toBe("invalid_grant");
  });

  test("is revoked by its client with either secret, and no other token is", async () => {
    const server = await startServer();
    const revoke = async (fields) => (await postForm(server, "/oauth/revoke", fields)).http.status;
    for (const kind of ["access_token", "refresh_token"]) {
      const grant = await logIn(server);
      expect(await revoke({ token: grant[kind], client_id: "another" })).toBe(400);
      expect((await echo(server, grant)).result).toBe("hi");
      for (const _ of ["once", "again"])
        expect(await revoke({ token: grant[kind], client_id: grant.client_id })).toBe(200);
      expect((await echo(server, grant)).error).toBe("revoked");
    }
    const plain = await mint(server, "read");
    expect([await revoke({ token: plain.token }), await revoke({ token: "unknown" })]).toEqual([200, 200]);
    expect(await plain.result("ECHO", "hi")).toBe("hi");
  });
});
