import fc from "fast-check";
import { expect, test } from "vitest";
import { GrammarError } from "../../src/kernel/errors.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { schemaOfArgs } from "../../src/kernel/syntax/args-line.js";
import { checkFlow } from "../../src/kernel/syntax/flow/check.js";
import { parseFlow } from "../../src/kernel/syntax/flow/parse.js";
import { argumentsOf, FlowRun } from "../../src/runners/flow/run.js";

const PIECES = [
  "A:",
  "B: ",
  "EACH:",
  "JSON: @",
  "MERGE: a=",
  "?:",
  " > ",
  ">",
  "|",
  "{",
  "}",
  " => x",
  "=>",
  "\n",
  "\r\n",
  '"',
  "\\",
  "$1",
  "$PREV",
  "$x.a[0]",
  "$$",
  "#",
  ",",
  " ",
  "a",
];
const text = fc.oneof(
  fc.array(fc.constantFrom(...PIECES), { maxLength: 30 }).map((pieces) => pieces.join("")),
  fc.string({ unit: "binary" }),
);
const input_schema = schemaOfArgs("$1 = first (optional). $2 = second (optional)");

test("any text parses, or is refused with a place inside it", () => {
  let parsed = 0;
  fc.assert(
    fc.property(fc.constantFrom("", "A: "), text, (start, rest) => {
      try {
        checkFlow(parseFlow(start + rest, 1), 1, () => input_schema);
        parsed++;
      } catch (error) {
        expect(error).toBeInstanceOf(GrammarError);
        expect(error.details.column).toBeLessThanOrEqual(
          (start + rest).split("\n")[error.details.line - 1].length + 1,
        );
      }
    }),
    { seed: 20_261_225, numRuns: 5000 },
  );
  expect(parsed).toBeGreaterThan(500);
});

test("long runs of any one piece end too", () => {
  for (const piece of PIECES) {
    for (const start of ["", "A: "]) {
      const parse = () =>
        checkFlow(parseFlow(start + piece.repeat(100_000 / piece.length), 1), 1, () => input_schema);
      expect(["parsed", "invalid_row"]).toContain(outcomeOf(parse));
    }
  }
});

function outcomeOf(parse) {
  try {
    parse();
    return "parsed";
  } catch (error) {
    return error.code;
  }
}

test("no value changes which steps run, or where an argument ends", async () => {
  const flow = parseFlow("A: $1 | two => x\n{ B: <$PREV> | $x | ?: A: $x > B: one | $PREV | A: never }", 1);
  await fc.assert(
    fc.asyncProperty(text, async (value) => {
      const calls = [];
      const callStep = async (step, values) => {
        calls.push([step.key, argumentsOf(step, { definition: { input_schema } }, values)]);
        return value;
      };
      await new FlowRun(callStep, DEFAULT_LIMITS, () => {}).sequence(
        flow,
        { args: [value], bound: new Map() },
        new AbortController().signal,
      );
      expect(calls).toEqual([
        ["A", { first: value, second: "two" }],
        ["B", { first: `<${value}>`, second: value }],
        ["A", { first: value }],
        ["B", { first: "one", second: value }],
      ]);
    }),
    { seed: 20_261_225, numRuns: 500 },
  );
});
