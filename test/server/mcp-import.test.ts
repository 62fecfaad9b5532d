import { join, resolve } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isReservedKey, KEY_PATTERN } from "../../src/kernel/row.js";
import { parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { httpUpstream, placeOf, tool } from "../support/mcp-upstream.js";
import { startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const cleanUps = [];
let place: { machine?: string };
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  const cleanUp = (step) => cleanUps.unshift(step);
  server = await startServer({ cleanUp });
  place = await placeOf(server, undefined, cleanUp);
});
afterAll(async () => {
  for (const step of cleanUps) await step();
});

const rowsOf = async (name) => (await server.get(`/api/directory?provider=${encodeURIComponent(name)}`)).rows;
const keysByTool = async (name) =>
  Object.fromEntries((await rowsOf(name)).map(({ target, key }) => [target, key]));

async function imported(name, tools, options = {}) {
  const upstream = await httpUpstream({ tools, pageSize: 2 });
  return {
    upstream,
    report: await server.result("DIR_IMPORT_MCP", { name, server: upstream.server, ...options }),
  };
}

async function expectSound({ key, content }) {
  const { labels, rest } = parseDocBlock(content);
  expect([Object.keys(labels), rest], key).toEqual([["WHAT", "WHEN_TO_USE", "ARGS", "EX", "TESTS"], ""]);
  expect(labels.TESTS).toBe("the tool answers without an error.");
  expect([KEY_PATTERN.test(key), key.length <= 48, isReservedKey(key)], key).toEqual([true, true, false]);
  const { runs } = await server.dispatch({ emit: labels.EX, shape: true });
  expect(runs, `${labels.EX} ${runs?.[0]?.message}`).toMatchObject([{ ok: true, ran: false, key }]);
}

test.each(["filesystem", "memory", "everything"])(
  "every tool of server-%s becomes a row whose EX binds",
  async (name) => {
    const folder = temporaryFolder(onTestFinished);
    const program = resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
    const report = await server.result("DIR_IMPORT_MCP", {
      name,
      ...place,
      server: {
        command: process.execPath,
        args: name === "filesystem" ? [program, folder] : [program],
        env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
      },
    });
    const rows = await rowsOf(name);
    expect(report.tools).toBeGreaterThan(8);
    const others = { filesystem: 0, memory: 1, everything: 3 }[name];
    expect([report.skipped, rows.length]).toEqual([[], report.tools + others]);
    for (const row of rows) await expectSound(row);
    expect(await server.result("DIR_SYNC", { name })).toMatchObject({ changed: [], differences: [] });
    expect((await server.result("DIR_UPSTREAM_DELETE", { name })).removed).toEqual(
      rows.map(({ key }) => key),
    );
  },
  60_000,
);

test.each(["work", "3d", "日本", "d1"])(
  "tools of a server called %s get distinct keys that last",
  async (name) => {
    const names = ["get_item", "get-item", "getItem", "query", "検索", "作成", "a_very_long_name_".repeat(6)];
    const { upstream } = await imported(
      name,
      names.map((each) => tool(each)),
    );
    const keys = await keysByTool(name);
    expect(Object.keys(keys).sort()).toEqual(names.toSorted());
    for (const row of await rowsOf(name)) await expectSound(row);
    upstream.state.tools = ["QUERY", ...names.slice(2).reverse()].map((each) => tool(each));
    expect((await server.result("DIR_SYNC", { name })).removed).toHaveLength(2);
    const { QUERY, ...stayed } = await keysByTool(name);
    expect([QUERY === undefined, Object.keys(stayed).length]).toEqual([false, 5]);
    expect(keys).toMatchObject(stayed);
  },
);

test("two servers whose names run together do not take each other's keys", async () => {
  await imported("a", [tool("b_c")]);
  expect((await imported("a-b", [tool("c")])).report).toMatchObject({
    added: [expect.stringMatching(/^A_B_C_/)],
  });
});

test("effects follow annotations, and a bad tool stops no other", async () => {
  const { report } = await imported("marks", [
    tool("look", { annotations: { readOnlyHint: true, destructiveHint: true } }),
    tool("broken", { inputSchema: "none" }),
    { description: "Nameless." },
    tool("wipe", { annotations: { destructiveHint: true } }),
    tool("wipe"),
    { name: "send_email" },
  ]);
  expect(report.skipped.map(({ key }) => key)).toEqual(["tool 3", "wipe", "MARKS_BROKEN"]);
  expect(await rowsOf("marks")).toMatchObject([
    { effect: "read", timeout_ms: 300_000 },
    { effect: "destructive", ontology: "email" },
    { effect: "destructive" },
  ]);
});

test("DIR_GET has the whole description, and search only its start", async () => {
  const description = `Ponders zebras. ${"Think of it step by step. ".repeat(200)}\nThe last word.`;
  await imported("long", [tool("ponder", { description })]);
  expect((await server.result("DIR_GET", "LONG_PONDER")).input_schema.description).toBe(description);
  const [found] = (await server.get("/api/directory/search?q=zebras")).rows;
  expect(found.when_to_use).toContain("DIR_GET");
  expect(JSON.stringify(found).length).toBeLessThan(700);
});

test("no text of a tool's can forge a label, a check or a template", async () => {
  const piece = fc.constantFrom(
    "\n",
    "\r\n",
    "# TOOLS: x",
    "# TESTS:",
    "expect false",
    "$9 = z",
    "|",
    "\\",
    "a",
    "`",
    "\0",
    "[/K]",
  );
  const texts = fc.sample(
    fc.array(piece, { minLength: 1 }).map((pieces) => `a${pieces.join("")}b`),
    { seed: 7, numRuns: 30 },
  );
  const { report } = await imported(
    "forge",
    texts.map((text, index) => ({
      name: `t${index}`,
      description: text,
      inputSchema: {
        properties: { [text]: { type: "string", description: text, examples: [text] } },
        required: [text],
      },
    })),
  );
  expect(report.added).toHaveLength(texts.length);
  for (const row of await rowsOf("forge")) await expectSound(row);
});

