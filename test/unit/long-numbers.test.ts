import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "../../src/kernel/json.js";

test("a long integer keeps its digits beside any quotes, backslashes and digits in strings", () => {
  const text = fc.string({ unit: fc.constantFrom('"', "\\", " 12345678901234567890", ":", "a") });
  const long = fc.bigInt({ min: 2n ** 53n, max: 2n ** 80n });
  fc.assert(
    fc.property(fc.array(fc.oneof(text, long)), (value) => {
      expect(parseJson(stringifyJson(value))).toEqual(value);
    }),
    { seed: 1 },
  );
});
