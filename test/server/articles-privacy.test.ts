import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { envOf, runCli } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { newStorage, runSql, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const update = async (server, slug, fields) =>
  succeeded(await server.request("PATCH", `/api/articles/${slug}`, fields));

const commentsOn = async (client, { block_id }) =>
  succeeded(await client.get(`/api/blocks/block/${block_id}/comments`)).comments.map(({ body }) => body);

test("a new article is private until it is published, and its drafts stay private after", async () => {
  const server = await startServer();
  const { keyless } = server;
  const made = await server.request("PUT", "/api/articles/a", { markdown: "Zebra.\n" });
  expect(made).toMatchObject({ public: false });
  expect(await keyless.get("/api/articles/a")).toMatchObject({ error: "not_found" });
  const [first] = await blocksOf(server, "a");
  await post(server, "comment", { ...pin(first), body: "Zebra?" });
  const proposal = { article_slug: "a", ...pin(first), kind: "edit", payload: { content: "Zebras." } };
  const { receipt } = succeeded(await post(server, "suggest", proposal));
  await post(server, "edit", { ...pin(first), content: "Giraffe." });

  const stale = { public: true, expected_hash: made.body_hash };
  expect(await server.request("PATCH", "/api/articles/a", stale)).toMatchObject({ error: "STALE" });
  expect((await keyless.request("PATCH", "/api/articles/a", { public: true })).http.status).toBe(401);
  expect(await update(server, "a", { public: true })).toMatchObject({ public: true, title: "a" });
  expect(await update(server, "a", { title: "Animals" })).toMatchObject({ public: true, title: "Animals" });
  expect(await markdownOf(keyless, "a")).toBe("Giraffe.\n");
  const at = `/api/blocks/block/${first.block_id}`;
  for (const path of [`${at}/history`, `${at}/comments`, `/api/blocks/proposals/${receipt}`])
    expect(succeeded(await keyless.get(path)).http.text, path).not.toContain("Zebra");
  await update(server, "a", { public: false });
  expect(await keyless.get(at)).toMatchObject({ error: "not_found" });
});

test("feedback that is sent as its article is withdrawn or deleted does not outlast that", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  const sent = [];
  const saySeveral = () =>
    Array.from({ length: 4 }, () => {
      const said = { ...pin(shared), article_slug: "a" };
      const note = `Zebra ${sent.length}`;
      const answers = Promise.all([
        post(server, "comment", { ...said, body: note }),
        post(server, "verdict", { ...said, verdict: "delete", note }),
        post(server, "suggest", { ...said, kind: "edit", payload: { content: note } }),
      ]);
      sent.push(answers);
      return answers;
    });
  const said = async (client) =>
    succeeded(await client.get(`/api/blocks/block/${shared.block_id}/comments`)).http.text;

  for (let round = 0; round < 3; round++) {
    await update(server, "a", { public: true });
    const [, ...answers] = await Promise.all([update(server, "a", { public: false }), ...saySeveral()]);
    for (const answer of answers.flat()) succeeded(answer);
    expect(await said(server.keyless)).not.toContain("Zebra");
  }
  const { body_hash } = await update(server, "a", { public: true });
  await Promise.all([server.result("ARTICLE_DELETE", ["a", body_hash]), ...saySeveral()]);
  await putArticle(server, "a", "Another.\n");
  expect(await said(server)).toContain("Zebra");
  expect(await said(server.keyless)).not.toContain("Zebra");
  expect(await (await mint(server, "row:REVIEW_INBOX article:a")).get("/api/blocks/inbox")).toMatchObject({
    total: 0,
  });
});

