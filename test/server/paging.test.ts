import { expect, test } from "vitest";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { multiply, recordsRead } from "../support/crowd.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const MANY = 1000;
const LISTED = /from "(?:objects|articles|article_blocks|blocks|block_feedback|block_versions|vault)"/;

async function walk(client, key, args, itemsOf) {
  const items = [];
  let [cursor, total] = [undefined, 0];
  do {
    const page = await client.result(key, { ...args, cursor });
    items.push(...itemsOf(page));
    [cursor, total] = [page.next ?? undefined, page.total];
  } while (cursor);
  expect(items).toHaveLength(total);
  return items;
}

const pathsOf = ({ objects }) => objects.map(({ path }) => path);
const comment = async (client, subject, body) =>
  succeeded(await post(client, "comment", { ...pin(subject), body }));

test("a list reads from the database about as many records as it gives", async () => {
  const server = await startServer();
  const { storage } = server;
  await server.result("OBJECT_MUTATE", ["db:plan", "new", "First."]);
  await server.result("VAULT_SET", { name: "KEY", value: "not-a-real-key", hosts: ["last.example"] });
  const [subject] = (await putArticle(server, "a", "Drain the node.\n")).blocks;
  const { block_id } = subject;
  await comment(server, subject, "Why?");
  const own = `block_id = '${block_id}'`;
  const apart = { block_id: "'blk_' || i" };
  await multiply(storage, "objects", "path = 'db:plan'", MANY, { path: "'db:plan' || i" });
  await multiply(storage, "vault", "name = 'KEY'", MANY, { name: "'A' || i", hosts: "'[]'" });
  await multiply(storage, "articles", "slug = 'a'", MANY, { slug: "'a' || i" });
  await multiply(storage, "article_blocks", own, MANY, { ...apart, slug: "'a' || i" });
  await multiply(storage, "blocks", own, MANY, apart);
  await multiply(storage, "block_versions", own, MANY, apart);
  await multiply(storage, "block_versions", own, MANY, { version: "1 + i" });
  const said = (from) => ({ id: `'cmt_' || (${from} + i)`, seq: `${from} + i`, fingerprint: "null" });
  await multiply(storage, "block_feedback", own, MANY, {
    ...said(10_000),
    ...apart,
    type: "'proposal'",
    kind: "'edit'",
    article_slug: "'a' || i",
    payload: `'{"content":"New."}'`,
  });
  await multiply(storage, "block_feedback", own, MANY, { ...said(20_000), state: "'resolved'" });

  for (const [key, args, field] of [
    ["OBJECT_LIST", { prefix: "db:" }, "objects"],
    ["OBJECT_LIST", { prefix: "article:" }, "objects"],
    ["OBJECT_LIST", { prefix: "block:" }, "objects"],
    ["ARTICLE_LIST", {}, "articles"],
    ["REVIEW_INBOX", {}, "blocks"],
    ["REVIEW_LIST", {}, "proposals"],
    ["BLOCK_HISTORY", { block_id }, "versions"],
    ["BLOCK_COMMENTS", { block_id }, "comments"],
    ["VAULT_LIST", {}, "secrets"],
  ]) {
    const { result, records } = await recordsRead(LISTED, () => server.result(key, { ...args, limit: 10 }));
    expect(result[field], key).toHaveLength(10);
    expect(result.total, key).toBeGreaterThanOrEqual(MANY);
    expect(records, key).toBeGreaterThanOrEqual(10);
    expect(records, key).toBeLessThan(60);
  }
  for (const page of ["objects", "articles", "inbox", "vault?name=KEY"]) {
    const { result, records } = await recordsRead(LISTED, () => server.get(`/console/${page}`));
    expect(result.http.text, page).toContain("Next page");
    expect(records, page).toBeLessThan(400);
  }
  expect((await recordsRead(LISTED, () => server.get("/"))).records).toBe(2);
  expect((await server.get("/console/vault?name=KEY")).http.text).toContain('value="last.example"');
  expect((await server.result("VAULT_LIST")).secrets).toHaveLength(MANY + 1);
});

