import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import { connectMcp } from "../support/mcp.js";
import { httpUpstream, text, tool } from "../support/mcp-upstream.js";
import { describeApi } from "../support/openapi.js";
import { block, startServer } from "../support/server.js";
import { runSql, temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { declaredIn, typeErrors } from "../support/typescript.js";
import { startUpstream } from "../support/upstream.js";

const cleanUps = [];
let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer({ cleanUp: (step) => cleanUps.unshift(step) });
});
afterAll(async () => {
  for (const step of cleanUps) await step();
});

const TEXT = { type: "string" };
const object = (properties, required = Object.keys(properties)) => ({ type: "object", properties, required });
const json = (schema, more = {}) => ({ content: { "application/json": { schema, ...more } } });
const get = (operationId, responses, more = {}) => ({ get: { operationId, responses, ...more } });
const signature = (key, part?) => server.result("DIR_GET", { key, as: "typescript", part });
const importApi = (provider, description, more = {}, to = server) =>
  to.result("DIR_IMPORT_OPENAPI", { provider, text: JSON.stringify(description), ...more });
const returning = (schema) => describeApi({ "/it": get("it", { 200: json(schema) }) });
const forgetOutputs = (provider) =>
  runSql(server.storage, `update directory set output_schema = null where provider = '${provider}'`);

/** The compiler must take the real result, and must refuse a wrong one, which `unknown` would not. */
async function expectResultFits(key, args = {}) {
  const result = JSON.stringify(await server.result(key, args));
  const declared = `${await signature(key)}\ntype Result = Awaited<ReturnType<typeof call>>;`;
  const source = `${declared}\nconst real: Result = ${result};\n// @ts-expect-error\nconst wrong: Result = 7;`;
  expect(typeErrors({ [key]: source }), source).toEqual([]);
}

const PERSON = { $ref: "#/components/schemas/Person" };
const SHOP = describeApi(
  {
    "/shops/{shop}/orders": get(
      "listOrders",
      {
        200: {
          headers: { Link: { schema: TEXT } },
          ...json({
            type: "array",
            items: { allOf: [object({ id: { type: "integer" } }), object({ buyer: PERSON }, [])] },
          }),
        },
        404: json(object({ error: TEXT })),
      },
      {
        summary: "List orders",
        parameters: [
          { name: "shop", in: "path", description: "The shop's name.", schema: TEXT },
          { name: "state", in: "query", schema: { enum: ["open", "paid"] } },
          { name: "per-page", in: "query", schema: { type: "integer", maximum: 100 } },
        ],
      },
    ),
  },
  {
    components: {
      schemas: {
        Person: object(
          { name: { ...TEXT, nullable: true }, boss: PERSON, password: { ...TEXT, writeOnly: true } },
          ["name"],
        ),
      },
    },
  },
);

test("a signature is the same at every door, and other views of the row do not carry its result", async () => {
  const { server: own, grammar } = await serverAndCli();
  await importApi("shop", SHOP, {}, own);
  const expected = `// List orders. Effect: read. It pages by its link header: call(key, args, { headers: true }) gives { result, headers }.
declare function call(key: "SHOP_LIST_ORDERS", args: {
 shop: string; // The shop's name.
 state?: "open" | "paid";
 "per-page"?: number; // (max 100)
}): Promise<{id: number; buyer?: T1}[]>;
type T1 = {name: string | null; boss?: T1};`;
  const key = "shop_list_orders";
  const client = await connectMcp(own, { query: { provider: "shop" } });
  const { content } = await client.callTool({ name: "DIR_GET", arguments: { key, as: "typescript" } });
  expect(content).toEqual([{ type: "text", text: expected }]);
  expect((await own.get(`/api/directory/${key}?as=typescript`)).result).toBe(expected);
  expect((await grammar(["show", key, "--as", "typescript"])).stdout).toBe(`${expected}\n`);
  const others = [
    await client.listTools(),
    await own.result("DIR_GET", key),
    await own.result("DIR_SEARCH", "orders"),
  ];
  expect(JSON.stringify(others)).not.toContain("buyer");

  const file = join(temporaryFolder(), "rows.yaml");
  writeFileSync(file, (await grammar(["export", "rows", "--provider", "shop"])).stdout);
  await own.result("DIR_ORIGIN_DELETE", { provider: "shop", with_rows: true });
  const report = (await grammar(["import", "rows", file, "--json"])).json;
  expect(report).toMatchObject({ added: ["SHOP_LIST_ORDERS"] });
  expect(await own.result("DIR_GET", { key, as: "typescript" })).toBe(expected);
});

