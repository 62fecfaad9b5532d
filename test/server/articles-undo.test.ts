import fc from "fast-check";
import { expect, test } from "vitest";
import { blocksOf, markdownOf, pin, post, putArticle, sharedPair, succeeded } from "../support/articles.js";
import { startServer } from "../support/server.js";
import { mint } from "../support/tokens.js";

const changesOf = async (client, slug) => succeeded(await client.get(`/api/blocks/article/${slug}/changes`));
const deletedOf = async (client, slug) =>
  succeeded(await client.get(`/api/blocks/article/${slug}/deleted`)).blocks;
const undoLast = async (client, slug, more = {}) =>
  post(client, "undo", { slug, change: (await changesOf(client, slug)).last_own.change, ...more });
const publish = (server, slug) => server.request("PATCH", `/api/articles/${slug}`, { public: true });

const KINDS = ["edit", "split", "isolate", "merge", "move", "reuse", "insert", "copy", "delete", "put"];

test("any run of actions is undone step by step to the same ids and bytes, and each undoing can be redone", async () => {
  const server = await startServer();
  const done = new Set();
  let count = 0;
  const words = () => `Word${++count} is one. Word${count} is two. Word${count} is three.`;
  const step = fc.record({
    kind: fc.constantFrom(...KINDS),
    side: fc.nat(1),
    pick: fc.nat(),
    place: fc.nat(),
  });
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 10 }), async (steps) => {
    const slugs = [`a${++count}`, `b${count}`];
    const note = `With a note.[^n${count}]\n\n[^n${count}]: The note.`;
    const { blocks: first } = await putArticle(
      server,
      slugs[0],
      `${words()}\n\n\n${note}\n\n3. ${words()}\n4. ${words()}\n`,
    );
    await putArticle(server, slugs[1], `${words()}\r\n\r\n${words()}`);
    succeeded(await post(server, "reuse", { slug: slugs[1], ...pin(first[0]), position: 1 }));
    const state = () =>
      Promise.all(
        slugs.map(async (slug) =>
          (await blocksOf(server, slug)).map((block) => [
            block.block_id,
            block.content,
            block.separator_after,
          ]),
        ),
      );

    const made = [];
    for (const { kind, side, pick, place } of steps) {
      const [slug, before] = [slugs[side], await state()];
      const blocks = await blocksOf(server, slug);
      const from = kind === "reuse" ? await blocksOf(server, slugs[1 - side]) : blocks;
      const block = from[pick % from.length];
      if (!block) continue;
      const rest = {
        edit: { content: words() },
        split: { split_at: block.content.indexOf(". W") + 2 },
        isolate: { selected_text: /Word\d+ is two\./.exec(block.content)?.[0] },
        merge: { next_hash: blocks[block.position + 1]?.content_hash },
        move: { to_position: place % blocks.length },
        reuse: { position: place % (blocks.length + 1) },
      }[kind];
      if (kind === "put")
        await putArticle(
          server,
          slug,
          `${words()}\n\n${(await markdownOf(server, slug)).replace("two", "2")}`,
        );
      else if (kind === "insert")
        await post(server, kind, { slug, position: block.position, content: words() });
      else await post(server, kind, { slug, ...pin(block), ...rest });
      if (JSON.stringify(await state()) !== JSON.stringify(before)) made.push({ kind, slug, before });
    }

    for (const { kind, slug, before } of made.reverse()) {
      const after = await state();
      expect((await changesOf(server, slug)).last_own).toMatchObject({ action: kind, can_undo: true });
      succeeded(await undoLast(server, slug));
      expect(await state()).toEqual(before);
      succeeded(
        await post(server, "undo", { slug, change: (await changesOf(server, slug)).changes[0].change }),
      );
      expect(await state()).toEqual(after);
      succeeded(await undoLast(server, slug));
      expect(await state()).toEqual(before);
      done.add(kind);
    }
  });
  await fc.assert(property, { seed: 22, numRuns: 6, endOnFailure: true });
  expect([...done].sort()).toEqual([...KINDS].sort());
});

