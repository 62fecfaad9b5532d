import { expect, test } from "vitest";
import { block, restart, startServer } from "../support/server.js";

const rowsFrom = (first, count, what) =>
  Array.from({ length: count }, (_, index) => ({
    key: `MANY_${first + index}`,
    type: "fn",
    target: "echo",
    provider: "many",
    content: block({ WHAT: what, WHEN_TO_USE: "always.", ARGS: "$1 = text" }),
  }));

test("a server that starts on many rows loses none, though they change while it reads them", async () => {
  const first = await startServer();
  const merge = (server, rows, keys) => server.result("DIR_MERGE", { source: "many", rows, keys });
  for (const start of [100, 300, 500]) await merge(first, rowsFrom(start, 200, "Feed the walrus."));

  const second = await restart(first);
  const changed = rowsFrom(650, 100, "Comb the yak.");
  const kept = [...rowsFrom(150, 500, ""), ...changed].map(({ key }) => key);
  const found = async (q) =>
    (await second.result("DIR_SEARCH", { q, limit: 100 })).rows.map(({ key }) => key);
  await Promise.all([found("walrus"), merge(second, changed, kept), found("yak")]);

  const { rows } = await second.result("DIR_LIST", { provider: "many", brief: true });
  expect(rows.map(({ key }) => key)).toEqual(kept);
  expect((await found("yak")).sort()).toEqual(changed.map(({ key }) => key));
  expect(await found("MANY_100")).not.toContain("MANY_100");
  expect(await second.result("MANY_749", { text: "hi" })).toBe("hi");
});

test("a description large enough to be parsed in a thread is imported, or its fault is named", async () => {
  const server = await startServer();
  const text = `openapi: 3.0.0
info: { title: Shop }
# ${"padding ".repeat(4000)}
paths:
  /items:
    get: { operationId: items, summary: List the items. }
`;
  const args = { provider: "shop", base_url: "http://127.0.0.1:9" };
  const send = (text) => server.request("POST", "/api/directory/import/openapi", { ...args, text });
  expect(await send(text)).toMatchObject({ added: ["SHOP_ITEMS"] });
  expect(await send(`${text}  /broken: [`)).toMatchObject({
    error: "invalid",
    message: expect.stringMatching(/neither JSON nor YAML.*line 7/),
  });
});

test.each([4000, 20_000])(
  "a description nested %i deep, too deep to leave its thread, is imported",
  async (depth) => {
    const server = await startServer();
    const deep = `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
    const text = `{"openapi":"3.0.0","x-deep":${deep},"paths":{"/items":{"get":{"operationId":"items"}}}}`;
    const args = { provider: "shop", base_url: "http://127.0.0.1:9", text };
    expect(await server.result("DIR_IMPORT_OPENAPI", args)).toMatchObject({ added: ["SHOP_ITEMS"] });
  },
);