const text = { type: "string" };
const one = (value, more = {}) => ({ type: "object", properties: { value }, required: ["value"], ...more });
const SCHEMAS = {
  definitions: [
    one(
      { $ref: "#/definitions/A" },
      { $schema: "http://json-schema.org/draft-07/schema#", definitions: { A: one(text) } },
    ),
    { value: { value: "x" } },
  ],
  sibling: [
    {
      properties: { a: { items: [{ type: "integer" }] }, b: { $ref: "#/properties/a/items/0" } },
      required: ["b"],
    },
    { b: 1 },
  ],
  recursive: [{ properties: { next: { $ref: "#" } } }, { next: { next: {} } }],
  ring: [
    one({ $ref: "#/$defs/A" }, { $defs: { A: { anyOf: [{ $ref: "#/$defs/A" }, text] } } }),
    { value: "x" },
  ],
  outside: [one({ $ref: "other.json#/A" }), { value: 1 }],
  root_ref: [{ $ref: "#/$defs/A", $defs: { A: one(text) } }, { value: "x" }],
  tuple: [
    one({ type: "array", items: [text, { type: "number" }], additionalItems: false }),
    { value: ["x", 1] },
  ],
  bare: [{ type: "object" }, { anything: [1] }],
  root_choice: [
    { oneOf: [one(text), { properties: { id: text }, required: ["id"] }] },
    { id: "1", value: "x" },
  ],
  formats: [
    { properties: { a: { ...text, format: "date-time" }, b: { ...text, format: "odd" } }, required: ["a"] },
    { a: "2026-01-01T10:00", b: "x" },
  ],
  lookahead: [one({ ...text, pattern: "^(?!x)", not: { pattern: "(?=y)" } }), { value: "a" }],
  unicode_word: [one({ ...text, pattern: "^\\w+$" }), { value: "é" }],
  old_bounds: [
    one({ type: "number", minimum: 0, exclusiveMinimum: true, required: true, nullable: true }),
    { value: null },
  ],
  defaulted: [one({ type: "integer", default: 3, "x-mcp-header": "Value" }), {}],
  undeclared: [one(text), { value: "x", more: [1] }],
  closed: [{ ...one(text), additionalProperties: false }, { value: "x" }],
  patterned: [
    { properties: { a: text }, patternProperties: { "^x": text }, additionalProperties: false },
    { x1: "y" },
  ],
};

test("calls that a tool takes pass through its row unchanged, whatever its schema's dialect", async () => {
  const tools = Object.entries(SCHEMAS).map(([name, [inputSchema]]) => tool(name, { inputSchema }));
  expect((await imported("s", tools)).report.skipped).toEqual([]);
  for (const row of await rowsOf("s")) {
    await expectSound(row);
    const [, args] = SCHEMAS[row.target];
    expect(await server.result(row.key, args), row.key).toEqual(args);
  }
  expect((await server.get("/api/directory/S_DEFAULTED")).input_schema.properties.value).toMatchObject({
    "x-in": "tool",
    "x-mcp-header": "Value",
  });
  for (const [key, args] of [
    ["S_TUPLE", { value: ["x", "y"] }],
    ["S_DEFINITIONS", { value: {} }],
    ["S_CLOSED", { value: "x", more: 1 }],
  ])
    expect(await server.dispatch({ key, args })).toMatchObject({
      error: "bad_arguments",
      ran: false,
    });
});

test("a name is not taken over by accident, and filters are remembered", async () => {
  const { upstream } = await imported("mine", [tool("a"), tool("b")], { exclude_tools: ["b"] });
  expect(await server.result("DIR_IMPORT_MCP", { name: "Mine", server: upstream.server })).toMatchObject({
    unchanged: ["MINE_A"],
    added: [],
  });
  const args = { name: "mine", server: (await httpUpstream({ tools: [tool("a")] })).server };
  expect(await server.dispatch({ key: "DIR_IMPORT_MCP", args })).toMatchObject({ error: "exists" });
  expect(await server.result("DIR_IMPORT_MCP", { ...args, overwrite: true })).toMatchObject({
    changed: ["MINE_A"],
  });
});

test("a server that does not answer, a dry run and a token each store nothing", async () => {
  const dying = { command: process.execPath, args: ["-e", "console.error('no key given'); process.exit(1)"] };
  expect(
    await server.request("POST", "/api/directory/upstreams", {
      name: "none",
      server: dying,
      ...place,
    }),
  ).toMatchObject({
    ok: false,
    last_output: expect.stringContaining("no key given"),
  });
  const { upstream, report } = await imported("none", [tool("a")], { dry_run: true });
  expect(report.added).toEqual(["NONE_A"]);
  const agent = await mint(server, "act rows:DIR_IMPORT_MCP,DIR_UPSTREAMS");
  for (const call of [
    { key: "DIR_IMPORT_MCP", args: { name: "none", server: upstream.server } },
    { key: "DIR_UPSTREAMS" },
  ])
    expect(await agent.dispatch(call)).toMatchObject({ error: "scope_mismatch" });
  expect(await rowsOf("none")).toEqual([]);
  expect((await server.result("DIR_UPSTREAMS", {})).upstreams.map(({ name }) => name)).not.toContain("none");
});
