import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { GrammarError } from "../../src/kernel/errors.js";
import { FOUND } from "../support/fuzz/found.js";
import { inputOf, mutationsOf } from "../support/fuzz/mutations.js";
import { PARSERS, SLOW, SLOWEST } from "../support/parsers.js";
import { startServer } from "../support/server.js";

const seed = Number(process.env.FUZZ_SEED ?? 20_261_225);
const runs = Number(process.env.FUZZ_RUNS ?? 500);
/** Stops a parser that would hold the test run for minutes, which a test's own timeout cannot. */
const WATCHDOG = { timeout: 20_000 };
const INHERITED = Object.getOwnPropertyNames(Object.prototype);

const fixture = { folder: "", server: undefined };
const cleanUps = [];

beforeAll(async () => {
  fixture.folder = mkdtempSync(join(tmpdir(), "grammar-fuzz-"));
  cleanUps.push(() => rmSync(fixture.folder, { recursive: true }));
  fixture.server = await startServer({ cleanUp: (step) => cleanUps.push(step) });
});

afterAll(async () => {
  for (const step of cleanUps.reverse()) await step();
});

async function parsesOrRefuses(parse) {
  try {
    await parse();
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
  }
  if (Object.getOwnPropertyNames(Object.prototype).length !== INHERITED.length)
    throw new Error("It changed what every object inherits.");
}

describe.each(Object.entries(PARSERS))("the parser of: %s", (name, [parse, ...samples]) => {
  const { mutated, long } = mutationsOf(samples);
  const numRuns = Math.ceil(SLOWEST.has(name) ? runs / 100 : SLOW.has(name) ? runs / 10 : runs);
  const watched = (input) =>
    parsesOrRefuses(() => runInNewContext("parse(input, fixture)", { parse, input, fixture }, WATCHDOG));

  test("accepts its samples, and reads or refuses any mutation of them", { timeout: 0 }, async () => {
    for (const sample of samples) await parse(inputOf(sample), fixture);
    await fc.assert(
      fc.asyncProperty(mutated, (input) => parsesOrRefuses(() => parse(input, fixture))),
      { seed, numRuns },
    );
  });

  test("neither hangs nor overflows its stack on a long run of one thing", { timeout: 0 }, async () => {
    await fc.assert(fc.asyncProperty(long, watched), {
      seed,
      numRuns: Math.ceil(numRuns / 25),
      endOnFailure: true,
    });
  });

  for (const [what, input] of Object.entries(FOUND[name] ?? {}))
    test(`reads or refuses ${what}`, () => watched(inputOf(input)));
});

test("every name in the lists is a parser's", () => {
  expect(Object.keys(PARSERS)).toEqual(expect.arrayContaining([...SLOW, ...SLOWEST, ...Object.keys(FOUND)]));
});
