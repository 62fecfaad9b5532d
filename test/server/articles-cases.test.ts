import { expect, test } from "vitest";
import { startServer } from "../support/server.js";

const put = (server, slug, markdown, fields) =>
  server.request("PUT", `/api/articles/${slug}`, { title: slug, markdown, public: true, ...fields });
const graph = (server, slug) => server.get(`/api/blocks/article/${slug}`);

test.each([
  ["a long fence around a shorter one", "````md\n```js\nx\n```\n\ntext\n````\n"],
  ["a cell with an escaped pipe", "| a | b |\n|---|---|\n| x \\| y | z |\n"],
])("%s is one block, and unchanged when saved twice", async (_name, markdown) => {
  const server = await startServer();
  await put(server, "page", markdown);
  const first = await graph(server, "page");
  const read = async () => (await server.get("/api/articles/page?format=markdown")).http.text;
  expect(await put(server, "page", await read(), { expected_hash: first.body_hash })).toMatchObject({
    ok: true,
  });
  expect([await read(), first.blocks.length]).toEqual([markdown, 1]);
  expect((await graph(server, "page")).blocks).toEqual(first.blocks);
});

test("a reused block keeps its id when the original is moved", async () => {
  const server = await startServer();
  await put(server, "one", "First words.\n\nShared words.\n");
  await put(server, "two", "Other words.\n");
  const { block_id, content_hash: expected_hash } = (await graph(server, "one")).blocks[1];
  await server.result("BLOCK_REUSE", { slug: "two", block_id, expected_hash, position: 1 });
  await server.result("BLOCK_MOVE", { slug: "one", block_id, expected_hash, to_position: 0 });
  const shared = { block_id, content: "Shared words.", reference_count: 2 };
  expect([(await graph(server, "one")).blocks[0], (await graph(server, "two")).blocks[1]]).toMatchObject([
    shared,
    shared,
  ]);
});