test("several rows come in one answer, and each must be one that the caller sees", async () => {
  await importApi("one", SHOP);
  await importApi("two", SHOP);
  const both = await signature("ONE_LIST_ORDERS, two_list_orders,ECHO");
  expect(declaredIn(both)).toEqual(["call", "call", "call", "T1", "T2"]);
  const right = 'call("TWO_LIST_ORDERS", { shop: "a" }).then(([order]) => order.buyer?.boss?.name);';
  const wrong = 'call("ONE_LIST_ORDERS", { shop: "a", state: "lost" });';
  expect(typeErrors({ both: `${both}\n${right}\n// @ts-expect-error\n${wrong}` })).toEqual([]);

  const token = await mint(server, "row:ONE_LIST_ORDERS");
  const read = (args, caller = server) =>
    caller.dispatch({ key: "DIR_GET", args: { as: "typescript", ...args } });
  expect(await read({ key: "ONE_LIST_ORDERS" }, token)).toMatchObject({ ok: true });
  for (const args of [{ key: "ONE_LIST_ORDERS,TWO_LIST_ORDERS" }, { key: "TWO_LIST_ORDERS", part: "result" }])
    expect(await read(args, token)).toMatchObject({ error: "unknown_key" });
  for (const args of [{ key: [..."ABCDEFGHIJK"].join() }, { key: "ECHO,DIR_GET", as: undefined }])
    expect(await read(args)).toMatchObject({ error: "bad_arguments", argument: "key" });
});

test("an http row's result fits its signature, whatever the upstream sends", async () => {
  const answers = {
    "/json": [200, "application/json", '{"tags":{"a":[1,"x"]},"next":"b"}'],
    "/empty": [204, "text/plain", ""],
    "/csv": [200, "text/csv", "a,b"],
    "/image": [200, "image/png", "png"],
  };
  const { url } = await startUpstream(({ url }, response) => {
    const [status, type, body] = answers[url];
    response.writeHead(status, { "content-type": type }).end(body);
  });
  const tags = { additionalProperties: { type: "array", items: { oneOf: [{ type: "integer" }, TEXT] } } };
  const example = { tags: {}, next: "a" };
  const paths = {
    "/json": get("json", {
      200: { content: { "text/xml": {}, ...json(object({ tags }), { example }).content } },
    }),
    "/empty": get("empty", { 200: json(object({ id: TEXT })), 204: {} }),
    "/csv": get("csv", { 200: { content: { "text/csv": { schema: { type: "array" } } } } }),
    "/image": get("image", { 200: { content: { "image/png": { schema: TEXT } } } }),
  };
  const swagger = {
    swagger: "2.0",
    info: { title: "Old" },
    paths: {
      "/json": get("json", { 200: { schema: object({ tags }), examples: { "application/json": example } } }),
      "/image": get("image", { 200: { schema: { type: "file" } } }, { produces: ["image/png"] }),
    },
  };
  const { added } = await importApi("new", describeApi(paths), { base_url: url });
  const older = await importApi("old", swagger, { base_url: url });
  expect([added.length, older.added.length]).toEqual([4, 2]);
  for (const key of [...added, ...older.added]) await expectResultFits(key);
});

test("an mcp row's result fits its signature, and a pinned server's rows gain theirs with nothing held", async () => {
  const outputSchema = object({ result: { type: "array", items: TEXT } });
  const upstream = await httpUpstream({ tools: [tool("give", { outputSchema })] });
  await server.result("DIR_IMPORT_MCP", { name: "tools", server: upstream.server, pin: true });
  await forgetOutputs("tools");
  expect(await signature("TOOLS_GIVE")).toContain("Promise<unknown>");
  expect(await server.result("DIR_SYNC", { name: "tools" })).toMatchObject({ changed: [], held: [] });
  const structuredContent = { result: ["a"] };
  for (const said of [structuredContent, ["a"], "One was found."])
    await expectResultFits("TOOLS_GIVE", { result: { ...text(said), structuredContent } });

  upstream.state.tools = [tool("give", { outputSchema: object({ unapproved: TEXT }) })];
  expect((await server.result("DIR_SYNC", { name: "tools" })).held).toHaveLength(1);
  expect(await signature("TOOLS_GIVE")).not.toContain("unapproved");
});

