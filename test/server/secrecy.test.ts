import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { flowRow, startFlows } from "../support/flows.js";
import { block } from "../support/server.js";
import { keptText } from "../support/stored-text.js";
import { mint } from "../support/tokens.js";
import { startUpstream } from "../support/upstream.js";

const SECRET = "made-up-Xk29q7Lw+Zr81/pp";

async function expectNowhere(server, secret = SECRET) {
  const kept = await keptText(server.storage);
  expect([kept.includes("inv_"), kept.includes(secret)]).toEqual([true, false]);
  expect(await server.result("AUDIT_VERIFY", {})).toMatchObject({ fault: null });
}

describe("what any call in a tree holds secret is in no receipt of that tree", () => {
  test.for([
    ["a step", "VAULT_SET: K | $1"],
    ["DISPATCH", 'DISPATCH: VAULT_SET | ["K","$1"]'],
    ["DISPATCH within DISPATCH", 'DISPATCH: DISPATCH | {"key":"VAULT_SET","args":["K","$1"]}'],
    ["a key that is picked at run time", 'ECHO: VAULT_SET > DISPATCH: $PREV | ["K","$1"]'],
    ["a step that first passes through another", "ECHO: $1 > VAULT_SET: K | $PREV"],
    [
      "an earlier step and a key picked later",
      'ECHO: $1 => v\nECHO: VAULT_SET > DISPATCH: $PREV | ["K","$v"]',
    ],
    ["a later step that repeats it", 'ECHO: VAULT_SET > DISPATCH: $PREV | ["K","$1"]\nECHO: it was $1'],
    ["a value put together", 'ECHO: VAULT_SET > DISPATCH: $PREV | ["K","Bearer $1"]'],
    ["parallel branches", '{ ECHO: $1 | ECHO: VAULT_SET > DISPATCH: $PREV | ["K","$1"] }'],
    ["a row's test", 'DIR_TEST: VAULT_SET | ["K","$1"] | true'],
    ["a curl import", "DIR_IMPORT_CURL: SHOP | curl https://shop.example/a -H 'x-api-key: $1'"],
  ])("through %s", async ([, steps]) => {
    const { server, run } = await startFlows();
    const answer = await run(steps, [SECRET], "$1 = value");
    expect(answer, answer.http.text).toMatchObject({ ok: true });
    expect((await server.result("VAULT_LIST", {})).secrets).toHaveLength(1);
    await expectNowhere(server);
    expect(await server.result("RECEIPT_GET", [answer.receipt])).toMatchObject({
      state: "ok",
      withheld: true,
    });
    expect(await server.result("RECEIPT_CHECK", [answer.receipt])).toMatchObject({
      hashes: true,
      payloads: true,
    });
  });

  test("when the flow fails before it reaches the vault", async () => {
    const { server, run } = await startFlows();
    expect(
      await run("ECHO: $1 > EACH: ECHO: $PREV\nVAULT_SET: K | $1", [SECRET], "$1 = value"),
    ).toMatchObject({
      error: "invalid",
    });
    await expectNowhere(server);
  });

  test("when a row that wraps DISPATCH is previewed, or its flow fails first", async () => {
    const { server, run } = await startFlows();
    const content = '# WHAT: Keep a key.\n# ARGS: $1 = value\n["VAULT_SET",["K","$1"]]';
    await server.putRow({ key: "KEEP", type: "fn", target: "dispatch", content });
    for (const [key, args] of [
      ["KEEP", [SECRET]],
      ["DISPATCH", ["VAULT_SET", ["K", SECRET]]],
      ["DIR_TEST", ["VAULT_SET", ["K", SECRET]]],
    ])
      expect(await server.dispatch({ key, args, shape: true })).toMatchObject({ ok: true, preview: true });
    expect(await run("ECHO: a > EACH: ECHO: $PREV\nKEEP: $1", [SECRET], "$1 = value")).toMatchObject({
      error: "invalid",
    });
    expect(await server.dispatch({ key: "KEEP", args: [SECRET] })).toMatchObject({ ok: true });
    await expectNowhere(server);
  });

  test("among the tags of one text", async () => {
    const { server } = await startFlows();
    const echo = `[ECHO]${SECRET}[/ECHO]`;
    const { runs } = await server.dispatch({ emit: `${echo} [VAULT_SET]K|${SECRET}[/VAULT_SET] ${echo}` });
    expect(runs.map(({ ok }) => ok)).toEqual([true, true, true]);
    await expectNowhere(server);
  });

  test("but the host and the plain words of a curl command stay in other receipts", async () => {
    const { server } = await startFlows();
    const text = "Bearer keys go to https://shop.example/a";
    const curl = `curl https://shop.example/a -H 'Authorization: Bearer ${SECRET}'`;
    const { runs } = await server.dispatch({
      emit: `[DIR_IMPORT_CURL]SHOP|${curl}[/DIR_IMPORT_CURL] [ECHO]${text}[/ECHO]`,
    });
    expect(runs[0].ok).toBe(true);
    expect((await server.result("RECEIPT_GET", [runs[1].receipt])).result).toBe(text);
    await expectNowhere(server);
  });

  test("when it is sent to a misspelt key", async () => {
    const { server, run } = await startFlows();
    expect(await run('DISPATCH: VALUT_SET | ["K","$1"]', [SECRET], "$1 = value")).toMatchObject({
      error: "unknown_key",
    });
    await expectNowhere(server);
  });

  test("when it is fetched from an upstream", async () => {
    const { server, run, http } = await startFlows();
    await http("ISSUE", `POST ${(await startUpstream(() => ({ key: SECRET }))).url}/keys`);
    expect(await run("ISSUE: > VAULT_SET: K | $PREV.key")).toMatchObject({ ok: true });
    await expectNowhere(server);
  });

  test("and a flow's other arguments are still recorded", async () => {
    const { server, run } = await startFlows();
    const { receipt } = await run(
      "ECHO: $2\nVAULT_SET: K | $1",
      [SECRET, "a plain note"],
      "$1 = value $2 = note",
    );
    expect((await server.result("RECEIPT_GET", [receipt])).args).toEqual({
      value: "[not recorded]",
      note: "a plain note",
    });
  });

  test("but a token cannot take a call off the record by having its text refused as a secret", async () => {
    const { server } = await startFlows();
    const steps = 'ECHO: $1\nECHO: VAULT_SET > DISPATCH: $PREV | ["K","$1"]';
    await server.putRow(flowRow("TRY", steps, "$1 = text"));
    const token = await mint(server, "row:TRY row:ECHO");
    expect(await token.dispatch({ key: "TRY", args: ["what I really did"] })).toMatchObject({ ok: false });
    expect((await server.result("RECEIPT_LIST", { key: "ECHO", q: "what I really did" })).total).toBe(1);
  });
});