test("a comment or vote has the audience of the article in which it was made", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server, { public: false });
  const say = async (body, article_slug) =>
    succeeded(await post(server, "comment", { ...pin(shared), body, article_slug }));
  await say("In a.", "a");
  await say("In b.", "b");
  await say("In a or b.");
  await post(server, "verdict", { ...pin(shared), verdict: "delete", article_slug: "b" });
  await putArticle(server, "c", "", { public: false });
  succeeded(await post(server, "reuse", { slug: "c", ...pin(shared), after: "" }));
  await say("Anywhere.");
  const reader = (slug) => mint(server, `pfx:BLOCK_ article:${slug}`);
  expect(await commentsOn(server.keyless, shared)).toEqual(["In a."]);
  expect(await commentsOn(await reader("c"), shared)).toEqual(["In a."]);
  expect(await commentsOn(await reader("b"), shared)).toEqual(["In a.", "In b.", "In a or b."]);
  expect((await blocksOf(server.keyless, "a"))[0]).toMatchObject({
    comment_count: 1,
    verdicts: { delete: 0 },
  });
  expect((await server.get("/api/blocks/inbox?slug=c")).blocks[0].items).toMatchObject([
    { body: "Anywhere." },
  ]);
  expect(
    await post(server.keyless, "comment", { ...pin(shared), body: "Hi.", article_slug: "b" }),
  ).toMatchObject({
    error: "not_found",
  });

  await update(server, "c", { public: true });
  await update(server, "a", { public: false });
  expect(await commentsOn(server.keyless, shared)).toEqual([]);
  await update(server, "a", { public: true });
  expect(await commentsOn(server.keyless, shared)).toEqual(["In a."]);
});

test("a reply that is made while an article is withdrawn stays private", async () => {
  const server = await startServer();
  const { keyless } = server;
  const [block] = (await putArticle(server, "a", "One.\n")).blocks;
  const comment = await post(keyless, "comment", { ...pin(block), body: "Why?" });
  const proposal = await post(keyless, "suggest", { article_slug: "a", ...pin(block), kind: "delete" });
  const reply = async (body) => {
    for (const { id } of [comment, proposal]) succeeded(await post(server, `inbox/${id}/reply`, { body }));
  };
  await reply("Open.");
  await update(server, "a", { public: false });
  await reply("Zebra.");
  await update(server, "a", { public: true });
  for (const path of [`block/${block.block_id}/comments`, `proposals/${proposal.receipt}`]) {
    const said = async (client) =>
      (await client.get(`/api/blocks/${path}`)).http.text.match(/Open\.|Zebra\./g);
    expect([await said(keyless), await said(server)]).toEqual([["Open."], ["Open.", "Zebra."]]);
  }
});

test("reusing a private block in public needs publish, and its footnote leaves with it", async () => {
  const server = await startServer();
  const notes = "[^1]: From [the memo][m].\n\n[m]: /memo";
  const text = `A claim.[^1] ![](dot.gif)\n\nSee [m].\n\n${notes}\n`;
  const [claim, see] = (await putArticle(server, "hush", text, { public: false })).blocks;
  await server.result("ARTICLE_IMAGE_PUT", { slug: "hush", path: "dot.gif", base64: "R0lGODlh" });
  await putArticle(server, "open", "Hello.\n");
  const place = { slug: "open", position: 1 };
  const would_publish = { content: claim.content, definitions: notes, images: ["dot.gif"] };
  expect(await post(server, "reuse", { ...place, ...pin(claim) })).toMatchObject({
    rule: "publish",
    would_publish,
  });
  const suggest = (payload) =>
    post(server, "suggest", { article_slug: "open", ...pin(claim), kind: "reuse", payload });
  expect(await suggest({ after: "", publish: true })).toMatchObject({ error: "bad_arguments" });
  const { id, receipt } = succeeded(await suggest({ after: "" }));
  expect(await post(server, `proposals/${id}/accept`)).toMatchObject({ error: "STALE", would_publish });
  expect((await server.keyless.get(`/api/blocks/proposals/${receipt}`)).block_id).toBeUndefined();
  expect(await markdownOf(server, "open")).toBe("Hello.\n");

  for (const block of [claim, see])
    succeeded(await post(server, "reuse", { ...place, ...pin(block), publish: true }));
  expect(await markdownOf(server.keyless, "open")).toContain(notes);
  succeeded(await post(server, "delete", { slug: "open", ...pin(claim) }));
  expect(await markdownOf(server, "open")).toBe("Hello.\n\nSee [m].\n\n[m]: /memo\n");
  expect(await server.keyless.get("/api/articles/open/image?path=dot.gif")).toMatchObject({
    error: "not_found",
  });

  await server.result("ARTICLE_DELETE", ["hush", (await server.get("/api/articles/hush")).body_hash]);
  succeeded(await post(server, "delete", { slug: "open", ...pin(see) }));
  expect(await markdownOf(server, "open")).toBe("Hello.\n");
  succeeded(await post(server, "reuse", { ...place, ...pin(see) }));
  expect(await markdownOf(server, "open")).toBe("Hello.\n\nSee [m].\n\n[m]: /memo\n");
  succeeded(await post(server, "edit", { ...pin(see), content: "See nothing." }));
  expect(await markdownOf(server, "open")).toBe("Hello.\n\nSee nothing.\n");
});

