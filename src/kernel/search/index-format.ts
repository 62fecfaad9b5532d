// The stored index as lines of ASCII, which are read far faster than JSON: how many rows follow, five lines for each
// row, the fields' lengths, the outdated keys, and two lines for each term.
import { pacer } from "../../util/time.js";
import type { Summary } from "../rows/catalog.js";
import type { Snapshot } from "./index.js";

export interface Contents extends Snapshot {
  /** Rows to read again after loading, whether or not they have changed since. */
  outdated: string[];
}

type Facts = Omit<Summary, "key" | "hash" | "what" | "whenToUse">;

const NEEDS_QUOTING = /^"|[^ -~]/;
const ROWS_PER_PACE = 256;

const asciiJson = (value: unknown): string =>
  JSON.stringify(value).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

const lineOf = (text: string): string => (NEEDS_QUOTING.test(text) ? asciiJson(text) : text);
const textOf = (line: string): string => (line[0] === '"' ? JSON.parse(line) : line);

/** Gives one or more lines at a time, each with its line break. */
export function* writeContents({ summaries, lengths, outdated, postings }: Contents): Generator<string> {
  yield `${summaries.length}\n`;
  // Many rows have the same facts. The first spells them out, and the others give their number.
  const numbers = new Map<string, number>();
  for (const { key, hash, what, whenToUse, ...rest } of summaries) {
    const facts = asciiJson(rest);
    const number = numbers.get(facts);
    if (number === undefined) numbers.set(facts, numbers.size);
    yield `${number ?? facts}\n${[key, hash, what, whenToUse].map(lineOf).join("\n")}\n`;
  }
  yield `${lengths}\n${asciiJson(outdated)}\n`;
  for (const [term, posting] of postings) yield `${lineOf(term)}\n${posting}\n`;
}

export async function readContents(lines: string[]): Promise<Contents> {
  let at = 0;
  const next = (): string => lines[at++] as string;
  const known: Facts[] = [];
  const summaries: Summary[] = [];
  const pace = pacer();
  for (let left = Number(next()); left > 0; left--) {
    const line = next();
    const facts = known[line[0] === "{" ? known.push(JSON.parse(line)) - 1 : Number(line)] as Facts;
    // Spelt out, since a spread is several times slower.
    summaries.push({
      key: textOf(next()),
      type: facts.type,
      ontology: facts.ontology,
      provider: facts.provider,
      tier: facts.tier,
      effect: facts.effect,
      sensitive: facts.sensitive,
      enabled: facts.enabled,
      test_state: facts.test_state,
      hash: textOf(next()),
      what: textOf(next()),
      whenToUse: textOf(next()),
      uses: facts.uses,
      offer: facts.offer,
    });
    if (left % ROWS_PER_PACE === 0) await pace();
  }
  function* postings(): Generator<[string, string]> {
    while (at < lines.length) yield [textOf(next()), next()];
  }
  return { summaries, lengths: next(), outdated: JSON.parse(next()), postings: postings() };
}
