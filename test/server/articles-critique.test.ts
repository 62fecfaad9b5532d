import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { clientOf } from "../support/client.js";
import { startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const suggest = (client, article_slug, block, kind, payload, note = "It stands alone.") =>
  post(client, "suggest", { article_slug, ...pin(block), kind, payload, note, actor: "owner" });

test("each kind of proposal changes nothing until accepted, and applies once", async () => {
  const server = await startServer();
  const [foreign] = (await putArticle(server, "other", "Borrowed.\n")).blocks;
  const kinds = {
    edit: [() => ({ content: "New." }), ["New.", "End."]],
    delete: [() => undefined, ["End."]],
    move: [() => ({ to_position: 1 }), ["End.", "One. Two. Three."]],
    split: [() => ({ split_at: 5 }), ["One.", "Two. Three.", "End."]],
    isolate: [() => ({ selected_text: "Two." }), ["One.", "Two.", "Three.", "End."]],
    merge: [(next) => ({ next_hash: next.content_hash }), ["One. Two. Three.\n\nEnd."]],
    reuse: [() => ({ position: 2 }), ["One. Two. Three.", "End.", "Borrowed."]],
  };
  for (const [kind, [payload, expected]] of Object.entries(kinds)) {
    const { blocks } = await putArticle(server, kind, "One. Two. Three.\n\nEnd.\n");
    const proposal = succeeded(
      await suggest(server.keyless, kind, kind === "reuse" ? foreign : blocks[0], kind, payload(blocks[1])),
    );
    expect(proposal).toMatchObject({ actor: "owner", verified: false, state: "open" });
    expect(await blocksOf(server, kind)).toEqual(blocks);
    const answers = await Promise.all([1, 2].map(() => post(server, `proposals/${proposal.id}/accept`)));
    expect(answers.map(({ http }) => http.status).sort(), kind).toEqual([200, 409]);
    expect((await blocksOf(server, kind)).map(({ content }) => content.trim())).toEqual(expected);
    expect(await server.keyless.get(`/api/blocks/proposals/${proposal.receipt}`)).toMatchObject({
      state: "accepted",
    });
    expect(await server.keyless.get(`/api/receipts/${proposal.receipt}/verify`)).toMatchObject({
      key: "BLOCK_SUGGEST",
      state: "ok",
    });
  }
});

test("proposals are checked when submitted, and never apply to a block that has changed", async () => {
  const server = await startServer();
  const [block] = await sharedPair(server);
  const { keyless } = server;
  expect(await suggest(keyless, "a", block, "split", { split_at: 2 })).toMatchObject({
    error: "invalid",
    rule: expect.any(String),
  });
  expect(await suggest(keyless, "a", block, "split", { split_at: 16 }, "")).toMatchObject({
    argument: "note",
  });
  expect(await suggest(keyless, "a", block, "move", { to_position: 9 })).toMatchObject({ error: "invalid" });
  expect(await suggest(keyless, "a", block, "move", { slug: "b" })).toMatchObject({
    error: "bad_arguments",
    argument: "slug",
  });
  expect(await suggest(keyless, "a", { ...block, content_hash: "0" }, "delete")).toMatchObject({
    error: "STALE",
  });
  expect((await server.get("/api/blocks/proposals")).total).toBe(0);

  const { id } = await suggest(keyless, "a", block, "delete");
  for (const answer of [
    await keyless.get("/api/blocks/proposals"),
    await keyless.get("/api/blocks/inbox"),
    await post(keyless, `proposals/${id}/accept`),
  ])
    expect(answer.http.status).toBe(401);
  const edited = await post(server, "edit", { ...pin(block), content: "For a moment." });
  await post(server, "edit", { ...pin(edited), content: block.content });
  expect(await post(server, `proposals/${id}/accept`)).toMatchObject({ error: "STALE" });
});

test("keyless writes are limited in size and rate, and reads are not", async () => {
  const server = await startServer({ limits: { keyless_writes_per_minute: 3 } });
  const [block] = await sharedPair(server);
  const comment = (client, body) => post(client, "comment", { block_id: block.block_id, body });
  succeeded(await comment(server.keyless, "😀".repeat(10_000)));
  expect(await comment(server.keyless, "x".repeat(10_001))).toMatchObject({ limit: "comment_chars" });
  expect(await suggest(server.keyless, "a", block, "edit", { content: "x".repeat(11_000) })).toMatchObject({
    error: "too_large",
  });
  expect(await comment(server.keyless, "More.")).toMatchObject({ error: "rate_limited" });
  expect(await comment(server, "Mine.")).toMatchObject({ actor: "owner", verified: true });
  expect((await blocksOf(server.keyless, "a"))[0].comment_count).toBe(2);
});

test("the inbox is grouped by block, and the owner replies, resolves, rejects and hides", async () => {
  const server = await startServer();
  const [first, second] = await sharedPair(server);
  const question = await post(server.keyless, "comment", { block_id: first.block_id, body: "Why?" });
  const proposal = await suggest(server.keyless, "a", second, "delete");
  const abuse = await post(server.keyless, "comment", { block_id: first.block_id, body: "Spam." });
  const inbox = async (query = "") =>
    (await server.get(`/api/blocks/inbox${query}`)).blocks.map(({ items }) => items.map(({ id }) => id));
  expect(await inbox()).toEqual([[question.id, abuse.id], [proposal.id]]);
  expect(await inbox("?slug=b")).toEqual([[question.id, abuse.id]]);
  await post(server, `inbox/${question.id}/reply`, { body: "Because." });
  await post(server, `inbox/${question.id}/resolve`);
  await post(server, `inbox/${abuse.id}/hide`);
  await post(server, `proposals/${proposal.id}/reject`, { note: "It is needed." });
  expect(await inbox()).toEqual([]);
  expect(await inbox("?state=hidden")).toEqual([[abuse.id]]);
  expect((await server.keyless.get(`/api/blocks/block/${first.block_id}/comments`)).comments).toMatchObject([
    { state: "resolved", replies: [{ body: "Because.", verified: true }] },
  ]);
  expect(await server.keyless.get(`/api/blocks/proposals/${proposal.receipt}`)).toMatchObject({
    state: "rejected",
    replies: [{ body: "It is needed." }],
  });
});

test("an invitation criticises one article, by GET once, and does nothing else", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "A private draft.\n", { public: false });
  const [elsewhere] = await blocksOf(server, "the-grammar");
  const { id, token, expires_at, receipt } = await server.request("POST", "/api/articles/a/invite");
  expect(Math.round((Date.parse(expires_at) - Date.now()) / 86_400_000)).toBe(7);
  expect((await server.get(`/api/receipts/${receipt}`)).http.text).not.toContain(token);
  const open = (key, body = "") =>
    server.keyless.get(`/web/run/${key}?body=${encodeURIComponent(body)}&share=${token}`);
  const { examples } = (await open("BLOCK_INVITATION")).result;
  for (const { link } of [...examples, ...examples])
    expect((await fetch(`${link}&share=${token}`)).status).toBe(200);
  expect((await server.get("/api/blocks/inbox")).blocks[0].items).toMatchObject(
    ["comment", "verdict", "proposal"].map((type) => ({ type, verified: false })),
  );
  const holder = clientOf(server.url, { authorization: `Bearer ${token}` });
  for (const answer of [
    await open("BLOCK_COMMENT", `${elsewhere.block_id}|Hi.`),
    await suggest(holder, "the-grammar", elsewhere, "delete"),
    await post(holder, "edit", { ...pin(blocks[0]), content: "Mine." }),
    await holder.request("POST", "/api/tokens", { scope: "act" }),
    await open("DIR_LIST"),
  ])
    expect(answer).toMatchObject({ error: "scope_mismatch" });
  await server.request("DELETE", `/api/tokens/${id}`);
  expect(await open("BLOCK_INVITATION")).toMatchObject({ error: "revoked" });
});

