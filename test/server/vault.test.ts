import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";
import { runSql } from "../support/storage.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

const SECRET = 'sk_live/Zq8+T4 "x"&Wm3=';
const TELLTALE = /Zq8|Wm3/;
const base64 = (text) => Buffer.from(text).toString("base64");

async function setUp(handler) {
  const [server, upstream] = [await startServer(), await startUpstream(handler)];
  await server.setSecret("KEY", SECRET);
  const rowWith = (key, auth, path = "/") =>
    server.putRow({ key, type: "http", target: `GET ${upstream.url}${path}`, auth, content: block({}) });
  return { server, upstream, rowWith };
}

test("each form of auth reaches the upstream, and its echo is blanked", async () => {
  const { server, upstream, rowWith } = await setUp(({ url, headers }) => ({ url, headers }));
  await server.setSecret("USER", " api\r\n");
  const forms = [
    ["bearer:KEY", ({ headers }) => headers.authorization, `Bearer ${SECRET}`],
    ["basic:KEY", ({ headers }) => headers.authorization, `Basic ${base64(`${SECRET}:`)}`],
    ["basic:USER:KEY", ({ headers }) => headers.authorization, `Basic ${base64(`api:${SECRET}`)}`],
    ['basic:"me":KEY', ({ headers }) => headers.authorization, `Basic ${base64(`me:${SECRET}`)}`],
    ['headers:{"X-Key":"Token $KEY"}', ({ headers }) => headers["x-key"], `Token ${SECRET}`],
    ["query:key=KEY", ({ url }) => url, `/?key=${encodeURIComponent(SECRET)}`],
  ];
  for (const [index, [auth, read, sent]] of forms.entries()) {
    await rowWith(`ROW_${index}`, auth);
    const echo = await server.result(`ROW_${index}`);
    expect(read(upstream.requests.at(-1))).toBe(sent);
    expect(read(echo)).toMatch(/^(?:Bearer |Basic |Token |\/\?key=)\[secret:KEY\]=*$/);
  }
});

test("a secret is in no answer, receipt or stored byte, however the upstream spells it back", async () => {
  const spellings = {
    error: (response) => response.writeHead(401).end(`Bad key ${SECRET}`),
    member: (response) =>
      response.end(JSON.stringify({ [SECRET]: [{ nested: JSON.stringify(SECRET).replace("/", "\\/") }] })),
    unicode: (response) =>
      response.end(
        `["${[...SECRET].map((char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`).join("")}"]`,
      ),
    form: (response) => response.end(new URLSearchParams({ key: SECRET }).toString().replace("%2F", "%2f")),
    html: (response) => response.end(SECRET.replace("&", "&amp;").replaceAll('"', "&quot;")),
    base64: (response) => response.end(base64(`Bearer ${SECRET} and more`)),
    hex: (response) => response.end(Buffer.from(SECRET).toString("hex")),
  };
  const { server, rowWith } = await setUp(({ url }, response) =>
    url === "/bytes"
      ? response.end(Buffer.concat([Buffer.from([0xff]), Buffer.from(SECRET)]))
      : spellings[url.slice(1)](response),
  );
  for (const name of Object.keys(spellings)) {
    const { key } = await rowWith(name, "bearer:KEY", `/${name}`);
    const answer = await server.dispatch({ key });
    expect(answer.http.text, name).toContain("[secret:KEY]");
    expect(answer.http.text, name).not.toMatch(TELLTALE);
    await server.request("POST", `/api/directory/${key}/test`);
  }
  await rowWith("BYTES", "bearer:KEY", "/bytes");
  expect(Buffer.from((await server.result("BYTES")).base64, "base64").toString("latin1")).toBe(
    "\xff[secret:KEY]",
  );
  expect((await server.dispatch({ key: "ERROR", select: "length(@)" })).http.text).not.toMatch(TELLTALE);
  const stored = await storedText(server.storage);
  expect(stored).toContain("[secret:KEY]");
  expect(stored).not.toMatch(/Zq8\+T4|Zq8%2B/i);
});

test("a value is not recorded however it is set, even when the call fails", async () => {
  const { server } = await setUp();
  const value = "never-to-be-stored";
  await server.putRow({
    key: "WRAPPED",
    type: "fn",
    target: "vault_set",
    content: block({ ARGS: "$1 = anything" }, '["NAME", "$1"]'),
  });
  const answers = [
    await server.dispatch({ key: "VAULT_SET", body: `NAME|${value}` }),
    await server.dispatch({ key: "VAULT_SET", body: `NAME|a value with a pipe|${value}` }),
    await server.dispatch({ key: "VAULT_SET", args: { name: "NAME", valeu: value } }),
    await server.dispatch({ key: "VAULT_SET", args: ["NAME", value], shape: true }),
    await server.dispatch({ key: "VAULT_STE", args: ["NAME", value] }),
    await server.dispatch({ key: "DISPATCH", args: ["VAULT_SET", ["NAME", value]] }),
    await server.dispatch({ key: "DIR_TEST", args: ["VAULT_SET", ["NAME", value], true] }),
    await server.dispatch({ key: "WRAPPED", body: value }),
    await server.dispatch({ emit: `[VAULT_SET]NAME|${value}[/VAULT_SET]` }),
    await server.request("PUT", "/api/vault/NAME", `{"value": ${value}}`),
    await server.get("/api/vault"),
  ];
  expect(answers.map(({ ok }) => ok)).toEqual([
    true,
    false,
    false,
    true,
    false,
    true,
    true,
    true,
    true,
    false,
    true,
  ]);
  expect(answers.map(({ http }) => http.text).join() + (await storedText(server.storage))).not.toContain(
    "never-to-be",
  );
});

test("a secret goes only to its hosts", async () => {
  const { server, upstream, rowWith } = await setUp();
  await rowWith("ROW", "bearer:KEY");
  const fix = expect.stringContaining(`grammar vault set KEY --host 127.0.0.1:${upstream.port}`);
  for (const hosts of [[], ["localhost"], [`127.0.0.1:${upstream.port + 1}`], ["*.example.com"]]) {
    await server.setSecret("KEY", SECRET, hosts);
    expect(await server.dispatch({ key: "ROW" })).toMatchObject({ error: "scope_mismatch", ran: false, fix });
  }
  await runSql(server.storage, `update vault set hosts = '["127.0.0.1"]'`);
  expect(await server.dispatch({ key: "ROW" })).toMatchObject({ error: "unavailable", ran: false });
  expect(upstream.requests).toEqual([]);
  await server.setSecret("KEY", SECRET, [`${upstream.url}/pasted/path`]);
  expect((await server.dispatch({ key: "ROW" })).ok).toBe(true);
  await server.request("DELETE", "/api/vault/KEY");
  expect(await server.dispatch({ key: "ROW" })).toMatchObject({ vault_names: ["KEY"], fix });
});

test("secrets outlive a restart, and another vault key is refused at start", async () => {
  const { server, upstream, rowWith } = await setUp();
  await rowWith("ROW", "bearer:KEY");
  await server.close();
  await expect(startServer({ ...server.storage, vaultKey: "another" })).rejects.toThrow("vault key");
  await (await startServer(server.storage)).result("ROW");
  expect(upstream.requests[0].headers.authorization).toBe(`Bearer ${SECRET}`);
});
