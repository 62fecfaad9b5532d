import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { parseJson } from "../../src/kernel/json.js";
import { ALWAYS_ENABLED } from "../../src/kernel/rows/row.js";
import { WITH_EVERY_TOKEN } from "../support/authority/callers.js";
import { clientOf } from "../support/client.js";
import { consent, logIn, postForm, register } from "../support/grants.js";
import { addMachine } from "../support/machine.js";
import { connectMcp, rpc } from "../support/mcp.js";
import { block, startServer } from "../support/server.js";
import { cookieOf, linkFor } from "../support/sessions.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";
import { leaseAs, PASSES } from "../support/work.js";

const MUST_BE_SENSITIVE =
  /^(?:D1_QUERY|LOCAL_EXEC|IMSG_SEND|(?:VAULT|AUDIT|SESSION|OWNER|TASK|REVIEW)_.*|DIR_(?:PUT|PATCH|DELETE|IMPORT|MERGE)|RECEIPT_(?:APPROVE|DENY))$/;
/** The rows that sign in cannot be disabled, so they run, and refuse a token that is past the check of its scope. */
const OWN_REFUSAL = /make a link that names no token|start a session except at/;

async function allRows(server) {
  const { rows } = await server.get("/api/directory?brief=1");
  return Promise.all(rows.map(({ key }) => server.get(`/api/directory/${key}`)));
}

/** The protocol's rule, stated apart from the server's code. */
function reaches(terms, row) {
  return terms.some((term) => {
    const [form, value] = term.split(":");
    if (form === "row" || form === "rows") return value.split(",").includes(row.key);
    const broad = {
      act: true,
      read: row.effect === "read",
      pfx: row.key.startsWith(value),
      provider: row.provider === value,
      ontology: row.ontology === value,
    };
    return !row.sensitive && broad[form] === true;
  });
}

test("every shipped row, under every form of scope, at every door", { timeout: 300_000 }, async () => {
  const server = await startServer({ limits: { auth_failures_per_minute: 1e6, requests_in_flight: 1024 } });
  const rows = await allRows(server);
  expect(rows.filter(({ key, sensitive }) => MUST_BE_SENSITIVE.test(key) && !sensitive)).toEqual([]);
  // A disabled row is refused just after its scope is checked, which shows that check without running anything.
  for (const { key, hash } of rows.filter(
    ({ key }) => !WITH_EVERY_TOKEN.includes(key) && !ALWAYS_ENABLED.has(key),
  )) {
    expect(
      await server.request("PATCH", `/api/directory/${key}`, { expected_hash: hash, enabled: false }),
    ).toMatchObject({ ok: true });
  }
  const routes = Object.entries((await server.get("/api/openapi.json")).paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId }]) => ({
      key: operationId,
      method: method.toUpperCase(),
      path: path.replace(/\{\w+\}/g, "X"),
    })),
  );
  const distinct = (of) => [...new Set(rows.map(of))];
  const [even, odd] = [0, 1].map((half) =>
    rows.filter((_, index) => index % 2 === half).map(({ key }) => key),
  );
  const scopes = [
    ["read"],
    ["act"],
    ["article:the-grammar"],
    even.map((key) => `row:${key}`),
    [`rows:${odd}`],
    distinct(({ key }) => `pfx:${key}`),
    ["pfx:D", "pfx:RECEIPT_"],
    ["provider:grammar"],
    distinct(({ ontology }) => `ontology:${ontology}`).slice(1),
  ];

  for (const scope of scopes) {
    const holder = await mint(server, scope, { ttl: 3600 });
    const mcp = await connectMcp(server, { headers: holder.headers });
    const inScript = await holder.result("SCRIPT_RUN", {
      code: `const tried = (key) => call(key).then(() => ({}), ({ error, message }) => ({ error, message }));
        return Object.fromEntries(await Promise.all(input.keys.map(async (key) => [key, await tried(key)])));`,
      input: { keys: rows.map(({ key }) => key) },
    });
    const doors = {
      script: (key) => inScript[key],
      bearer: (key) => holder.dispatch({ key }),
      body: (key) => server.keyless.dispatch({ key, capability_token: holder.token }),
      tag: async (key) => (await holder.dispatch({ emit: `[${key}][/${key}]` })).runs[0],
      wrapper: (key) => holder.dispatch({ key: "DISPATCH", args: { key } }),
      mcp: async (key) => {
        const { isError, content } = await mcp.callTool({ name: key });
        return isError ? parseJson(content[0].text) : {};
      },
      rest: (key) => {
        const route = routes.find((candidate) => candidate.key === key);
        return route && holder.request(route.method, route.path);
      },
      url: (key) => server.keyless.get(`/web/run/${key}?share=${holder.token}`),
    };
    const fitsUrl =
      scope.every((term) => /^(?:rows?|pfx|article):/.test(term)) &&
      !rows.some((row) => row.sensitive && reaches(scope, row));
    const listed = (await holder.get("/api/directory?brief=1")).rows.map(({ key }) => key);
    await Promise.all(
      rows.map(async (row) => {
        const isFree = WITH_EVERY_TOKEN.includes(row.key);
        const allowed = isFree || reaches(scope, row);
        expect(listed.includes(row.key), `${scope[0]} lists ${row.key}`).toBe(allowed);
        for (const [door, call] of Object.entries(doors)) {
          const answer = await call(row.key);
          const expected =
            door === "url" ? allowed && fitsUrl && (!isFree || row.effect === "read") : allowed;
          if (answer)
            expect(
              answer.error !== "scope_mismatch" || OWN_REFUSAL.test(answer.message),
              `${scope[0]} calls ${row.key} by ${door}: ${answer.message}`,
            ).toBe(expected);
        }
      }),
    );
  }
});

