import { LRUCache } from "lru-cache";
import RandExp from "randexp";
import * as re2js from "re2js";
import { spend } from "../../../kernel/metering/meter.js";
import { compilerOn, type Matches, patternTest } from "../../../kernel/pattern.js";

const tests = new LRUCache<string, Matches>({
  max: 200,
  memoMethod: (pattern) => patternTest(pattern, () => compile(pattern)),
});

function compile(pattern: string): Matches | undefined {
  try {
    return compilerOn(re2js)(pattern);
  } catch {
    return undefined;
  }
}

/** Matches in linear time. A pattern that RE2 cannot compile accepts everything, as it does when a row is called. */
export const matches = (pattern: string, text: string): boolean => tests.memo(pattern)(text);

const REPETITIONS = [1, 3, 8, 20, 64];
const MOST_CHOICES = 5000;

/** A description repeats its patterns, and making a text is slow. Null is a pattern that gives none. */
const generated = new LRUCache<string, { text: string | null }>({ max: 1000 });

/** Texts made from a pattern, short ones first, and the same on every run. */
export function* textsMatching(pattern: string): Generator<string> {
  for (const repetitions of REPETITIONS) {
    for (const branch of [0, 1]) {
      const key = `${repetitions} ${branch} ${pattern}`;
      const { text } = generated.get(key) ?? { text: generate(pattern, repetitions, branch) };
      generated.set(key, { text });
      if (text === null) return;
      yield text;
    }
  }
}

function generate(pattern: string, repetitions: number, branch: number): string | null {
  spend(MOST_CHOICES / 10 + pattern.length);
  try {
    return generatorOf(pattern, repetitions, branch).gen();
  } catch {
    return null;
  }
}

function generatorOf(pattern: string, repetitions: number, branch: number): RandExp {
  const generator = new RandExp(pattern);
  let choices = 0;
  let seed = repetitions + branch;
  generator.max = repetitions;
  // Where a pattern allows any character, take a letter.
  generator.defaultRange.subtract(32, 126);
  generator.defaultRange.add(48, 57);
  generator.defaultRange.add(65, 90);
  generator.defaultRange.add(97, 122);
  generator.randInt = (least, most) => {
    choices += 1 + least;
    if (choices > MOST_CHOICES) throw new Error("The pattern asks for too long a text.");
    seed = (seed * 75 + 74) % 65537;
    return least + (seed % (Math.min(most - least, repetitions * 8) + 1));
  };
  return generator;
}
