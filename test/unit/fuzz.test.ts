import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { describe, test } from "vitest";
import { GrammarError } from "../../src/kernel/errors.js";
import { PARSERS } from "../support/parsers.js";

const seed = Number(process.env.FUZZ_SEED ?? 20_261_225);
const numRuns = Number(process.env.FUZZ_RUNS ?? 500);
/** A parser with a limit on length refuses the longer ones unread. */
const longChars = fc.constantFrom(1500, 9000, 90_000, 400_000, 400_000);
/** Stops a parser that would hold the test run for minutes, which a test's own timeout cannot. */
const WATCHDOG = { timeout: 20_000 };

const SYMBOLS = [
  ..." \t\r\n\\\"'`$|()[]{}<>#:=,.-/&?!a1\0\ud800\ufeff😀",
  "__proto__",
  "constructor",
  "$0",
  "$99999999999",
];

async function parsesOrRefuses(parse) {
  try {
    await parse();
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
  }
}

describe.each(Object.entries(PARSERS))("the %s parser", (_name, [parse, ...samples]) => {
  const sample = fc.constantFrom(...samples);
  const place = fc.noBias(fc.nat(1000));
  const excerpt = fc
    .tuple(sample, place, fc.integer({ min: 1, max: 8 }))
    .map(([text, at, length]) => text.slice(at % text.length).slice(0, length));
  const piece = fc.oneof(fc.constantFrom(...SYMBOLS), excerpt);
  const edit = fc.tuple(place, fc.nat(6), fc.oneof(piece, fc.constant("")));
  function edited(text, [at, removed, inserted]) {
    const start = at % (text.length + 1);
    return text.slice(0, start) + inserted + text.slice(start + removed);
  }

  test("accepts its samples, and reads or refuses any mutation of them", { timeout: 0 }, async () => {
    for (const text of samples) await parse(text);
    const mutated = fc
      .tuple(sample, fc.array(edit, { minLength: 1, maxLength: 5 }))
      .map(([text, edits]) => edits.reduce(edited, text));
    await fc.assert(
      fc.asyncProperty(mutated, (text) => parsesOrRefuses(() => parse(text))),
      { seed, numRuns },
    );
  });

  test("neither hangs nor overflows its stack on a long run of one thing", { timeout: 0 }, async () => {
    await fc.assert(
      fc.asyncProperty(sample, edit, longChars, (text, [at, removed, unit], chars) => {
        const long = edited(text, [at, removed, unit.repeat(chars / (unit.length || 1))]);
        return parsesOrRefuses(() => runInNewContext("parse(long)", { parse, long }, WATCHDOG));
      }),
      { seed, numRuns: Math.ceil(numRuns / 25), endOnFailure: true },
    );
  });
});
