import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";

const merge = async (server, slug, first, next) =>
  succeeded(await post(server, "merge", { slug, ...pin(first), next_hash: next.content_hash }));

const wordsOf = async (server, slug) => (await markdownOf(server, slug)).match(/\w+/g).join(" ");

test("an edit of a block that has left is STALE, and names what became of it", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "One.\n\nTwo.\n\nThree.\n\nFour.\n\nFive.\n");
  const [one, two, three, four, five] = blocks;
  const edit = (block) => post(server, "edit", { ...pin(block), content: "Lost." });
  const proposal = { article_slug: "a", ...pin(one), kind: "edit", payload: { content: "Lost." } };
  const { id } = await post(server.keyless, "suggest", proposal);
  const merged = await merge(server, "a", await merge(server, "a", one, two), three);
  const successor = {
    error: "STALE",
    fate: "merged",
    block_id: merged.block_id,
    current_hash: merged.content_hash,
  };
  expect(await edit(two)).toMatchObject({ ...successor, content: "One.\n\nTwo.\n\nThree." });
  expect(await post(server, `proposals/${id}/accept`)).toMatchObject(successor);
  const args = [`block:${one.block_id}`, one.content_hash, "Lost."];
  expect(await server.dispatch({ key: "OBJECT_MUTATE", args })).toMatchObject(successor);

  succeeded(await post(server, "delete", { slug: "a", ...pin(four) }));
  const { body_hash } = await putArticle(server, "a", "One.\n\nTwo.\n\nThree.\n");
  for (const block of [four, five])
    expect(await edit(block)).toMatchObject({ error: "STALE", fate: "deleted" });
  await server.result("ARTICLE_DELETE", ["a", body_hash]);
  expect(await edit(merged)).toMatchObject({ error: "STALE" });
});

test("an edit that names its article is STALE once only another article holds the block", async () => {
  const server = await startServer();
  const [shared, logs] = await sharedPair(server);
  const { block_id } = await merge(server, "a", shared, logs);
  const edit = (slug) => post(server, "edit", { slug, ...pin(shared), content: "Mine." });
  expect(await edit("a")).toMatchObject({ error: "STALE", fate: "merged", block_id });
  expect(await markdownOf(server, "b")).not.toContain("Mine.");
  expect(await edit("b")).toMatchObject({ articles: [{ slug: "b" }] });
});

test("an insert follows its neighbour, and content keeps its pipes in a tag and in a flow", async () => {
  const server = await startServer();
  const [one, two] = (await putArticle(server, "a", "One.\n\nTwo.\n")).blocks;
  const insert = (after, content) => post(server, "insert", { slug: "a", after, content });
  succeeded(await insert("", "Top."));
  succeeded(await insert(one.block_id, "Next."));
  succeeded(await post(server, "delete", { slug: "a", ...pin(two) }));
  expect(await insert(two.block_id, "Lost.")).toMatchObject({ error: "STALE", fate: "deleted" });
  succeeded(await server.dispatch({ key: "BLOCK_INSERT", body: "a|0|x | y \\| z" }));
  succeeded(await server.dispatch({ key: "BLOCK_EDIT", body: `${one.block_id}|${one.content_hash}|p|a` }));
  const content = "# WHAT: Adds a line.\n# ARGS: none.\nBLOCK_INSERT: a|0|f|g";
  await server.putRow({ key: "ADD_LINE", type: "flow", content });
  await server.result("ADD_LINE", {});
  expect(await markdownOf(server, "a")).toBe("f|g\n\nx | y \\| z\n\nTop.\n\np|a\n\nNext.\n");
});

test("a shared item neither restarts a list nor is renumbered in another article", async () => {
  const server = await startServer();
  const list = "1. One.\n2. Two.\n3. Three.\n";
  const [, , three] = (await putArticle(server, "a", list)).blocks;
  await putArticle(server, "b", "");
  succeeded(await post(server, "reuse", { slug: "b", ...pin(three), after: "" }));
  const toTop = (block) => post(server, "move", { slug: "a", ...pin(block), after: "" });
  expect(await toTop(three)).toMatchObject({ rule: "list_start" });
  expect(await markdownOf(server, "a")).toBe(list);
  succeeded(await toTop(await post(server, "copy", { slug: "a", ...pin(three) })));
  expect(await markdownOf(server, "a")).toBe("1. Three.\n1. One.\n2. Two.\n");
  expect(await markdownOf(server, "b")).toContain("3. Three.");
});

