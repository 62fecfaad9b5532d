import fc from "fast-check";
import { expect, test } from "vitest";
import { restoreLineEnds } from "../../src/doors/web/line-ends.js";

const text = fc
  .array(fc.constantFrom("a", "b", "\n", "\r\n", "\r"), { maxLength: 30 })
  .map((parts) => parts.join(""));
const inTextArea = (stored) => stored.replace(/\r\n?/g, "\n");

test("untouched text is saved as it was, and an edit is saved as it was typed", () => {
  fc.assert(
    fc.property(text, text.map(inTextArea), (stored, typed) => {
      expect(restoreLineEnds(stored, inTextArea(stored))).toBe(stored);
      expect(inTextArea(restoreLineEnds(stored, typed))).toBe(typed);
    }),
    { seed: 9, numRuns: 500 },
  );
});