describe("a refused row keeps nothing from a field that may hold a credential", () => {
  const row = { key: "SHOP", type: "http", target: "GET https://shop.example/a", content: block() };
  const pasted = { ...row, auth: `Bearer ${SECRET}` };
  test.for([
    ["DIR_PUT", pasted],
    ["DIR_PUT", { ...row, target: `GET ftp://shop.example/a?key=${SECRET}` }],
    [
      "DIR_PUT",
      { ...row, target: `GET ftp://shop.example/a?${"b=1&".repeat(5)}key=${SECRET}${"&c=2".repeat(20)}` },
    ],
    ["DIR_PUT", { ...row, authorization: SECRET }],
    ["DIR_PUT", { ...row, type: "mcp", server: { command: 7, env: { KEY: SECRET } } }],
    ["DIR_PATCH", { key: "NONE", expected_hash: "0".repeat(64), auth: SECRET }],
    ["DIR_IMPORT", { rows: [row, { ...pasted, key: "OTHER" }] }],
    ["DIR_MERGE", { source: "s", rows: [pasted] }],
    ["DIR_MERGE", { source: "s", rows: [{ ...row, target: `GET ftp://shop.example/?key=${SECRET}` }] }],
    ["DIR_IMPORT_OPENAPI", { provider: "shop", text: "openapi: 3.1.0", auth: `Bearer ${SECRET}` }],
    ["DIR_IMPORT_MCP", { name: "notes", server: { url: "no address" }, auth: `Bearer ${SECRET}` }],
    ["OBJECT_MUTATE", { path: "row:SHOP", current_hash: "new", content: JSON.stringify(pasted) }],
    ["OBJECT_MUTATE", { path: "Row:SHOP", current_hash: "new", content: JSON.stringify(pasted) }],
    ["DISPATCH", { key: "DIR_PUT", args: pasted }],
  ])("%s, case %#", async ([key, args]) => {
    const { server } = await startFlows();
    const { receipt } = await server.dispatch({ key, args });
    expect((await server.get("/api/directory/SHOP")).ok).toBe(false);
    expect(await server.result("RECEIPT_GET", [receipt])).toMatchObject({ withheld: true });
    await expectNowhere(server);
  });

  test("nor does its preview, or the flow that wrote it", async () => {
    const { server, run } = await startFlows();
    await server.dispatch({ key: "DIR_PUT", args: pasted, shape: true });
    expect(await run("DIR_IMPORT: $1", [[pasted]])).toMatchObject({ error: "invalid_row" });
    await expectNowhere(server);
  });

  test("while an accepted row is recorded whole", async () => {
    const { server } = await startFlows();
    const writer = await mint(server, "row:DIR_PUT", { uses: 5 });
    const { receipt } = await writer.dispatch({ key: "DIR_PUT", args: row });
    const stored = await server.result("RECEIPT_GET", [receipt]);
    expect(stored).toMatchObject({ state: "ok", args: row });
    expect(stored.withheld).toBeUndefined();
  });
});

