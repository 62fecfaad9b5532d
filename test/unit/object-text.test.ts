import fc from "fast-check";
import { expect, test } from "vitest";
import { patched } from "../../src/features/objects/text.js";
import { mergeLines } from "../../src/util/merge-lines.js";

const RUNS = { seed: 20_261_225, numRuns: 2000 };
const word = (maxLength) => fc.string({ unit: fc.constantFrom("a", "b"), minLength: 1, maxLength });

test("a patch applies exactly when find is in one place", () => {
  fc.assert(
    fc.property(word(12), word(5), (content, find) => {
      const patch = () => patched(content, find, "X");
      if (!content.includes(find)) expect(patch).toThrow("is not in");
      else if (content.indexOf(find) !== content.lastIndexOf(find)) expect(patch).toThrow("more than once");
      else expect(patch()).toBe(content.replace(find, "X"));
    }),
    RUNS,
  );
});

test("a patch is found in megabytes that repeat themselves", () => {
  const run = "a".repeat(1_000_000);
  expect(patched(`${run.repeat(2)}b${run}`, `${run}b${run}`, "X") === `${run}X`).toBe(true);
});

test("a merge that is offered holds both writers' changes, whichever came first", () => {
  const steps = fc.array(fc.constantFrom("keep", "keep", "keep", "keep", "drop", "edit", "add"), {
    minLength: 6,
    maxLength: 6,
  });
  const textOf = (chosen, who) =>
    chosen.map(
      (step, n) => ({ keep: `${n}\n`, drop: "", edit: `${who}${n}\n`, add: `${who}${n}\n${n}\n` })[step],
    );
  const base = "0\n1\n2\n3\n4\n5\n";
  let offered = 0;
  fc.assert(
    fc.property(steps, steps, (mySteps, theirSteps) => {
      const [mine, theirs] = [textOf(mySteps, "m"), textOf(theirSteps, "t")];
      const merged = mergeLines(base, mine.join(""), theirs.join(""));
      expect(mergeLines(base, theirs.join(""), mine.join(""))).toBe(merged);
      if (merged === undefined) return;
      offered++;
      const withTheirs = (text, n) =>
        mySteps[n] === "keep" || mySteps[n] === "add"
          ? text.slice(0, -2) + theirs[n]
          : theirs[n].slice(0, -2) + text;
      expect(merged).toBe(mine.map(withTheirs).join(""));
    }),
    RUNS,
  );
  expect(offered).toBeGreaterThan(100);
});