test("pages give each name once, in the order of its bytes", async () => {
  const server = await startServer();
  const paths = ["db:B", "db:a%", "db:a-b", "db:a/z", "db:a_", "db:ab", "db:é"];
  for (const path of paths.toReversed()) await server.result("OBJECT_MUTATE", [path, "new", "x"]);
  const list = (prefix) => walk(server, "OBJECT_LIST", { prefix, limit: 2 }, pathsOf);
  expect(await list("db:")).toEqual(paths);
  expect(await list("db:a")).toEqual(paths.slice(1, 6));
  expect(await list("db:a%")).toEqual(["db:a%"]);
  const after = async (cursor) => pathsOf(await server.result("OBJECT_LIST", { prefix: "db:", cursor }));
  expect([await after("a"), await after("z")]).toEqual([paths, []]);

  for (const name of ["A_B", "AB", "Z"]) await server.result("VAULT_SET", { name, value: "not-a-real-key" });
  await multiply(server.storage, "vault", "name = 'Z'", 1, { name: "'oauth:M'" });
  const namesOf = ({ secrets }) => secrets.map(({ name }) => name);
  expect(await walk(server, "VAULT_LIST", { limit: 1 }, namesOf)).toEqual(["AB", "A_B", "M", "Z"]);
  expect(namesOf(await server.result("VAULT_LIST", { name: "M" }))).toEqual(["M"]);
});

test("pages and totals hold only what the caller may read", async () => {
  const server = await startServer();
  const blocks = {};
  for (const slug of ["x", "x-y", "y", "z"]) {
    [blocks[slug]] = (await putArticle(server, slug, `About ${slug}.\n`, { public: false })).blocks;
    await comment(server, blocks[slug], slug);
  }
  await comment(server, blocks.x, "again");
  const parent = await mint(server, "read row:REVIEW_INBOX article:x article:z");
  const slugsOf = ({ articles }) => articles.map(({ slug }) => slug);
  const bodiesOf = (page) => page.blocks.map(({ items }) => items.map(({ body }) => body));
  const one = { limit: 1 };
  expect(await walk(parent, "ARTICLE_LIST", one, slugsOf)).toEqual(["the-grammar", "x", "z"]);
  expect(await server.keyless.get("/api/articles?limit=1")).toMatchObject({ total: 1, next: null });
  expect(await walk(parent, "OBJECT_LIST", { ...one, prefix: "article:x" }, pathsOf)).toEqual(["article:x"]);
  expect(await walk(parent, "REVIEW_INBOX", one, bodiesOf)).toEqual([["x", "again"], ["z"]]);
  expect(await walk(server, "REVIEW_INBOX", { ...one, slug: "y" }, bodiesOf)).toEqual([["y"]]);
  const child = await mint(parent, "row:ARTICLE_LIST article:z");
  expect(await walk(child, "ARTICLE_LIST", one, slugsOf)).toEqual(["the-grammar", "z"]);
});

test("upstreams come a page at a time, those in trouble first, and a stored state is read once", async () => {
  const server = await startServer();
  const mcpRow = { type: "mcp", target: "t", content: block({}), server: { command: "no-such-program" } };
  await server.putRow({ ...mcpRow, key: "DEAD", provider: "dead" });
  await server.putRow({ ...mcpRow, key: "DEAD_TOO", provider: "dead" });
  expect(await server.dispatch({ key: "DEAD" })).toMatchObject({ ok: false });
  const stateOf = (name, held) =>
    JSON.stringify({
      name,
      server: { command: name },
      auth: null,
      pin: true,
      entries: [{ name: "t", key: "T", tool: null, held }],
    });
  const names = Array.from({ length: 60 }, (_, index) => `s${10 + index}`);
  const values = names.map(
    (name, index) =>
      `('${name}', 'h', '2030-01-01T00:00:00Z', '${stateOf(name, index < 55 ? undefined : { name: "t" })}')`,
  );
  await runSql(server.storage, `insert into upstreams (name, hash, synced_at, state) values ${values}`);

  const namesOf = ({ upstreams, hand_written }) => [...hand_written, ...upstreams].map(({ name }) => name);
  expect(await walk(server, "DIR_UPSTREAMS", { limit: 25 }, namesOf)).toEqual(["dead", ...names]);
  expect(await server.result("DIR_UPSTREAMS")).toMatchObject({
    total: 61,
    next: null,
    hand_written: [{ rows: 2 }],
  });
  const overview = () => server.get("/console");
  if (!onWorkerd) expect((await recordsRead(/select \* from "upstreams"/, overview)).records).toBe(0);
  const result = await overview();
  for (const words of ["1 held change from s65", "2 more servers with held changes", "All 61"])
    expect(result.http.text).toContain(words);
  const shown = async (query) =>
    (await server.get(`/console/upstreams${query}`)).http.text.match(/<li>/g).length;
  expect([await shown(""), await shown("?cursor=50"), await shown("?holding=true")]).toEqual([50, 11, 5]);
  await runSql(
    server.storage,
    `update upstreams set hash = 'i', state = '${stateOf("s69")}' where name = 's69'`,
  );
  expect((await server.result("DIR_UPSTREAMS", { holding: true })).total).toBe(4);
});
