// Each case is past one of the limits of Cloudflare's SQLite, and must give what the other databases give.

import { expect, test } from "vitest";
import { pin, post, putArticle, succeeded } from "../support/articles.js";
import { block, startServer } from "../support/server.js";
import { onWorkerd, runSql } from "../support/storage.js";
import { mint } from "../support/tokens.js";

/** Stands for making the articles. A Worker would keep so long a text in parts. */
async function storeAudience(storage, audience) {
  if (!onWorkerd) return runSql(storage, `update block_feedback set audience = '${audience}'`);
  await runSql(storage, `insert into _long_texts values (x'01', ${audience.length}, 0)`);
  for (const [part, body] of [audience.slice(0, -3), audience.slice(-3)].entries())
    await runSql(storage, `insert into _long_text_parts values (x'01', ${part}, '${body}')`);
  await runSql(storage, "update block_feedback set audience = x'01'");
}

const receiptsWith = async (server, text) =>
  succeeded(await server.get(`/api/receipts?key=OBJECT_MUTATE&q=${encodeURIComponent(text)}`)).receipts.map(
    ({ id }) => id,
  );

test("a value of over 2 MB is stored, read, found and pruned", async () => {
  const server = await startServer({ limits: { object_bytes: 4_000_000 } });
  const wanted = "A sentence of well over fifty bytes, with 100% of its signs_taken as they are.";
  const content = `${"€".repeat(400_000)}${wanted}\0${"😀".repeat(300_000)}`;
  const put = (fields) => server.request("PUT", "/api/objects/db:long.txt", fields);
  const { receipt, current_hash } = succeeded(await put({ current_hash: "new", content }));
  expect((await server.get("/api/objects/db:long.txt")).content === content).toBe(true);
  expect(await receiptsWith(server, wanted.toUpperCase())).toEqual([receipt]);
  expect(await receiptsWith(server, wanted.replace("100", "1%0"))).toEqual([]);
  succeeded(await put({ current_hash, content: "short" }));
  expect(await server.result("AUDIT_VERIFY", {})).toMatchObject({ fault: null });

  await server.result("AUDIT_PRUNE", { before: new Date(Date.now() + 60_000).toISOString() });
  expect(await receiptsWith(server, wanted)).toEqual([]);
  expect((await server.get("/api/objects/db:long.txt?version=1")).content === content).toBe(true);
});

test("a token for hundreds of articles sees the comments in one with the longest slug, until that is deleted", async () => {
  const server = await startServer();
  const slug = "long-".repeat(39).padEnd(200, "x");
  const { blocks, body_hash } = await putArticle(server, slug, "Text.\n", { public: false });
  await putArticle(server, "other", "", { public: false });
  succeeded(await post(server, "reuse", { slug: "other", ...pin(blocks[0]), after: "" }));
  succeeded(await post(server, "comment", { ...pin(blocks[0]), body: "Seen.", article_slug: slug }));
  const others = Array.from({ length: 400 }, (_, index) => `article:a${index}`);
  const commentsFor = async (...terms) => {
    const reader = await mint(server, ["pfx:BLOCK_", "article:other", ...others, ...terms]);
    return succeeded(await reader.get(`/api/blocks/block/${blocks[0].block_id}/comments`)).comments.map(
      ({ body }) => body,
    );
  };
  expect(await commentsFor(`article:${slug}`)).toEqual(["Seen."]);
  expect(await commentsFor()).toEqual([]);

  succeeded(await server.request("DELETE", `/api/articles/${slug}`, { expected_hash: body_hash }));
  expect(await commentsFor(`article:${slug}`)).toEqual([]);
});

test("a comment that was made in hundreds of articles is withdrawn with the last public one", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "shown", "Text.\n");
  await putArticle(server, "later", "", { public: false });
  succeeded(await post(server, "reuse", { slug: "later", ...pin(blocks[0]), after: "" }));
  succeeded(await post(server, "comment", { ...pin(blocks[0]), body: "Seen.", article_slug: "shown" }));
  const others = Array.from({ length: 1500 }, (_, index) => `${index}`.padEnd(200, "x"));
  await server.close();
  await storeAudience(server.storage, [...others, "shown"].join(" "));
  const next = await startServer(server.storage);
  const comments = async () =>
    succeeded(await next.keyless.get(`/api/blocks/block/${blocks[0].block_id}/comments`)).comments;
  expect(await comments()).toHaveLength(1);
  succeeded(await next.request("PATCH", "/api/articles/later", { public: true }));
  succeeded(await next.request("PATCH", "/api/articles/shown", { public: false }));
  expect(await comments()).toEqual([]);
});

test("a row with a long key is kept while a long flow calls it", async () => {
  const server = await startServer();
  const key = "K".repeat(60);
  const { hash } = await server.putRow({ key, type: "flow", content: block({}, "ECHO: hi") });
  await server.putRow({
    key: "CALLER",
    type: "flow",
    content: block({}, `ECHO: ${"€".repeat(50_000)}\n> ${key}:`),
  });
  const refused = await server.request("DELETE", `/api/directory/${key}`, { expected_hash: hash });
  expect(refused).toMatchObject({ ok: false, message: expect.stringContaining("CALLER") });
});

test("long payloads are exported a few to a page, and all are verified", async () => {
  const server = await startServer();
  const texts = ["a", "b", "c", "d", "e"].map((letter) => letter.repeat(800_000));
  for (const text of texts) await server.result("ECHO", text);
  const pages = [];
  for (let after = 0; after !== null; after = pages.at(-1).next)
    pages.push(await server.get(`/api/work/audit?payloads=true&after=${after}`));
  const [entries, payloads] = ["entries", "payloads"].map((name) => pages.flatMap((page) => page[name]));
  expect(entries.map(({ seq }) => seq)).toEqual(entries.map((_, index) => index + 1));
  expect(payloads.map(({ seq }) => seq)).toEqual(entries.map(({ seq }) => seq));
  expect(texts.filter((text) => payloads.some(({ output }) => output === `"${text}"`))).toHaveLength(5);
  expect(pages).toHaveLength(3);
  const verdict = await server.result("AUDIT_VERIFY", {});
  expect(verdict).toMatchObject({ fault: null, from: 1, payloads: verdict.through });
  expect(verdict.through).toBeGreaterThanOrEqual(entries.length);
});
