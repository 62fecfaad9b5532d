import { expect, test } from "vitest";
import { readYaml } from "../../src/features/import/yaml.js";
import { stringifyJson } from "../../src/kernel/json.js";

test.each([
  ["a: &x [1]\nb: *x", '{"a":[1],"b":[1]}'],
  ["a: &x {b: 1, c: 1}\nd: {b: 2, <<: *x}", '{"a":{"b":1,"c":1},"d":{"b":2,"c":1}}'],
  ["a: 12345678901234567890123", '{"a":12345678901234567890123}'],
  ["%YAML 1.1\n---\na: 2025-01-31\nb: no", '{"a":"2025-01-31","b":"no"}'],
  ["a: 1\na: 2", '{"a":2}'],
])("%j is read as %s", async (text, json) => {
  expect(stringifyJson((await readYaml(text)).value)).toBe(json);
});

test("a value that does not read back as written is also given as text", async () => {
  expect(await readYaml("a: 1.10\nb: 2")).toEqual({ value: { a: 1.1, b: 2 }, spelled: { a: "1.10", b: 2 } });
});

test.each([
  ["a: it\u0092s", { a: "it\u0092s" }],
  ["a: !custom text", { a: "text" }],
  ["a:\n  b: {\n    c: 1\n  }", { a: { b: { c: 1 } } }],
  ["a: {{name}}", { a: { "{ name }": null } }],
])("YAML that is not strictly valid is still read: %j", async (text, value) => {
  expect((await readYaml(text)).value).toEqual(value);
});

test("aliases that multiply are refused", async () => {
  const levels = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`);
  await expect(readYaml(["a0: &a0 [x]", ...levels].join("\n"))).rejects.toThrow(/alias/);
});
