import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { readAnyYaml, readOrdinaryYaml, readYaml } from "../../src/features/import/yaml.js";

const SCALARS =
  `1.10 +1 -0 007 0x1F 0o17 1e3 .5 5. -.inf .NaN 1_000 12345678901234567890 True no ~ null 2025-01-31
  12:30 '1.10' "a\\tb" << __proto__ grüße`.split(/\s+/);

test("the quick reader gives what the thorough one does", async () => {
  const scalar = fc.constantFrom(...SCALARS);
  const documents = fc.oneof(
    fc.jsonValue().map((value) => stringify({ value })),
    fc
      .tuple(scalar, scalar, scalar, scalar)
      .map(
        ([a, b, c, d]) =>
          `one: &one\n  ${a}: ${b}\n  x: [${c}]\ntwo:\n  x: &x ${d}\n  <<: *one\n  y: *x\n  y: 2.0\n`,
      ),
  );
  let compared = 0;
  await fc.assert(
    fc.asyncProperty(documents, async (text) => {
      const quick = readOrdinaryYaml(text);
      if (!quick) return;
      compared++;
      expect(quick).toEqual(await readAnyYaml(text));
    }),
    { seed: 20_261_230, numRuns: 400 },
  );
  expect(compared).toBeGreaterThan(300);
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