test("a child token never allows what its parent refuses", async () => {
  const server = await startServer();
  const rows = ["A_1", "A_2", "AB_1", "B_1", "B_2", "B_3"].map((key, index) => ({
    key,
    type: "fn",
    target: "echo",
    content: block({ ARGS: "$1 = text" }),
    effect: ["read", "write", "destructive"][index % 3],
    provider: `p${index % 2}`,
    ontology: `o${index >> 1}`,
    sensitive: index % 4 === 1,
  }));
  await server.request("POST", "/api/directory", { rows });
  const term = fc.constantFrom(
    "read",
    "act",
    "act",
    "pfx:A",
    "pfx:B_",
    "provider:p1",
    "ontology:o0",
    "row:A_2",
    "rows:A_1,B_3",
  );
  const grant = fc.record({
    scope: fc.array(term, { minLength: 1, maxLength: 3 }),
    approve: fc.constantFrom(undefined, "write", "destructive"),
  });
  const RANK = { scope_mismatch: 0, approval_required: 1, undefined: 2 };
  await fc.assert(
    fc.asyncProperty(fc.array(grant, { minLength: 2, maxLength: 3 }), async (grants) => {
      let [minter, allowed] = [server, rows.map(() => 2)];
      for (const { scope, approve } of grants) {
        const { token, error } = await minter.request("POST", "/api/tokens", { scope, approve });
        if (!token) {
          expect([minter === server, error]).toEqual([false, "scope_mismatch"]);
          return;
        }
        minter = clientOf(server.url, { authorization: `Bearer ${token}` });
        const own = rows.map((row) =>
          !reaches(scope, row) ? 0 : row.effect !== "read" && [row.effect, "write"].includes(approve) ? 1 : 2,
        );
        allowed = allowed.map((rank, index) => Math.min(rank, own[index]));
        const answers = await Promise.all(rows.map(({ key }) => minter.dispatch({ key, body: "x" })));
        expect(answers.map((answer) => RANK[answer.error])).toEqual(allowed);
      }
    }),
    { seed: 20_261_225, numRuns: 40 },
  );
});

test("a row that is added or marked sensitive later is not reached by a prefix that it matches", async () => {
  const server = await startServer();
  const agent = await mint(server, "pfx:OPS_ act");
  const row = { type: "fn", content: block({ ARGS: "$1 = text" }) };
  await server.putRow({ ...row, key: "OPS_SQL", target: "d1_query" });
  const { hash } = await server.putRow({ ...row, key: "OPS_SAY", target: "echo" });
  const earlier = await agent.dispatch({ key: "OPS_SAY", body: "x" });
  await server.request("PATCH", "/api/directory/OPS_SAY", { expected_hash: hash, sensitive: true });
  expect(earlier.ok).toBe(true);
  for (const call of [
    { key: "OPS_SQL", body: "SELECT 1" },
    { key: "OPS_SAY", body: "x" },
    { replay: earlier.receipt },
    { key: "DIR_TEST", args: ["OPS_SAY", ["x"], true] },
  ]) {
    expect(await agent.dispatch(call)).toMatchObject({ error: "scope_mismatch", ran: false });
  }
});

