import { countTokens } from "gpt-tokenizer";
import { expect, test } from "vitest";
import { launch, realServer } from "../support/client-home.js";
import { connectMcp, REVISIONS, refusalsOf } from "../support/mcp.js";
import { httpUpstream, tool as mockTool, placeOf, text } from "../support/mcp-upstream.js";
import { block, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";

const FIXED = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ", "SCRIPT_RUN"];
const row = (key, more = {}) => ({
  key,
  type: "http",
  target: "GET http://127.0.0.1/x",
  content: block({}).trim(),
  ...more,
});
const many = (count, make) => Array.from({ length: count }, (_, index) => make(100 + index));
const toolsOf = async (server, options) => (await (await connectMcp(server, options)).listTools()).tools;
const namesOf = async (server, query) => (await toolsOf(server, { query })).map(({ name }) => name);

test.each(["2025-03-26", "2025-06-18", ...REVISIONS])(
  "%s: the list and instructions stay small",
  async (revision) => {
    const server = await startServer();
    const before = await toolsOf(server, { revision });
    const rows = many(200, (n) =>
      row(`ROW_${n}`, { provider: `provider-${n}`, ontology: `job-number-${n}` }),
    );
    await server.result("DIR_IMPORT", { rows });
    const client = await connectMcp(server, { revision });
    const { tools } = await client.listTools();
    expect(client.getNegotiatedProtocolVersion()).toBe(revision);
    expect(tools).toEqual(before);
    expect(tools.slice(0, 5).map(({ name }) => name)).toEqual(FIXED);
    expect(countTokens(JSON.stringify(tools))).toBeLessThan(4000);
    expect(client.getInstructions()).toMatch(/provider-100.* more.*job-number-100.* more/s);
    expect(Buffer.byteLength(client.getInstructions())).toBeLessThan(2000);
  },
);

test("core rows fill the list up to 40, and a change shows at once", async () => {
  const server = await startServer();
  await server.result("DIR_IMPORT", { rows: many(45, (n) => row(`A_${n}`, { tier: "core" })) });
  expect(await namesOf(server)).toEqual([...FIXED, "RECEIPT_READ", ...many(34, (n) => `A_${n}`)]);
  const patch = async (key, change) => {
    const { hash } = await server.get(`/api/directory/${key}`);
    await server.request("PATCH", `/api/directory/${key}`, { expected_hash: hash, ...change });
  };
  await patch("A_100", { enabled: false });
  await patch("A_101", { content: "# WHAT: Changed." });
  expect((await toolsOf(server))[6]).toMatchObject({ name: "A_101", description: "# WHAT: Changed." });
});

test("filters add rows to the list, on one page", async () => {
  const server = await startServer();
  const usual = await namesOf(server);
  await server.result("DIR_IMPORT", {
    rows: [
      row("MAIL_SEND", { provider: "mail", ontology: "letters" }),
      row("MAIL_OLD", { provider: "mail", ontology: "archive", tier: "deep" }),
      row("MAIL_OFF", { provider: "mail", enabled: false }),
      ...many(150, (n) => row(`SHOP_${n}`, { provider: "shop", ontology: "orders" })),
    ],
  });
  for (const [query, added] of [
    ["provider=MAIL", ["MAIL_OLD", "MAIL_SEND"]],
    ["ontology=letters,archive", ["MAIL_OLD", "MAIL_SEND"]],
    ["provider=mail&tier=deep", ["MAIL_OLD"]],
    ["tier=core", []],
    ["all=0", []],
  ])
    expect(await namesOf(server, query), query).toEqual([...usual, ...added]);
  const page = await (await connectMcp(server, { query: "all=1" })).request({ method: "tools/list" });
  const { total } = await server.get("/api/directory?brief=1");
  const disabled = await server.result("D1_QUERY", "select key from directory where enabled = 0");
  expect([page.tools.length, page.nextCursor]).toEqual([total - disabled.length, undefined]);
  expect(
    page.tools.flatMap(({ name, inputSchema }) => refusalsOf(inputSchema).map((text) => name + text)),
  ).toEqual([]);
});

test.each([
  ["tier=gold", /no tier .*gold.*core, standard, deep/],
  ["all=please", /all=1/],
  ["providr=stripe", /no filter .*providr.*provider/],
  ["provider=strpe", /strpe.*choices are: .*stripe/],
  ["ontology=constructor", /constructor.*choices are/],
])("the filter %s is refused with the choices", async (query, message) => {
  await expect(namesOf(await startServer(), query)).rejects.toThrow(message);
});

test("a tool is its row's block, effect and arguments, and nothing private", async () => {
  const server = await startServer();
  const content = block({ ARGS: "$1 = id - which." }).trim();
  for (const method of ["GET", "POST", "DELETE"]) {
    const template = method === "POST" ? '\n{"private":true}' : "";
    await server.putRow(
      row(`A_${method}`, {
        target: `${method} http://127.0.0.1/$1`,
        content: content + template,
        tier: "core",
      }),
    );
  }
  const tool = (name, readOnlyHint, destructiveHint) => ({
    name,
    description: content,
    inputSchema: {
      type: "object",
      properties: { id: { type: "string", description: expect.stringContaining("which") } },
      required: ["id"],
    },
    annotations: { readOnlyHint, destructiveHint },
  });
  const tools = await toolsOf(server);
  expect(tools.slice(6, 9)).toEqual([
    tool("A_DELETE", false, true),
    tool("A_GET", true, false),
    tool("A_POST", false, false),
  ]);
  expect(tools[2].inputSchema.properties.args.type).toBe("object");
});

const SHORT = [...FIXED, "RECEIPT_READ"];
const tokensIn = (tools) => countTokens(JSON.stringify(tools));

test("a token's list is smaller than those of the real servers that it stands for", async () => {
  const [server, home] = [await startServer(), temporaryFolder()];
  const before = {};
  for (const name of ["filesystem", "memory", "everything"]) {
    const entry = realServer(name, name === "filesystem" ? [home] : [], {});
    await server.result("DIR_IMPORT_MCP", { name, server: entry, ...(await placeOf(server)) });
    // As a model is given them.
    const { tools } = await (await launch(entry, home)).listTools();
    before[name] = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  }
  const listOf = async (scope, query) =>
    toolsOf(server, { headers: (await mint(server, scope)).headers, query });
  for (const names of [["filesystem"], ["memory"], ["everything"], Object.keys(before)]) {
    const tools = await listOf(names.map((name) => `provider:${name}`));
    expect(tools.map(({ name }) => name)).toEqual(SHORT);
    expect(tokensIn(tools)).toBeLessThan(Math.min(1000, tokensIn(names.flatMap((name) => before[name]))));
  }
  const asking = await toolsOf(server, await mint(server, "provider:memory", { approve: "write" }));
  expect(asking.map(({ name }) => name)).toEqual([...SHORT, "RECEIPT_WAIT"]);
  expect(tokensIn(asking)).toBeLessThan(tokensIn(before.memory));
  expect(tokensIn(await listOf("act"))).toBeLessThan(1000);
  expect(await listOf("provider:memory", "all=1")).toContainEqual(
    expect.objectContaining({ name: "MEMORY_READ_GRAPH" }),
  );
  const named = await listOf("provider:memory", "row=memory_read_graph,GONE,EVERYTHING_ECHO");
  expect(named.map(({ name }) => name)).toEqual([...SHORT, "MEMORY_READ_GRAPH"]);

  const two = before.filesystem.filter(({ name }) => ["read_text_file", "write_file"].includes(name));
  const few = await listOf(
    "rows:FILESYSTEM_READ_TEXT_FILE,FILESYSTEM_WRITE_FILE,ARTICLE_GET,MEMORY_MCP_RESOURCES",
  );
  expect(few.map(({ description }) => description)).toEqual(two.map(({ description }) => description));
  expect(tokensIn(few)).toBeLessThanOrEqual(tokensIn(two));
});

test("a token that is shown only its tools gets long results whole, since it could not read on", async () => {
  const server = await startServer({ limits: { model_result_chars: 2000 } });
  const upstream = await httpUpstream({ tools: [mockTool("give")] });
  await server.result("DIR_IMPORT_MCP", { name: "up", server: upstream.server });
  const result = text("word ".repeat(1000));
  const given = async (scope) => {
    const client = await connectMcp(server, await mint(server, scope));
    return (await client.callTool({ name: "UP_GIVE", arguments: { result } })).content;
  };
  expect(await given("provider:up")).toEqual(result.content);
  expect((await given("act"))[0].text).toContain("RECEIPT_READ");
});

test("a token is listed up to five rows of its own, and past that only those that were made core", async () => {
  const server = await startServer();
  const keys = many(6, (n) => `A_${n}`);
  await server.result("DIR_IMPORT", {
    rows: keys.map((key) => row(key, key === "A_105" ? { tier: "core" } : {})),
  });
  const namesFor = async (reached) =>
    (await toolsOf(server, await mint(server, `rows:${reached}`))).map(({ name }) => name);
  expect(await namesFor(keys.slice(0, 5))).toEqual([...SHORT, ...keys.slice(0, 5)]);
  expect(await namesFor(keys)).toEqual([...SHORT, "A_105"]);
});