test.each(["ARTICLE_DELETE", "OBJECT_DELETE"])(
  "%s leaves nothing to the next article of that slug",
  async (key) => {
    const server = await startServer();
    const { blocks, body_hash } = await putArticle(server, "draft", "Zebra.\n", { public: false });
    const [old] = blocks;
    const [foreign] = await blocksOf(server, "the-grammar");
    const { url } = succeeded(await server.request("POST", "/api/articles/draft/invite"));
    await post(server, "comment", { ...pin(old), body: "Zebra?" });
    const proposal = { article_slug: "draft", ...pin(foreign), kind: "reuse", payload: { after: "" } };
    const { id } = succeeded(await post(server, "suggest", proposal));
    await server.result(key, [key === "OBJECT_DELETE" ? "article:draft" : "draft", body_hash]);
    await putArticle(server, "draft", "Giraffe.\n", { public: false });

    const page = await fetch(url);
    expect([page.status, (await page.text()).includes("Giraffe")]).toEqual([401, false]);
    const next = await mint(server, "pfx:BLOCK_ row:REVIEW_INBOX article:draft");
    expect(await next.get(`/api/blocks/block/${old.block_id}`)).toMatchObject({ error: "not_found" });
    expect(await next.get("/api/blocks/inbox")).toMatchObject({ total: 0 });
    expect(await post(server, `proposals/${id}/accept`)).toMatchObject({ error: "STALE" });
    expect(await commentsOn(server, old)).toEqual(["Zebra?"]);
  },
);

test("comments, proposals and invitations of an older format get their safe reading", async () => {
  const stored = (name) => readFileSync(new URL(`../fixtures/first-format/${name}`, import.meta.url));
  const facts = JSON.parse(stored("facts.json"));
  const [old, target] = [{ data: temporaryFolder() }, await newStorage()];
  for (const { data } of [old, target]) {
    writeFileSync(join(data, "owner.key"), facts.owner_key);
    writeFileSync(join(data, "vault.key"), facts.vault_key);
  }
  writeFileSync(join(old.data, "grammar.db"), gunzipSync(stored("grammar.db.gz")));
  const feedback = (id, seq, type, audience, more = "null, null, null") =>
    `insert into block_feedback (id, seq, type, block_id, version, content_hash, actor, verified, state, hidden,
      public, audience, receipt, at, body, kind, article_slug, payload)
    select '${id}', ${seq}, '${type}', block_id, version, content_hash, 'owner', 1, state, 0,
      ${Number(type === "comment")}, '${audience}', 'inv_${id}', at, '${id}', ${more}
    from block_feedback where body = 'Which logs?'`;
  for (const sql of [
    "insert into articles select 'hush', title, 0, body_hash, 0, revision, updated_at from articles limit 1",
    feedback("mixed", 1001, "comment", "hush restarting"),
    feedback("open", 1002, "comment", "restarting the-grammar"),
    feedback("move", 0, "proposal", "restarting", `'move', 'restarting', '{"to_position":0}'`),
    "update tokens set invitation = 'deleted' where revoked_at is null",
  ])
    await runSql(old, sql);
  const file = join(temporaryFolder(), "old.backup");
  expect((await runCli(["backup", file], { env: envOf(old) })).code).toBe(0);
  expect(await runCli(["restore", file], { env: envOf(target) })).toMatchObject({ code: 0 });

  const server = await startServer(target);
  expect(await commentsOn(server.keyless, facts)).toEqual(["Which logs?", "open"]);
  expect(await commentsOn(server, facts)).toEqual(["Which logs?", "mixed", "open"]);
  expect(await post(server, "proposals/move/accept")).toMatchObject({ error: "STALE" });
  expect(await runSql(target, "select id from tokens where revoked_at is null")).toEqual([]);
});