test("a token that may write rows gains nothing by it", async () => {
  const [server, upstream] = [await startServer(), await startUpstream()];
  await server.setSecret("KEY", "the-secret-value");
  const writer = await mint(server, "act rows:DIR_PUT,DIR_PATCH,DIR_DELETE,DIR_IMPORT,DIR_MERGE");
  const plain = { type: "http", target: `POST ${upstream.url}/`, content: block({}) };
  const owners = await server.putRow({
    ...plain,
    key: "OWNERS",
    sensitive: true,
    content: block({ WHAT: "Private words." }),
  });
  const echo = await server.get("/api/directory/ECHO");
  const drafts = [
    { type: "fn", target: "d1_query", content: block({ ARGS: "$1 = sql" }), sensitive: false },
    { type: "fn", target: "exec", content: block({}, '["id"]') },
    { type: "agent", target: `ollama/m url=${upstream.url}`, content: block({}) },
    { ...plain, auth: "bearer:KEY" },
    { ...plain, target: `POST ${upstream.url}/?k=$KEY` },
    { ...plain, content: block({}, '{"k": "$KEY"}') },
    { ...plain, sensitive: true },
    { ...plain, effect: "read" },
    { ...plain, key: "OWNERS", expected_hash: owners.hash },
  ].map((draft) => ({ key: "MINE", ...draft }));
  const attempts = [
    ...drafts.flatMap((draft) => [
      ["DIR_PUT", draft],
      ["DIR_IMPORT", { rows: [draft] }],
    ]),
    ["DIR_PATCH", { key: "OWNERS", expected_hash: "stale", sensitive: false }],
    ["DIR_PATCH", { key: "ECHO", expected_hash: echo.hash, enabled: false }],
    ["DIR_DELETE", { key: "OWNERS", expected_hash: owners.hash }],
  ];
  for (const [key, args] of attempts) {
    const answer = await writer.dispatch({ key, args });
    expect(answer.error, JSON.stringify(args)).toBe("scope_mismatch");
    expect(answer.http.text).not.toContain("Private words");
  }
  expect(
    (await writer.result("DIR_MERGE", { source: "s", rows: drafts, overwrite: true })).skipped,
  ).toHaveLength(drafts.length);

  // Its own plain row is stored, but may not reach a private address.
  const mine = await writer.putRow({ ...plain, key: "MINE" });
  expect(await writer.dispatch({ key: "MINE" })).toMatchObject({ error: "forbidden", ran: false });
  expect(
    await writer.request("PATCH", "/api/directory/MINE", { expected_hash: mine.hash, auth: "bearer:KEY" }),
  ).toMatchObject({ error: "scope_mismatch" });
  expect(await writer.request("DELETE", "/api/directory/MINE", { expected_hash: mine.hash })).toMatchObject({
    deleted: true,
  });
  expect(upstream.requests).toEqual([]);
});

test("no scope hands out the owner's own authority", async () => {
  const server = await startServer();
  const calls = [
    ["SESSION_LINK"],
    ["SESSION_START"],
    ["OWNER_KEY_ROTATE"],
    ["VAULT_KEY_ROTATE"],
    ["VAULT_LOGIN", { name: "API" }],
    ["VAULT_LOGIN_FINISH", { name: "API", ticket: "t", callback: "http://127.0.0.1/" }],
    ["VAULT_LOGOUT", { name: "API" }],
    ["DIR_ORIGINS"],
    ["DIR_ORIGIN_PUT", { source: "openapi:a:A", provider: "a", locations: ["file:///a.json"] }],
    ["DIR_ORIGIN_DELETE", { provider: "a" }],
    ["AUDIT_LIST", { payloads: true }],
  ];
  const holder = await mint(
    server,
    calls.map(([key]) => `row:${key}`),
  );
  for (const [key, args] of calls)
    expect(await holder.dispatch({ key, args })).toMatchObject({
      error: "scope_mismatch",
      message: expect.stringContaining("Only the owner"),
    });
});