test("a place is held by its neighbour, in a call and in a proposal", async () => {
  const server = await startServer();
  const [foreign] = (await putArticle(server, "other", "Borrowed.\n")).blocks;
  const [one, two, three] = (await putArticle(server, "a", "One. More.\n\nTwo.\n\nThree.\n")).blocks;
  const suggest = async (block, kind, payload) =>
    succeeded(await post(server.keyless, "suggest", { article_slug: "a", ...pin(block), kind, payload })).id;
  const accept = (id) => post(server, `proposals/${id}/accept`);
  const move = await suggest(three, "move", { to_position: 1 });
  const reuse = await suggest(foreign, "reuse", { position: 2 });
  const afterCut = await suggest(foreign, "reuse", { after: one.block_id });
  const afterDeleted = await suggest(one, "move", { to_position: 1 });
  succeeded(await post(server, "insert", { slug: "a", position: 0, content: "Zero." }));
  const edited = succeeded(await post(server, "edit", { ...pin(two), content: "Deux." }));
  for (const id of [move, reuse]) succeeded(await accept(id));
  expect(await wordsOf(server, "a")).toBe("Zero One More Three Deux Borrowed");

  for (const block of [edited, foreign])
    succeeded(await post(server, "delete", { slug: "a", ...pin(block) }));
  expect(await accept(afterDeleted)).toMatchObject({ error: "STALE", fate: "deleted" });
  succeeded(await post(server, "split", { slug: "a", ...pin(one), split_at: 5 }));
  expect(await accept(afterCut)).toMatchObject({ error: "STALE", argument: "after" });
  const moveThree = (place) => post(server, "move", { slug: "a", ...pin(three), ...place });
  expect(await moveThree({ after: two.block_id })).toMatchObject({ error: "STALE" });
  expect(await moveThree({ after: three.block_id })).toMatchObject({ error: "invalid" });
  for (const place of [{}, { after: "", to_position: 0 }])
    expect(await moveThree(place)).toMatchObject({ error: "bad_arguments" });
  succeeded(await moveThree({ after: "" }));
  expect(await wordsOf(server, "a")).toBe("Three Zero One More");
});

test("a merge leads to its blocks' versions and comments, and says what it stopped sharing", async () => {
  const server = await startServer();
  const { keyless } = server;
  const [shared, logs] = await sharedPair(server, { public: false });
  await post(keyless, "comment", { ...pin(logs), body: "Which logs?" });
  await post(server, "comment", { ...pin(shared), body: "Private.", article_slug: "b" });
  const edited = await post(server, "edit", { ...pin(logs), content: "Read the journal." });
  const merged = await merge(server, "a", shared, edited);
  expect(merged).toMatchObject({
    merged_from: [shared.block_id, logs.block_id],
    unshared: [{ block_id: shared.block_id, articles: ["b"] }],
  });
  await post(server, "comment", { ...pin(shared), body: "Later, in b." });
  const end = await post(server, "insert", { slug: "a", position: 1, content: "End." });
  const { block_id } = await merge(server, "a", merged, end);

  const at = `/api/blocks/block/${block_id}`;
  expect((await server.get(`${at}/comments`)).comments).toMatchObject([
    { body: "Which logs?", block_id: logs.block_id, outdated: true },
    { body: "Private.", outdated: true },
  ]);
  expect((await keyless.get(`${at}/comments`)).comments).toMatchObject([{ body: "Which logs?" }]);
  expect(await blocksOf(keyless, "a")).toMatchObject([{ comment_count: 1 }]);
  expect((await server.get(`${at}/history`)).merged_from).toHaveLength(4);
  expect((await keyless.get(at)).merged_from.sort()).toEqual(
    [merged, end, logs].map((each) => each.block_id).sort(),
  );
  const page = (await keyless.get(`/a/a/blocks/${block_id}`)).http.text;
  expect(page).toContain("Which logs?");
  expect(page).toContain("Check the logs.");
});

test("an edit cannot take over a neighbour's label, but can change its own", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "First.\n\nSee [docs] and [1].\n\n[docs]: /good\n");
  for (const content of ["First.\n\n[docs]: /other", "[DOCS]: /other", "First.\n\n[1]: /one"])
    expect(await post(server, "edit", { ...pin(blocks[0]), content }), content).toMatchObject({
      rule: "label_clash",
    });
  const twin = succeeded(await post(server, "edit", { ...pin(blocks[0]), content: "[docs]: /good" }));
  expect(await post(server, "edit", { ...pin(twin), content: "[docs]: /other" })).toMatchObject({
    rule: "label_clash",
  });
  succeeded(await post(server, "edit", { ...pin(twin), content: "First." }));
  succeeded(await post(server, "edit", { ...pin(blocks[2]), content: "[docs]: /better" }));
  expect(await markdownOf(server, "a")).toBe("First.\n\nSee [docs] and [1].\n\n[docs]: /better\n");
});

test("a second import keeps a title that was changed since, unless the file's has changed", async () => {
  const server = await startServer();
  const bring = (title) => server.request("POST", "/api/articles/a/import", { markdown: "One.\n", title });
  await bring("Filed");
  await server.request("PATCH", "/api/articles/a", { title: "Renamed" });
  expect(await bring("Filed")).toMatchObject({ title: "Renamed" });
  expect(await bring("Filed anew")).toMatchObject({ title: "Filed anew" });
});