test("a pasted answer is recorded once, runs no other tag, and reports what it refused", async () => {
  const server = await startServer();
  const [{ block_id, content_hash }] = await sharedPair(server);
  const [elsewhere] = await blocksOf(server, "the-grammar");
  const before = await markdownOf(server, "a");
  const text = [
    "```text",
    `[BLOCK_COMMENT]${block_id}|Use a \\| here.[/BLOCK_COMMENT]`,
    `[BLOCK_SUGGEST]a|${block_id}|${content_hash}|edit|{"content":"Better."}|Shorter.[/BLOCK_SUGGEST]`,
    `[BLOCK_VERDICT]${block_id}|splendid[/BLOCK_VERDICT]`,
    `[BLOCK_COMMENT]${elsewhere.block_id}|Off topic.[/BLOCK_COMMENT]`,
    `[BLOCK_EDIT]${block_id}|${content_hash}|Mine.[/BLOCK_EDIT]`,
    "```",
  ].join("\n");
  const paste = () => server.request("POST", "/api/articles/a/answers", { text, actor: "a model" });
  expect(await paste()).toMatchObject({
    recorded: [{ body: "Use a | here.", actor: "a model", verified: false }, { kind: "edit" }],
    refused: [
      { error: "bad_arguments" },
      { error: "not_found" },
      { key: "BLOCK_EDIT", error: "scope_mismatch" },
    ],
  });
  expect((await paste()).recorded).toMatchObject([{ repeated: true }, { repeated: true }]);
  expect(await markdownOf(server, "a")).toBe(before);
});