test("an undo keeps what others changed elsewhere, and is refused where they changed the same passage", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "One.\n\nTwo.\n\nThree.\n\nFour.\n");
  const other = await mint(server, "pfx:BLOCK_");
  await post(server, "delete", { slug: "a", ...pin(blocks[0]) });
  await post(other, "edit", { ...pin(blocks[3]), content: "Four, by another." });
  const { undone } = succeeded(await undoLast(server, "a"));
  expect(await markdownOf(server, "a")).toBe("One.\n\nTwo.\n\nThree.\n\nFour, by another.\n");
  expect(await post(server, "undo", { slug: "a", change: undone })).toMatchObject({ error: "STALE" });
  expect((await changesOf(server, "a")).last_own).toBeNull();

  const edited = await post(server, "edit", { ...pin(blocks[1]), content: "Mine." });
  await post(other, "edit", { ...pin(edited), content: "Mine, and theirs." });
  expect((await changesOf(server, "a")).last_own).toMatchObject({ excerpt: "Mine.", can_undo: false });
  expect(await undoLast(server, "a")).toMatchObject({ error: "STALE" });
  expect(await markdownOf(server, "a")).toContain("Mine, and theirs.");
});

test("an undo changes no article that was not part of the change, or that the caller may not change", async () => {
  const server = await startServer();
  const [shared, own] = await sharedPair(server);
  await post(server, "edit", { ...pin(shared), content: "Shared anew." });
  const { last_own } = await changesOf(server, "a");
  expect(last_own.articles.map(({ slug }) => slug)).toEqual(["a", "b"]);
  const narrowed = await mint(server, "pfx:BLOCK_ article:a");
  expect(await post(narrowed, "undo", { slug: "a", change: last_own.change })).toMatchObject({
    error: "scope_mismatch",
  });
  expect(await narrowed.get("/api/blocks/article/b/changes")).toMatchObject({ error: "scope_mismatch" });
  for (const path of ["changes", "deleted"])
    expect((await server.keyless.get(`/api/blocks/article/a/${path}`)).http.status).toBe(401);

  const edited = await post(server, "edit", { ...pin(own), content: "Check the metrics." });
  await post(server, "reuse", { slug: "b", ...pin(edited), position: 0 });
  expect(await undoLast(server, "a")).toMatchObject({ error: "STALE" });

  // A block that comes back must be as it left, since its other holders have moved on.
  await post(server, "delete", { slug: "a", ...pin(edited) });
  await post(server, "edit", { ...pin(edited), content: "Only b has this." });
  expect(await undoLast(server, "a")).toMatchObject({ error: "STALE" });
  expect(await markdownOf(server, "b")).toContain("Only b has this.");
});

test("a narrowed token cannot share again with a private article what another took out", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server, { public: false });
  const narrowed = await mint(server, "pfx:BLOCK_ article:a");
  succeeded(await post(narrowed, "delete", { slug: "a", ...pin(shared) }));
  succeeded(await undoLast(narrowed, "a"));

  succeeded(await post(server, "copy", { slug: "a", ...pin(shared) }));
  const { change } = (await changesOf(server, "a")).last_own;
  expect(await post(narrowed, "undo", { slug: "a", change })).toMatchObject({ error: "scope_mismatch" });
  await publish(server, "b");
  succeeded(await post(narrowed, "undo", { slug: "a", change }));
  expect((await blocksOf(server, "a"))[0].block_id).toBe(shared.block_id);
});

test("a version comes back in every holder as a new one", async () => {
  const server = await startServer();
  const [shared] = await sharedPair(server);
  const edited = await post(server, "edit", { ...pin(shared), content: "A mistake." });
  expect(await post(server, "restore", { ...pin(shared), version: 1 })).toMatchObject({ error: "STALE" });
  expect(await post(server, "restore", { ...pin(edited), version: 9 })).toMatchObject({ error: "not_found" });
  const body = `${edited.block_id}|${edited.content_hash}|1`;
  expect(await server.request("POST", "/api/dispatch", { key: "BLOCK_RESTORE", body })).toMatchObject({
    result: { current_version: 3, content_hash: shared.content_hash },
  });
  for (const slug of ["a", "b"]) expect(await markdownOf(server, slug)).toContain(shared.content);
});

