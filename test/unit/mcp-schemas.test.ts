import { expect, test } from "vitest";
import { publishedNames, publishSchema, withOwnNames } from "../../src/kernel/tools/schema.js";
import { refusalsOf } from "../support/mcp.js";

function publish(properties, more = {}) {
  const schema = publishSchema({
    type: "object",
    properties,
    "x-arg-order": Object.keys(properties),
    ...more,
  });
  expect(refusalsOf(schema)).toEqual([]);
  return schema;
}

const text = { type: "string" };
const anyItem = { anyOf: [text, { type: "number" }, { type: "boolean" }, { type: "object" }] };

test.each([
  ["a list of types", { type: ["string", "array"] }, { anyOf: [text, { type: "array", items: anyItem }] }],
  [
    "nested arrays without items",
    { type: "array", items: { type: "array" } },
    { type: "array", items: { type: "array", items: anyItem } },
  ],
  [
    "a tuple",
    { type: "array", prefixItems: [text, { type: "integer" }] },
    { type: "array", items: { anyOf: [text, { type: "integer" }] } },
  ],
  [
    "an exclusive bound",
    { type: "number", exclusiveMinimum: 2, maximum: 9, description: "the size" },
    { type: "number", maximum: 9, description: "the size. More than 2." },
  ],
  ["a format", { ...text, format: "uri", "x-in": "query" }, { ...text, description: 'Format: "uri".' }],
  [
    "a nullable enum",
    { type: ["string", "null"], enum: ["on", null] },
    { ...text, enum: ["on"], description: "May be null." },
  ],
  [
    "an enum of numbers",
    { type: "integer", enum: [1, 2] },
    { type: "integer", description: "One of: 1, 2." },
  ],
  ["constants", { oneOf: [{ const: "a" }, { const: "b" }] }, { ...text, enum: ["a", "b"] }],
  ["an enum beside free text", { anyOf: [{ enum: ["a"] }, text] }, text],
  [
    "long integers",
    { type: "integer", maximum: 9223372036854775807n, default: 9007199254741001n },
    { type: "integer", description: "Default: 9007199254741001." },
  ],
  ["no type", {}, { anyOf: [...anyItem.anyOf, { type: "array", items: anyItem }] }],
  ["an implied type", { properties: { format: text } }, { type: "object", properties: { format: text } }],
  [
    "allOf",
    { allOf: [{ type: "object", properties: { a: text }, required: ["a"] }, { properties: { b: text } }] },
    { type: "object", properties: { a: text, b: text }, required: ["a"] },
  ],
  [
    "a choice of objects",
    {
      oneOf: ["cat", "dog"].map((kind) => ({
        type: "object",
        properties: { kind: { const: kind }, [kind]: text },
        required: ["kind", kind],
      })),
    },
    {
      type: "object",
      properties: { kind: { ...text, enum: ["cat", "dog"] }, cat: text, dog: text },
      required: ["kind"],
    },
  ],
  [
    "an inner name that clients refuse",
    { type: "object", properties: { "a b": text, c: text }, required: ["a b"] },
    { type: "object", properties: { c: text }, description: 'Also takes the fields "a b".' },
  ],
])("%s is published in the portable subset", (_name, given, expected) => {
  expect(publish({ value: given }).properties.value).toEqual(expected);
});

test("a choice at the root becomes a flat object that explains it", () => {
  expect(
    publish({ sku: text, ean: text }, { oneOf: [{ required: ["sku"] }, { required: ["ean"] }] }),
  ).toEqual({
    type: "object",
    description: "Give exactly one of: sku; ean.",
    properties: { sku: text, ean: text },
  });
});

test("recursion is cut, whether direct, mutual or through references alone", () => {
  const to = (name) => ({ $ref: `#/$defs/${name}` });
  const $defs = {
    Dir: { type: "object", properties: { name: text, children: { type: "array", items: to("Dir") } } },
    A: { type: "object", properties: { b: to("B") } },
    B: { type: "object", properties: { a: to("A") } },
    Loop: { allOf: [to("Loop")] },
  };
  const { dir, a } = publish({ dir: to("Dir"), a: to("A"), loop: to("Loop") }, { $defs }).properties;
  expect(dir.properties.children.items.properties).toEqual({
    name: text,
    children: { type: "array", items: { type: "object" } },
  });
  expect(a.properties.b.properties.a.properties.b).toEqual({ type: "object" });
});

test("a schema that doubles at every level stays small, and keeps its arguments", () => {
  const $defs = { L60: text };
  for (let level = 0; level < 60; level++) {
    const next = () => ({ $ref: `#/$defs/L${level + 1}` });
    const fields = Array.from({ length: 20 }, (_, index) => [`field${index}`, next()]);
    $defs[`L${level}`] = { properties: Object.fromEntries(fields), anyOf: [next(), next(), {}] };
  }
  const schema = publish(
    { tree: { $ref: "#/$defs/L0" }, note: { ...text, description: "x".repeat(9000) } },
    { $defs },
  );
  expect(Object.keys(schema.properties)).toEqual(["tree", "note"]);
  expect(JSON.stringify(schema).length).toBeLessThanOrEqual(6000);
});

test("names that clients refuse get distinct aliases, which map back", () => {
  const names = ["page[size]", "page_size", "$top", "名前", `${"n".repeat(70)}1`, `${"n".repeat(70)}2`];
  const schema = publish(Object.fromEntries(names.map((name) => [name, text])), { required: ["$top"] });
  const aliases = Object.keys(schema.properties);
  expect(aliases).toEqual([...publishedNames(names).values()]);
  expect(schema.required).toEqual(["top"]);
  expect(Object.keys(withOwnNames(Object.fromEntries(aliases.map((alias) => [alias, 1])), names))).toEqual(
    names,
  );
});
