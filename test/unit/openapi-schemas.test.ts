import { describe, expect, test } from "vitest";
import { stringifyJson } from "../../src/kernel/json.js";
import { jsonBody, postRow } from "../support/openapi.js";

const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const bodyRow = (schema: object, schemas: object = {}, media: object = {}) =>
  postRow({ requestBody: jsonBody(schema, media) }, { components: { schemas } });
const fieldRow = (a: object, schemas: object = {}) =>
  bodyRow({ required: ["a"], properties: { a } }, schemas);

describe("schemas", () => {
  test.each([
    [{ type: "string", enum: ["on"], nullable: true }, [null, "on"], ["off"]],
    [{ allOf: [{ type: "integer" }], nullable: true }, [null, 1], ["a"]],
    [{ type: "integer", minimum: 2, exclusiveMinimum: true }, [3], [2]],
    [{ type: "integer", exclusiveMinimum: 2 }, [3], [2]],
    [{ type: "integer", maximum: "5" }, [5], [6]],
    [{ type: "integer", maximum: 9223372036854775807n }, [9007199254741001n], [1e19]],
    [{ type: "string", enum: [1, true] }, ["1", "true"], [1]],
    [{ type: "string", format: "uri", required: true, minLength: "3" }, ["https://a.example"], ["a b"]],
    [{ type: "array", items: [{ type: "integer" }] }, [[1, "a"]], [["a"]]],
    [{ oneOf: [{ const: 1 }, { const: 2 }] }, [1, 2], [3]],
    [{ oneOf: [{ type: "object" }, { type: "object", required: ["b"] }] }, [{ b: 1 }], [1]],
    [
      {
        required: ["id", "b"],
        properties: { id: { readOnly: true } },
        additionalProperties: { type: "integer" },
      },
      [{ b: 1 }],
      [{}, { b: "a" }],
    ],
  ])("case %#", async (schema, good, bad) => {
    const row = await fieldRow(schema);
    expect(good.filter((a) => !row.accepts({ a }))).toEqual([]);
    expect(bad.filter((a) => row.accepts({ a }))).toEqual([]);
  });

  test("recursion, direct and mutual, is checked at every depth", async () => {
    const row = await bodyRow(ref("Dir"), {
      Dir: {
        type: "object",
        required: ["name"],
        properties: {
          name: { type: "string" },
          children: { type: "array", items: ref("Dir") },
          owner: ref("User"),
        },
      },
      User: { type: "object", properties: { home: ref("Dir") } },
    });
    const tree = (name: string | number) => ({
      name: "a",
      children: [{ name: "b", owner: { home: { name } } }],
    });
    expect([row.accepts(tree("c")), row.accepts(tree(1))]).toEqual([true, false]);
    expect(JSON.parse(String(row.send(tree("c")).body))).toEqual(tree("c"));
  });

  test("a schema that includes or requires itself still ends", async () => {
    const row = await fieldRow(ref("A"), {
      A: { allOf: [ref("A")], required: ["b", "c"], properties: { b: ref("A"), c: ref("A") } },
    });
    expect(row.content.length).toBeLessThan(2100);
    expect(row.accepts({ a: {} })).toBe(false);
  });

  test.each(["Pet", "Cat"])("%s, where children and parent refer to each other", async (name) => {
    const child = (sound: string) => ({
      allOf: [ref("Pet"), { required: [sound], properties: { [sound]: { type: "boolean" } } }],
    });
    const Pet = {
      required: ["name"],
      properties: { name: { type: "string" } },
      oneOf: [ref("Cat"), ref("Dog")],
    };
    const row = await fieldRow(ref(name), { Pet, Cat: child("purrs"), Dog: child("barks") });
    expect(
      [{ name: "a", purrs: true }, { purrs: true }, { name: "a" }].map((a) => row.accepts({ a })),
    ).toEqual([true, false, false]);
    expect(row.example).toBe('{"name":"example","purrs":true}');
  });

  test("a root oneOf gives flat arguments, and is enforced", async () => {
    const needs = (name: string) => ({
      type: "object",
      required: [name],
      properties: { [name]: { type: "string" } },
    });
    const row = await bodyRow({ oneOf: [needs("sku"), needs("e.a.n")] });
    expect(row.schema["x-arg-order"]).toEqual(["sku", "e_a_n"]);
    expect([{ sku: "1" }, { e_a_n: "1" }, {}, { sku: "1", e_a_n: "1" }].map(row.accepts)).toEqual([
      true,
      true,
      false,
      false,
    ]);
  });

  test("a discriminator picks which members are required", async () => {
    const kind = (name: string, needed: string[]) => ({
      required: ["kind", ...needed],
      properties: { kind: { enum: [name] } },
    });
    const row = await bodyRow({
      oneOf: [kind("on", []), kind("resize", ["size"])],
      discriminator: { propertyName: "kind" },
    });
    expect([{ kind: "on" }, { kind: "resize", size: 1 }, { kind: "resize" }].map(row.accepts)).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a read-only member is not asked for", async () => {
    const row = await bodyRow(
      { allOf: [ref("Base"), { required: ["id", "name"] }] },
      { Base: { properties: { id: { readOnly: true }, name: {} } } },
    );
    expect(row.schema).toMatchObject({ "x-arg-order": ["name"], required: ["name"] });
  });

  test("a huge schema is cut in depth, and accepts what it did", async () => {
    const level = (depth: number): object => ({
      type: "object",
      properties: Object.fromEntries(
        [..."abcdefgh"].map((name) => [name, depth === 0 ? { type: "integer" } : level(depth - 1)]),
      ),
    });
    const row = await fieldRow(level(3));
    expect(stringifyJson(row.schema).length).toBeLessThan(25_000);
    expect([{ a: { a: { a: { a: { a: 1 } } } } }, { a: { a: 1 } }].map(row.accepts)).toEqual([true, false]);
  });
});

describe("examples", () => {
  test.each([
    [{ type: "string", example: "own" }, "own"],
    [{ type: "string", example: 12 }, "12"],
    [{ type: "integer", example: 9007199254741001n }, "9007199254741001"],
    [{ type: "string", enum: ["a", "b"], example: "wrong" }, "a"],
    [{ type: "string", format: "date" }, "2025-01-31"],
    [{ type: "integer", minimum: 11, multipleOf: 5 }, "15"],
    [{ type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 }, "0.5"],
    [{ type: "array", minItems: 2, uniqueItems: true, items: { enum: ["x", "y"] } }, '["x","y"]'],
  ])("case %#", async (schema, example) => {
    expect((await fieldRow(schema)).example).toBe(example);
  });

  test("a made-up text matches its pattern", async () => {
    const row = await fieldRow({ type: "string", pattern: "^AC[0-9a-f]{32}$" });
    expect(row.example).toMatch(/^AC[0-9a-f]{32}$/);
  });

  test("the body's own example is used, with pipes and closers escaped and what is missing added", async () => {
    const properties = { unused: {}, note: { type: "string" }, count: { type: "integer" } };
    const row = await bodyRow(
      { required: ["count"], properties },
      {},
      { examples: { one: { value: '{"note":"a|[/SHOP_POST_THINGS]"}' } } },
    );
    expect(row.schema["x-arg-order"]).toEqual(["count", "note", "unused"]);
    expect(row.example).toBe("1|a\\|[\\/SHOP_POST_THINGS]");
  });
});