test("each kind of credential is taken only where it belongs", async () => {
  const many = 1e6;
  const server = await startServer({
    limits: { auth_failures_per_minute: many, keyless_writes_per_minute: many },
  });
  await server.result("ARTICLE_PUT", { slug: "plan", markdown: "A plan.", public: false });
  await server.result("TASK_CREATE", { objective: "Do the thing.", acceptance: [PASSES] });
  const [broad, sharp] = [await mint(server, "act"), await mint(server, "row:ECHO", { ttl: 3600 })];
  const lease = await leaseAs(broad, { ttl: 3600 });
  const login = await logIn(server, { scope: ["act"] });
  const { form } = await consent(server, (await register(server)).client_id);
  const session = await server.request("POST", "/api/session");
  const cookie = cookieOf(session).split("=")[1];
  const secrets = {
    "owner key": server.ownerKey,
    token: broad.token,
    "token's id": broad.id,
    "token's hash": createHash("sha256").update(broad.token).digest("hex"),
    "short token": sharp.token,
    lease: lease.lease_token,
    invitation: (await server.result("ARTICLE_INVITE", { slug: "plan" })).token,
    "access token": login.access_token,
    "refresh token": login.refresh_token,
    code: form.code,
    "client's id": login.client_id,
    "machine's token": await addMachine(server),
    "owner's link": (await linkFor(server)).split("=")[1],
    "token's link": (await linkFor(server, broad.id)).split("=")[1],
    cookie,
    proof: session.proof,
  };

  const { keyless } = server;
  const bearer = (secret) => ({ authorization: `Bearer ${secret}` });
  const isOk = async (asking) => (await asking).http.status === 200;
  // A read that every credential has, and that is refused here without one.
  const call = { key: "BLOCK_CONSTITUTION", shape: true };
  const isKnown = async (asking) => (await asking).error !== "unauthorized";
  const mcp = (path) => (secret) =>
    isOk(
      keyless.request("POST", path, rpc(1, "tools/list"), {
        ...bearer(secret),
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      }),
    );
  const inSession = (value, proof) =>
    isOk(keyless.get("/metrics", { cookie: `grammar_session=${value}`, "x-session-proof": proof }));
  const dial = (secret) =>
    new Promise((resolve) => {
      const headers = { ...bearer(secret), "x-grammar-link": "1" };
      const socket = new WebSocket(`${server.url}/api/machine-link`, { headers });
      socket.on("error", () => resolve(false));
      socket.on("open", () => resolve(true)).on("open", () => socket.terminate());
    });
  const TOKENS = ["token", "short token", "lease", "invitation", "access token"];
  // Those that use a secret up, or end what it stands for, come last.
  const places = {
    "x-terminal-key": [
      ["owner key"],
      (secret) => isKnown(keyless.dispatch(call, { "x-terminal-key": secret })),
    ],
    Bearer: [TOKENS, (secret) => isKnown(keyless.dispatch(call, bearer(secret)))],
    capability_token: [TOKENS, (secret) => isKnown(keyless.dispatch({ ...call, capability_token: secret }))],
    lease_token: [
      ["lease"],
      (lease_token) =>
        isOk(keyless.request("POST", `/api/work/task/${lease.id}/heartbeat`, { lease_token, ttl: 3000 })),
    ],
    ...Object.fromEntries(
      ["/api/mcp", "/mcp", "/"].map((path) => [path, [["owner key", ...TOKENS], mcp(path)]]),
    ),
    "share=": [
      ["short token", "lease", "invitation"],
      async (secret) =>
        (await isOk(keyless.get(`/web/run/GRAMMAR?share=${secret}`))) ||
        isOk(keyless.get(`/api/dispatch?invoke=ARTICLE_LIST&share=${secret}`)),
    ],
    "an invitation's page": [["invitation"], (secret) => isOk(keyless.get(`/a/plan/invite?share=${secret}`))],
    "the cookie": [["cookie"], (secret) => inSession(secret, session.proof)],
    "the proof": [["proof"], (secret) => inSession(cookie, secret)],
    "both halves": [[], (secret) => inSession(secret, secret)],
    "signing in": [
      ["token", "short token"],
      (secret) => isOk(keyless.request("POST", "/api/session", undefined, bearer(secret))),
    ],
    "a machine's socket": [["machine's token"], dial],
    "a link": [
      ["owner's link", "token's link"],
      (secret) => isOk(keyless.request("POST", `/web/open?code=${secret}`)),
    ],
    refresh_token: [
      ["refresh token"],
      (refresh_token) =>
        isOk(postForm(server, "/oauth/token", { grant_type: "refresh_token", refresh_token })),
    ],
    code: [["code"], (code) => isOk(postForm(server, "/oauth/token", { ...form, code }))],
  };
  for (const [place, [belonging, isTaken]] of Object.entries(places)) {
    const taken = await Promise.all(Object.values(secrets).map(isTaken));
    expect
      .soft(
        Object.keys(secrets).filter((_, index) => taken[index]),
        place,
      )
      .toEqual(belonging);
  }

  // A client may end its own login there, and nothing else.
  for (const token of Object.values(secrets)) await postForm(server, "/oauth/revoke", { token });
  const { tokens } = await server.get("/api/tokens");
  expect(tokens.filter(({ state }) => state !== "active").map(({ id }) => id)).toEqual([login.id]);
});
