import { type Json, stringifyJson } from "../../kernel/json.js";
import { spend } from "../../kernel/metering/meter.js";

/** How a conversion that has no thread of its own shares one. Each part fails once the description proves too large. */
export interface WorkLimit {
  /** Counts what is about to be kept in memory, in units of one YAML token. Await the result. */
  hold(tokens: number): Promise<void> | undefined;
  /** Runs work that cannot pause, and that counts its steps with `spend`. */
  run<Result>(work: () => Result): Promise<Result>;
}

/** Text of this length takes about as much memory as a token. */
export const CHARACTERS_PER_TOKEN = 50;

/** A value's JSON, as counted work. References and aliases can make it far longer than its description. */
export function countedJson(value: Json): string {
  const json = stringifyJson(value);
  spend(json.length / 10);
  return json;
}

export const NO_LIMIT: WorkLimit = { hold: () => undefined, run: async (work) => work() };
