import fc from "fast-check";
import { expect, test } from "vitest";
import { schemaProblem } from "../../src/kernel/validation/schema-problem.js";
import { compileValidator } from "../../src/kernel/validation/validator.js";
import { ajv, referenceValidator } from "../support/reference-validator.js";

const options = {
  seed: Number(process.env.FUZZ_SEED ?? 20_261_231),
  numRuns: Number(process.env.FUZZ_RUNS ?? 500),
};

// Few names and values, so that schemas and values often meet.
const name = fc.constantFrom("a", "b", "ab", "a/~");
const names = fc.uniqueArray(name, { maxLength: 2 });
const number = fc.constantFrom(-1, 0, 0.1, 0.3, 1, 2, 6, 2 ** 31);
const count = fc.nat(3);
const pattern = fc.constantFrom("^a", "b$", "^\\d+", "^.$");
const scalar = fc.oneof(number, name, fc.constantFrom(null, true, "", "😀", "2024-02-29", "a@b.example"));
const mapOf = (keys, values) => fc.dictionary(keys, values, { maxKeys: 3, noNullPrototype: true });
const nested = (inner) => fc.oneof(scalar, fc.array(inner, { maxLength: 3 }), mapOf(name, inner));
const value = nested(nested(scalar));
const type = fc.constantFrom("string", "number", "integer", "boolean", "array", "object", "null");

const forAll = (keywords, argument) => keywords.split(" ").map((keyword) => [keyword, argument]);
const OWN_KEYWORDS = [
  ["type", fc.oneof(type, fc.uniqueArray(type, { minLength: 1, maxLength: 3 }))],
  ["const", value],
  ["enum", fc.array(value, { minLength: 1, maxLength: 3 })],
  ["multipleOf", fc.constantFrom(0.1, 2, 3)],
  ["pattern", pattern],
  ["format", fc.constantFrom("date", "email", "int32", "byte", "made-up")],
  ["uniqueItems", fc.boolean()],
  ["required", names],
  ...forAll("dependentRequired dependencies", mapOf(name, names)),
  ...forAll("maximum minimum exclusiveMaximum exclusiveMinimum", number),
  ...forAll("maxLength minLength maxItems minItems maxProperties minProperties", count),
];
const keywordsOver = (inner) => [
  ...forAll("not items additionalProperties propertyNames", inner),
  ...forAll("allOf anyOf oneOf prefixItems", fc.array(inner, { minLength: 1, maxLength: 3 })),
  ...forAll("properties dependentSchemas", mapOf(name, inner)),
  ["patternProperties", mapOf(pattern, inner)],
];
const objectOf = (keywords) =>
  fc
    .array(fc.oneof(...keywords.map(([keyword, argument]) => fc.tuple(fc.constant(keyword), argument))), {
      maxLength: 3,
    })
    .map(Object.fromEntries);
const schemaOver = (inner) =>
  fc.oneof(
    { weight: 6, arbitrary: objectOf([...OWN_KEYWORDS, ...keywordsOver(inner), ...keywordsOver(inner)]) },
    fc.record({ if: inner, else: inner, ...Object.fromEntries(forAll("then", inner)) }, { requiredKeys: [] }),
    fc.record({ contains: inner, minContains: count, maxContains: count }, { requiredKeys: ["contains"] }),
    fc.record({ type, nullable: fc.constant(true) }),
  );
const leaf = fc.oneof({ weight: 6, arbitrary: objectOf(OWN_KEYWORDS) }, fc.boolean());
const rootOf = (root) =>
  fc.tuple(root, schemaOver(leaf)).map(([own, shared]) => ({ ...own, $defs: { shared } }));
const part = fc.oneof(leaf, schemaOver(leaf), fc.constant({ $ref: "#/$defs/shared" }));
const values = fc.array(value, { minLength: 20, maxLength: 20 });