test("neither an undo nor a restore publishes a private draft unasked", async () => {
  const server = await startServer();
  const { blocks } = await putArticle(server, "a", "Zebra.\n\nStays.\n\nOkapi.\n", { public: false });
  const edited = await post(server, "edit", { ...pin(blocks[0]), content: "Giraffe." });
  await post(server, "delete", { slug: "a", ...pin(blocks[2]) });
  await publish(server, "a");
  const refused = (content) => ({ rule: "publish", would_publish: { content } });
  expect(await undoLast(server, "a")).toMatchObject(refused("Okapi."));
  expect(await post(server, "restore", { ...pin(edited), version: 1 })).toMatchObject(refused("Zebra."));
  expect(await markdownOf(server.keyless, "a")).toBe("Giraffe.\n\nStays.\n");
  succeeded(await undoLast(server, "a", { publish: true }));
  expect(await undoLast(server, "a")).toMatchObject(refused("Zebra."));
  succeeded(await post(server, "restore", { ...pin(edited), version: 1, publish: true }));
  expect(await markdownOf(server.keyless, "a")).toBe("Zebra.\n\nStays.\n\nOkapi.\n");
});

test("a token cannot restore a version that was written in an article beyond its reach", async () => {
  const server = await startServer();
  const [draft] = (await putArticle(server, "secret", "Zebra.\n", { public: false })).blocks;
  const edited = await post(server, "edit", { ...pin(draft), content: "Giraffe." });
  await putArticle(server, "a", "Own.\n", { public: false });
  await post(server, "reuse", { slug: "a", ...pin(edited), position: 0 });
  await post(server, "delete", { slug: "secret", ...pin(edited) });
  const narrowed = await mint(server, "pfx:BLOCK_ article:a");
  expect(await post(narrowed, "restore", { ...pin(edited), version: 1 })).toMatchObject({
    error: "not_found",
  });
});

test("deleted blocks are listed, and go back to their places in any order", async () => {
  const server = await startServer();
  const text = "One.\n\nTwo is long. It has two parts.\n\nThree.\n\nFour.\n\nFive.\n";
  const { blocks } = await putArticle(server, "a", text);
  await post(server, "split", { slug: "a", ...pin(blocks[1]), split_at: 13 });
  succeeded(await undoLast(server, "a"));
  expect(await deletedOf(server, "a")).toEqual([]);

  for (const index of [0, 3, 2]) await post(server, "delete", { slug: "a", ...pin(blocks[index]) });
  await post(server, "copy", { slug: "a", ...pin(blocks[1]) });
  expect((await deletedOf(server, "a")).map(({ content }) => content)).toEqual(["Three.", "Four.", "One."]);
  for (const content of ["Four.", "One.", "Three."]) {
    const block = (await deletedOf(server, "a")).find((each) => each.content === content);
    succeeded(await post(server, "reuse", { slug: "a", ...pin(block), after: block.after }));
  }
  expect(await markdownOf(server, "a")).toBe(text);
  expect(await deletedOf(server, "a")).toEqual([]);
});

test("an article keeps its latest hundred changes, and leaves none to the next with its slug", async () => {
  const server = await startServer();
  let [block] = (await putArticle(server, "a", "Zero.\n")).blocks;
  for (let count = 1; count <= 101; count++)
    block = await post(server, "edit", { ...pin(block), content: `Count ${count}.` });
  const latest = (await changesOf(server, "a")).last_own.change;
  expect(await post(server, "undo", { slug: "a", change: latest - 99 })).toMatchObject({ error: "STALE" });
  expect(await post(server, "undo", { slug: "a", change: latest - 100 })).toMatchObject({
    error: "not_found",
  });
  const { body_hash } = await server.get("/api/articles/a");
  succeeded(await server.request("DELETE", "/api/articles/a", { expected_hash: body_hash }));
  await putArticle(server, "a", "Another.\n");
  expect((await changesOf(server, "a")).changes).toEqual([]);
});