describe("a secret that an upstream echoes", () => {
  const base64 = (text, encoding = "utf8") => Buffer.from(text, encoding).toString("base64");
  const wrapped = (text) => text.replace(/.{76}/g, "$&\r\n");
  const ENCODINGS = {
    "base64 wrapped at 76 columns": (text) => wrapped(base64(`${"x".repeat(46)}${text}`)),
    "base64 of its percent-encoding": (text) => base64(encodeURIComponent(text)),
    "base64 of UTF-16": (text) => base64(text, "utf16le"),
    "percent-encoding twice": (text) => encodeURIComponent(encodeURIComponent(text)),
    "hex of base64": (text) => Buffer.from(base64(text)).toString("hex"),
  };

  async function echoing(answer, secret = SECRET) {
    const { server, http } = await startFlows();
    const upstream = await startUpstream(answer);
    await server.setSecret("KEY", secret);
    await http("SHOW", `GET ${upstream.url}/`, "none", "", { auth: "bearer:KEY" });
    await http("OPEN", `GET ${upstream.url}/`);
    return server;
  }

  test.for(Object.entries(ENCODINGS))("is redacted as %s", async ([, encode]) => {
    const server = await echoing(() => ({ seen: encode(SECRET) }));
    expect((await server.result("SHOW", {})).seen).toContain("[secret:KEY]");
    await expectNowhere(server, encode(SECRET).slice(-20, -4));
  });

  test("is redacted in a body of UTF-16, compressed, and in the headers", async () => {
    const server = await echoing((_, response) =>
      response
        .writeHead(200, {
          "content-type": `application/octet-stream; key="${SECRET}"`,
          "content-encoding": "gzip",
          link: `</next?key=${encodeURIComponent(SECRET)}>; rel="next"`,
        })
        .end(gzipSync(Buffer.from(`key ${SECRET}`, "utf16le"))),
    );
    const answer = await server.dispatch({ key: "SHOW" });
    expect(Buffer.from(answer.result.base64, "base64").toString("utf16le")).toBe("key [secret:KEY]");
    expect(answer.headers.link).toBe('</next?key=[secret:KEY]>; rel="next"');
    expect(answer.http.text.toLowerCase()).not.toContain("xk29q7lw");
    await expectNowhere(server, "Xk29q7Lw");
  });

  test("is redacted from a call that did not send it", async () => {
    const server = await echoing(() => ({ recent: SECRET }));
    expect(await server.result("OPEN", {})).toEqual({ recent: "[secret:KEY]" });
  });

  test("stays when it is a common word", async () => {
    const server = await echoing(() => ({ engine: "postgres" }), "postgres");
    expect(await server.result("SHOW", {})).toEqual({ engine: "postgres" });
  });
});

test.for([
  ["1", { count: 1, text: "version 1.2" }, { count: 1, text: "version 1.2" }],
  ["true", { ok: true }, { ok: true }],
  ["4071", { pin: 4071 }, { pin: "[secret:K]" }],
  [SECRET, { html: SECRET.replace("+", "&plus;").replace("/", "&sol;") }, { html: "[secret:K]" }],
] as const)("with the vault value %s, a result loses only what is secret", async ([value, sent, result]) => {
  const { server } = await startFlows();
  const upstream = await startUpstream(() => sent);
  await server.result("VAULT_SET", { name: "K", value, hosts: ["127.0.0.1"] });
  await server.putRow({
    key: "ASK",
    type: "http",
    target: `GET ${upstream.url}/?k=$K`,
    content: "# WHAT: Ask.",
  });
  expect(await server.result("ASK", {})).toEqual(result);
});