test("a value fits a schema exactly when Ajv says so", async () => {
  const verdicts = { true: 0, false: 0 };
  const property = fc.asyncProperty(rootOf(schemaOver(part)), values, async (schema, samples) => {
    const [ours, theirs] = [await compileValidator(schema), referenceValidator(schema)];
    for (const sample of samples) {
      expect(!ours(sample), JSON.stringify(sample)).toBe(!theirs(sample));
      verdicts[!ours(sample)]++;
    }
  });
  await fc.assert(property, options);
  expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(options.numRuns * 3);
});

test("a schema is refused exactly when the meta-schema refuses it", async () => {
  const keywords = Object.entries(ajv.schemas).flatMap(([, { schema }]) => Object.keys(schema.properties));
  const argument = fc.oneof(value, part, fc.array(part, { maxLength: 2 }), mapOf(name, part), type);
  const keyword = fc.constantFrom(...keywords.filter((one) => one !== "$ref"));
  const property = fc.asyncProperty(keyword, argument, async (one, given) => {
    const schema = { not: { [one]: given }, $defs: { shared: true } };
    expect(!(await schemaProblem(schema))).toBe(ajv.validateSchema(schema));
  });
  await fc.assert(property, { ...options, numRuns: options.numRuns * 10 });
});

const text = { type: "string" };
const closed = (schema) => ({ ...schema, unevaluatedProperties: false });
const onlyA = { properties: { a: text } };
const tree = (link) => ({ type: "object", properties: { next: link } });

// Ajv departs from the specification, or rounds, in some of these.
test.each([
  [
    { anyOf: [text, { properties: { "a/b": { items: text } } }] },
    { "a/b": ["x", 1] },
    "/a~1b/1 must be string",
  ],
  [{ oneOf: [text, { minimum: 1 }, { maximum: 9 }] }, 5, " must match exactly one schema in oneOf"],
  [{ maximum: 9007199254740992n }, 9007199254740993n, " must be <= 9007199254740992"],
  [{ multipleOf: 2 }, 9007199254740993n, " must be multiple of 2"],
  [{ type: "integer", enum: [1e20], format: "int64" }, 10n ** 20n, undefined],
  [{ required: ["constructor"] }, {}, " must have required property 'constructor'"],
  [{ properties: { toString: text }, additionalProperties: false }, { left: undefined }, undefined],
  [
    JSON.parse('{"properties":{"__proto__":false}}'),
    JSON.parse('{"__proto__":1}'),
    "/__proto__ is not allowed",
  ],
  [{ pattern: "^(a+)+$" }, `${"a".repeat(100)}b`, ' must match pattern "^(a+)+$"'],
  [{ pattern: "^(a)\\1$" }, "b", undefined],
  [closed({ allOf: [onlyA], patternProperties: { b: true } }), { a: "x", b: 1 }, undefined],
  [closed({ anyOf: [true, onlyA] }), { a: "x" }, undefined],
  [closed({ anyOf: [true, onlyA] }), { a: 1 }, " must NOT have unevaluated properties"],
  [closed({ if: onlyA }), { a: "x" }, undefined],
  [{ allOf: [onlyA, closed({})] }, { a: "x" }, " must NOT have unevaluated properties"],
  [{ prefixItems: [true], contains: text, unevaluatedItems: { minimum: 5 } }, [1, "x", 2], "/2 must be >= 5"],
  [tree({ $ref: "#" }), { next: { next: 1 } }, "/next/next must be object"],
  [{ $dynamicAnchor: "node", ...tree({ $dynamicRef: "#node" }) }, { next: 1 }, "/next must be object"],
  [
    { required: ["a"], properties: { a: { $id: "a", ...tree({ $ref: "#" }) } } },
    { a: { next: {} } },
    undefined,
  ],
  [
    { $defs: { t: true }, items: { $id: "a", $defs: { t: text }, $ref: "#/$defs/t" } },
    [1],
    "/0 must be string",
  ],
  [{ $defs: { t: text }, items: { $id: "a", $ref: "#/$defs/t" } }, [1], "/0 must be string"],
])("case %#: the misfit is named", async (schema, given, expected) => {
  const found = (await compileValidator(schema))(given);
  expect(found && `${found.path} ${found.message}`).toBe(expected);
});