test("a repeat names the first receipt, which shows a stranger only the state of a private proposal", async () => {
  const server = await startServer();
  const [block] = (await putArticle(server, "a", "A private draft.\n", { public: false })).blocks;
  const { token } = succeeded(await server.request("POST", "/api/articles/a/invite", {}));
  const body = encodeURIComponent(`a|${block.block_id}|${block.content_hash}|edit|{"content":"Secret."}`);
  const open = () => server.keyless.get(`/web/run/BLOCK_SUGGEST?body=${body}&share=${token}`);
  const { receipt, result } = succeeded(await open());
  expect((await open()).result).toMatchObject({ repeated: true, first_receipt: receipt });
  const path = `/api/blocks/proposals/${receipt}`;
  const seen = JSON.parse((await server.keyless.get(path)).http.text);
  expect(seen).toEqual({ ok: true, id: result.id, kind: "edit", state: "open" });
  expect(await server.get(path)).toMatchObject({ article_slug: "a", payload: { content: "Secret." } });
});

test("a critic finds their proposals again, and a stranger learns only the state of one that is not public", async () => {
  const server = await startServer();
  const { keyless } = server;
  const [block] = (await putArticle(server, "a", "Drain the node.\n", { title: "Runbook" })).blocks;
  const [mine, other] = [await mint(server, "pfx:BLOCK_"), await mint(server, "pfx:BLOCK_")];
  const made = await suggest(keyless, "a", block, "edit", { content: "Drain it." });
  await suggest(mine, "a", block, "delete");
  const own = async (client, ids) =>
    (await client.get(`/api/blocks/own-proposals${ids ? `?ids=${JSON.stringify(ids)}` : ""}`)).proposals;
  expect([await own(keyless), await own(other)]).toEqual([[], []]);
  expect(await own(mine, [made.id])).toMatchObject([{ kind: "delete" }, { id: made.id }]);

  await post(server, `proposals/${made.id}/accept`, { note: "Shorter." });
  expect(await keyless.get(`/api/blocks/proposals/${made.id}`)).toMatchObject({
    original: "Drain the node.",
    article_title: "Runbook",
    replies: [{ body: "Shorter.", decision: "accepted" }],
  });
  const expectOnly = async (state) =>
    expect(await own(keyless, [made.id])).toEqual([{ id: made.id, kind: "edit", state }]);
  await post(server, `inbox/${made.id}/hide`);
  await expectOnly("hidden");
  await post(server, `inbox/${made.id}/hide`, { undo: true });
  const { body_hash } = succeeded(await server.request("PATCH", "/api/articles/a", { public: false }));
  await expectOnly("accepted");
  succeeded(await server.request("DELETE", "/api/articles/a", { expected_hash: body_hash }));
  await putArticle(server, "a", "Another.\n", { title: "Another" });
  await expectOnly("accepted");
  expect(await server.get(`/api/blocks/proposals/${made.id}`)).not.toHaveProperty("article_title");
});

