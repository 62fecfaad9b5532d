import fc from "fast-check";
import { expect, test } from "vitest";
import { mergeLines, mergeParts } from "../../src/util/merge-lines.js";

const BASE = Array.from({ length: 12 }, (_, at) => `line ${at}\n`);
const editsBy = (who) =>
  fc
    .array(fc.constantFrom("keep", "keep", "keep", "change", "drop", "add"), { minLength: 12, maxLength: 12 })
    .map((steps) =>
      steps
        .map(
          (step, at) =>
            ({ keep: BASE[at], change: `${who} ${at}\n`, drop: "", add: `${BASE[at]}${who} ${at}\n` })[step],
        )
        .join(""),
    );
const taking = (parts, side) => parts.map((part) => (typeof part === "string" ? part : part[side])).join("");
const linesBy = (who, text) => text.split("\n").filter((line) => line.startsWith(who));

test("a merge keeps all that a side wrote when that side is chosen, and agrees with the automatic one", () => {
  const base = BASE.join("");
  fc.assert(
    fc.property(editsBy("mine"), editsBy("theirs"), (mine, theirs) => {
      const parts = mergeParts(base, mine, theirs);
      for (const [side, text] of Object.entries({ mine, theirs })) {
        const result = taking(parts, side);
        expect(linesBy(side, result)).toEqual(linesBy(side, text));
        expect(linesBy("line", text)).toEqual(expect.arrayContaining(linesBy("line", result)));
        expect(result.split("\n")).toEqual(
          expect.arrayContaining(linesBy("line", mine).filter((line) => theirs.includes(`${line}\n`))),
        );
      }
      const automatic = mergeLines(base, mine, theirs);
      if (automatic !== undefined) expect(parts.join("")).toBe(automatic);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("only the lines that differ on both sides are left to choose", () => {
  expect(mergeParts("a\nb\nc\nd\ne\n", "A\nb\nC\nd\nE\n", "a\nb\nX\nd\nE\n").filter(Boolean)).toEqual([
    "A\n",
    "b\n",
    { base: "c\n", mine: "C\n", theirs: "X\n" },
    "d\n",
    "E\n",
  ]);
});
