import { expect, test } from "vitest";
import { bindArguments } from "../../src/kernel/dispatch/bind.js";
import { stringifyJson } from "../../src/kernel/json.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { exampleOf, parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { schemaProblem } from "../../src/kernel/validation/schema-problem.js";
import { compileValidator } from "../../src/kernel/validation/validator.js";
import { convertRealApis, realData } from "../support/openapi-directory.js";
import { referenceValidator } from "../support/reference-validator.js";

const OTHER_VALUES = [null, true, -1, 1.5, 1e10, "", "x".repeat(300), [], [1, 1], {}, { other: 1 }];
/** Ajv knows no bigint. */
const rounded = (value) => JSON.parse(stringifyJson(value));

/** The value with one part replaced or removed, in every way. */
function* variantsOf(value) {
  yield* OTHER_VALUES;
  if (typeof value !== "object" || value === null) return;
  for (const [name, part] of Object.entries(value)) {
    for (const variant of variantsOf(part)) yield Object.assign(structuredClone(value), { [name]: variant });
    if (!Array.isArray(value)) yield rounded({ ...value, [name]: undefined });
  }
}

test("real schemas judge their examples, and changes to them, as Ajv does", {
  tags: ["real-data"],
  timeout: 600_000,
}, async ({ skip, annotate }) => {
  skip(!realData, "Set GRAMMAR_TEST_DATA to the folder that holds openapi/.");
  const counts = { fitting: 0, refused: 0 };
  for (const { rows } of await convertRealApis("http://127.0.0.1:1")) {
    for (const { key, content, input_schema: schema } of rows) {
      expect(await schemaProblem(schema), key).toBeUndefined();
      const [ours, theirs] = [await compileValidator(schema), referenceValidator(rounded(schema))];
      const body = exampleOf(parseDocBlock(content))?.body;
      const example = rounded(bindArguments(schema, { body }, { limits: DEFAULT_LIMITS }));
      const added = Object.keys(schema.properties).flatMap((name) =>
        OTHER_VALUES.map((other) => ({ ...example, [name]: other })),
      );
      for (const value of [example, ...variantsOf(example), ...added]) {
        const [found, expected] = [ours(value), theirs(value)];
        // A wrong type is named before any other fault, and Ajv words duplicates otherwise.
        const mayDiffer = /^must (?:be string|be object|not have duplicate items)$/.test(found?.message);
        if (found?.path !== expected?.path || (found?.message !== expected?.message && !mayDiffer))
          expect.fail(`${key} judges ${stringifyJson(value)} otherwise: ${found?.message}`);
        counts[found ? "refused" : "fitting"]++;
      }
    }
  }
  await annotate(stringifyJson(counts));
  expect(Math.min(counts.fitting, counts.refused)).toBeGreaterThan(10_000);
});
