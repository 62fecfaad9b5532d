import { expect, test } from "vitest";
import { block, startServer } from "../support/server.js";

const row = (key, labels = {}, fields = {}) => ({
  key,
  type: "fn",
  target: "echo",
  content: block({ WHEN_TO_USE: "always.", ARGS: "$1 = text", ...labels }),
  ...fields,
});

async function setUp() {
  const server = await startServer();
  const merge = (rows, options) =>
    server.result("DIR_MERGE", { source: "test", rows, keys: rows.map(({ key }) => key), ...options });
  const edit = async (key, fields, method = "PATCH") =>
    server.request(method, `/api/directory/${key}`, {
      expected_hash: (await server.get(`/api/directory/${key}`)).hash,
      ...fields,
    });
  return { server, merge, edit };
}

test("a second import reports what was added, changed and removed", async () => {
  const { server, merge } = await setUp();
  await merge([row("SAME"), row("CHANGED"), row("GONE")]);
  const second = [row("SAME"), row("CHANGED", { WHAT: "Newer." }), row("NEW")];
  const report = {
    added: ["NEW"],
    changed: ["CHANGED"],
    unchanged: ["SAME"],
    removed: ["GONE"],
    kept: [],
    skipped: [],
  };
  expect(await merge(second, { dry_run: true })).toEqual(report);
  expect((await server.get("/api/directory/NEW")).error).toBe("unknown_key");
  expect(await merge(second)).toEqual(report);
  expect((await server.get("/api/directory?provider=local")).rows.map(({ key }) => key)).toEqual([
    "CHANGED",
    "NEW",
    "SAME",
  ]);
});

test("edits made here survive, label by label, import after import", async () => {
  const { server, merge, edit } = await setUp();
  await merge([row("EDITED"), row("DELETED"), row("ORPHAN")]);
  await edit("EDITED", { tier: "core", content: row("EDITED", { WHEN_TO_USE: "my own words." }).content });
  await edit("DELETED", {}, "DELETE");
  await edit("ORPHAN", { tier: "core" });

  const newer = [row("EDITED", { ARGS: "$1 = words" }, { timeout_ms: 99 }), row("DELETED")];
  expect((await merge(newer)).kept.map(({ key }) => key)).toEqual(["EDITED", "DELETED", "ORPHAN"]);
  expect(await merge(newer)).toMatchObject({ added: [], changed: [], removed: [] });
  expect(await server.get("/api/directory/EDITED")).toMatchObject({
    tier: "core",
    timeout_ms: 99,
    content: row("EDITED", { WHEN_TO_USE: "my own words.", ARGS: "$1 = words" }).content.trim(),
    input_schema: { "x-arg-order": ["words"] },
  });
  expect(await merge(newer, { overwrite: true })).toMatchObject({ added: ["DELETED"], changed: ["EDITED"] });
});

test("a bad item, or one whose key is someone else's, is reported and stops no other", async () => {
  const { server, merge } = await setUp();
  const mine = await server.putRow(row("MINE", { WHAT: "Written here." }));
  const report = await merge([row("MINE"), row("BAD", {}, { target: "nothing" }), row("GOOD"), row("GOOD")]);
  expect(report.added).toEqual(["GOOD"]);
  expect(report.skipped.map(({ key }) => key)).toEqual(["MINE", "BAD", "GOOD"]);
  expect((await server.get("/api/directory/MINE")).hash).toBe(mine.hash);
});

test("members that only root branches declare become arguments, and the branches still hold", async () => {
  const { server, merge, edit } = await setUp();
  const input_schema = {
    type: "object",
    oneOf: [
      { properties: { sku: { type: "string", minLength: 2 } }, required: ["sku"] },
      { $ref: "#/$defs/byEan" },
    ],
    allOf: [{ properties: { count: { type: "integer" } } }, { properties: { count: { minimum: 1 } } }],
    $defs: { byEan: { properties: { ean: { type: "string", default: "0" } }, required: ["ean"] } },
  };
  const item = row("ITEM", {}, { input_schema, content: block({ ARGS: "$1 = sku. $2 = ean." }, '["$1$2"]') });
  await merge([item]);
  const stored = await server.get("/api/directory/ITEM");
  expect(stored.input_schema).toEqual({
    ...input_schema,
    properties: { sku: { type: "string" }, ean: { type: "string" }, count: { type: "integer" } },
    "x-arg-order": ["sku", "ean", "count"],
  });
  expect((await edit("ITEM", { ...item, input_schema: stored.input_schema }, "PUT")).hash).toBe(stored.hash);
  const accepted = async (body) => (await server.dispatch({ key: "ITEM", body })).ok;
  expect(await Promise.all(["12", "|34|2"].map(accepted))).toEqual([true, true]);
  expect(await Promise.all(["", "1", "12|34", "12||0"].map(accepted))).toEqual([false, false, false, false]);
});