test("an invitation reads its article as it is now, and of what was said in private only its own part", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "Secret one.\n\nSecret two.\n\n![A](a.gif)\n", {
    public: false,
  });
  await putArticle(server, "b", "Secret three.\n", { public: false });
  for (const path of ["a.gif", "secret.gif"])
    await server.result("ARTICLE_IMAGE_PUT", { slug: "a", path, base64: "R0lGODlhAQABAAAAACw=" });
  const block = await post(server, "edit", { ...pin(blocks[0]), content: "Fit to show." });
  succeeded(await post(server, "delete", { slug: "a", ...pin(blocks[1]) }));
  await post(server, "comment", { ...pin(block), body: "Secret four." });
  const theirs = await suggest(server, "a", block, "edit", { content: "Secret five." });
  const { token } = await server.request("POST", "/api/articles/a/invite", {});
  const invited = clientOf(server.url, { authorization: `Bearer ${token}` });
  const { id } = succeeded(await post(invited, "comment", { ...pin(block), body: "Why?" }));
  await post(server, `inbox/${id}/reply`, { body: "Because." });
  const at = `/api/blocks/block/${block.block_id}`;
  expect((await invited.get(`${at}/comments`)).comments).toMatchObject([
    { id, replies: [{ body: "Because." }] },
  ]);
  expect((await invited.get(at)).comment_count).toBe(1);
  succeeded(await invited.get("/api/articles/a/image?path=a.gif"));
  for (const path of [
    `${at}/history`,
    `/api/blocks/block/${blocks[1].block_id}`,
    `/api/blocks/proposals/${theirs.id}`,
    "/api/blocks/search?q=secret",
    "/api/articles",
    "/api/articles/a",
    "/api/articles/b",
    `/a/a/blocks/${block.block_id}`,
  ])
    expect((await invited.get(path)).http.text, path).not.toMatch(/secret/i);
  expect((await invited.get("/api/articles/a/image?path=secret.gif")).error).toBe("not_found");
});

test("on a page, a token that is narrow, spent or over its rate still gets what a visitor does", async () => {
  const server = await startServer();
  const [block] = await sharedPair(server);
  const holders = [
    await mint(server, "row:ECHO"),
    await mint(server, "pfx:BLOCK_ article:b"),
    await mint(server, "pfx:BLOCK_", { uses: 1 }),
    await mint(server, "pfx:BLOCK_", { rate: 1 }),
  ];
  for (const holder of holders) {
    const { status, text } = (await holder.get(`/a/a/blocks/${block.block_id}`)).http;
    expect(status).toBe(200);
    for (const action of ["comment", "vote", "suggest"])
      expect(text).toContain(`data-action="block-${action}"`);
  }
  const comment = (holder, article_slug) =>
    holder.request("POST", "/console/actions/block-comment", { ...pin(block), article_slug, body: "Why?" });
  for (const holder of holders.slice(0, 3)) expect(await comment(holder, "a")).toMatchObject({ wrote: true });
  const { comments } = await server.get(`/api/blocks/block/${block.block_id}/comments`);
  expect(comments).toMatchObject(Array(3).fill({ actor: "anonymous", verified: false }));
  await server.request("PATCH", "/api/articles/a", { public: false });
  expect(await comment(holders[0], "a")).toMatchObject({ wrote: false });
  expect((await holders[0].get("/a/a")).http.status).toBe(404);
});

test("accepting is refused if it would reach an article that was not expected", async () => {
  const server = await startServer();
  const [block] = await sharedPair(server);
  const { id } = await suggest(server.keyless, "a", block, "edit", { content: "New." });
  const accept = (expected_articles) => post(server, `proposals/${id}/accept`, { expected_articles });
  expect(await accept(["a"])).toMatchObject({ error: "STALE", reaches: [{ slug: "a" }, { slug: "b" }] });
  expect(await accept(["a", "b"])).toMatchObject({ state: "accepted" });
});