test("an mcp row's signature says how to read its result, whatever the tool's text says", async () => {
  const list = { type: "array", items: TEXT };
  const cases = {
    pair: [object({ a: TEXT, b: TEXT }), { a: "x", b: "y" }, { a: "x", b: "y" }],
    count: [object({ result: { type: "integer" } }), { result: 0 }, { result: 0 }],
    list: [object({ "the-list": list }), { "the-list": ["a"] }, ["a"]],
    word: [object({ result: TEXT }), { result: "hello" }, "hello"],
  };
  for (const [name, [outputSchema, structuredContent, wanted]] of Object.entries(cases)) {
    const upstream = await httpUpstream({ tools: [tool("give", { outputSchema })] });
    await server.result("DIR_IMPORT_MCP", { name, server: upstream.server });
    const key = `${name.toUpperCase()}_GIVE`;
    const [, reading] = /Read its result r as (.*? r)\.\s(?=Text|declare)/.exec(await signature(key));
    const inputs = [structuredContent, Object.values(structuredContent)[0], "Done."].map((said) => ({
      result: { ...text(said), structuredContent },
    }));
    const code = `const all = await Promise.all(input.inputs.map((args) => call("${key}", args)));
      return all.map((r) => ${reading});`;
    expect(await server.result("SCRIPT_RUN", { code, input: { inputs } })).toEqual([wanted, wanted, wanted]);
  }
  const json = '{"port":80}';
  await expectResultFits("WORD_GIVE", { result: { ...text(json), structuredContent: { result: json } } });
});

test("only a row's author changes its result, and another source does so only when told to", async () => {
  const row = { key: "SHAPED", type: "http", target: "GET https://shop.example/a", content: block({}) };
  const shaped = (name, more = {}) => ({ ...row, output_schema: object({ [name]: TEXT }), ...more });
  const { hash } = await server.result("DIR_PUT", shaped("mine"));
  const token = await mint(server, "row:SHAPED row:DIR_PATCH row:DIR_MERGE");
  const args = { key: row.key, expected_hash: hash, output_schema: {} };
  expect(await token.dispatch({ key: "DIR_PATCH", args })).toMatchObject({
    message: expect.stringContaining("another author"),
  });
  const merge = (name, more?) => ({ source: name, rows: [shaped(name, more)] });
  expect((await token.result("DIR_MERGE", merge("theirs", { expected_hash: hash }))).skipped).toHaveLength(1);
  await server.result("DIR_MERGE", merge("unasked"));
  expect(await signature(row.key)).toContain("{mine: string}");
  await server.result("DIR_MERGE", merge("asked", { expected_hash: hash }));
  expect(await signature(row.key)).toContain("{asked: string}");
});

test("files that only responses refer to are read from the description's host, and cannot fail an import", async () => {
  const other = await startUpstream((_, response) => response.end(JSON.stringify(TEXT)));
  const refer = ($ref) => get(undefined, { 200: json(object({ id: TEXT, more: { $ref } })) });
  const files = {
    "/api.json": describeApi({
      "/near": refer("near.json"),
      "/far": refer(`${other.url}/far.json`),
      "/a": refer("large-a.json"),
      "/b": refer("large-b.json"),
    }),
    "/near.json": TEXT,
  };
  const { url } = await startUpstream(({ url }, response) =>
    response.end(JSON.stringify(files[url] ?? { description: "a".repeat(60_000) })),
  );
  const small = await startServer({ limits: { request_bytes: 100_000 } });
  const { added } = await small.result("DIR_IMPORT_OPENAPI", { provider: "files", url: `${url}/api.json` });
  expect(added).toHaveLength(4);
  const read = (key) => small.result("DIR_GET", { key, as: "typescript" });
  expect(await read("FILES_GET_NEAR")).toContain("more: string");
  expect(await read("FILES_GET_FAR")).toContain("more: unknown");
});

test("a sync brings a row's result without changing the row, and leaves the owner's own", async () => {
  const key = "SYNC_IT";
  const patch = async (fields) =>
    server.result("DIR_PATCH", { key, expected_hash: (await server.result("DIR_GET", key)).hash, ...fields });
  const sync = (name) => importApi("sync", returning(object({ [name]: TEXT })));
  await sync("first");
  await patch({ tier: "deep" });
  expect(await signature(key)).toContain("{first: string}");
  await forgetOutputs("sync");
  const before = await server.result("DIR_GET", key);
  for (const name of ["second", "third"]) {
    expect(await sync(name)).toMatchObject({ changed: [], unchanged: [key] });
    expect(await signature(key)).toContain(`{${name}: string}`);
  }
  expect(await server.result("DIR_GET", key)).toEqual(before);

  expect(await patch({ output_schema: object({ mine: TEXT }) })).toMatchObject({ hash: before.hash });
  for (const name of ["fourth", "fifth"]) await sync(name);
  expect(await signature(key)).toContain("{mine: string}");
  // Another path gives something else, of which neither the owner's schema nor the description's tells.
  await patch({ target: "GET https://shop.example/v1/other" });
  await sync("sixth");
  expect(await signature(key)).toContain("Promise<unknown>");
});

test("a large result is cut, breadth before depth, and part shows what was cut", async () => {
  const wide = (prefix, count) =>
    object(Object.fromEntries(Array.from({ length: count }, (_, at) => [`${prefix}_${at}`, TEXT])), []);
  const item = object(
    {
      "the.owner": object({ id: TEXT, ...wide("detail", 50).properties }, []),
      ...wide("field", 45).properties,
    },
    [],
  );
  await importApi("big", returning(object({ items: { items: item }, page: object({ next: TEXT }) }, [])));
  const whole = await signature("BIG_IT");
  for (const shown of ["field_44?", "page?: {next: string}", '"the.owner"?: {id?: string; /*…*/}'])
    expect(whole).toContain(shown);
  expect(whole).toContain('add part, as in "result.items.the.owner"');
  expect(await signature("ECHO,BIG_IT,DIR_GET")).toContain("ask for BIG_IT alone and add part");
  expect(await signature("BIG_IT", "result.items[].the.owner")).toMatch(/detail_49\?: string};$/);
  expect(
    await server.dispatch({ key: "DIR_GET", args: { key: "BIG_IT", part: "result.pages" } }),
  ).toMatchObject({
    error: "bad_arguments",
    fix: expect.stringContaining("items, page"),
  });
});

test("a broken reference costs only its part, and a schema that multiplies stays small", async () => {
  const step = (at) => ({ $ref: `#/components/schemas/S${at}` });
  const schemas = Object.fromEntries(
    Array.from({ length: 60 }, (_, at) => {
      const choice = (name) => ({
        oneOf: [object({ [name]: step(at + 1) }), object({ [name + at]: step(0) })],
      });
      return [`S${at}`, { allOf: [choice("a"), choice("b"), step(at + 1)] }];
    }),
  );
  const description = returning(object({ id: TEXT, lost: { $ref: "#/nowhere" }, many: step(0) }));
  await importApi("odd", { ...description, components: { schemas } });
  const odd = await signature("ODD_IT");
  expect(odd).toContain("{id: string; lost: unknown; many: ");
  expect([typeErrors({ odd }), odd.length < 5000]).toEqual([[], true]);
});

test("no text from an upstream can leave its comment or string", async () => {
  const pieces = [
    "*/",
    "/*",
    "\n",
    "\r",
    "\u2028",
    '"',
    "\\",
    "`",
    "}",
    "@ts-expect-error",
    "/ <reference path='x' />",
    "; let out;",
    "\u{e0041}",
    "a",
  ];
  const hostile = fc
    .array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 4 })
    .map((all) => all.join(""));
  const texts = {};
  for (const [index, word] of [...pieces, ...fc.sample(hostile, { numRuns: 25, seed: 1 })].entries()) {
    const member = { description: word, format: word, enum: [word, 1.5, -1, null], default: word };
    const deep = Array.from({ length: 12 }).reduce((inner) => object({ [word]: inner }), TEXT);
    const row = {
      key: `TEXT_${index}`,
      type: "fn",
      target: "echo",
      content: block({ WHAT: `${word.replace(/[\r\n\u2028]/g, "")}.` }),
      input_schema: { ...object({ [word]: member }), anyOf: [{ required: [word] }] },
      output_schema: object({ member, deep }),
    };
    await server.putRow(row);
    texts[`whole${index}`] = await signature(row.key);
    texts[`part${index}`] = await signature(row.key, "args");
    expect([texts[`whole${index}`], texts[`part${index}`]].map(declaredIn)).toEqual([["call"], ["Part"]]);
  }
  expect(typeErrors(texts)).toEqual([]);
  expect(Object.values(texts).join()).not.toContain("\u{e0041}");
});
