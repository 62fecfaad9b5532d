import { stripVTControlCharacters } from "node:util";
import type { Exit } from "./journal.js";

/** A provider's refusal, in words that an account of finished work would hardly use. */
const REFUSAL =
  /(?:status|error|http|code|failed)\b.{0,40}\b(?:429|529)\b|^\W*429\b(?! \w+s\b)|too many requests|rate[ _-]?limit(?:ed\b|[ _]?error|.{0,20}(?:exceeded|reached))|overloaded_error|resource[ _]exhausted|usage limit|hit your (?:\w+ )?limit|quota.{0,40}(?:exceeded|exhausted)|(?:exceeded|exhausted|insufficient).{0,40}quota/i;
/** Enough to go on, once the command has failed. */
const HINT = /rate[ _-]?limit|overloaded|limit reached/i;
/** Only the end of a command's output is searched for why it failed. */
const LAST_OUTPUT_CHARS = 2000;
const REASON_CHARS = 300;

export type Status = [code: number | null, signal: string | null];

const lastLines = (output: string): string[] =>
  stripVTControlCharacters(output.trimEnd().slice(-LAST_OUTPUT_CHARS))
    .trim()
    .split(/\s*[\r\n]\s*/);

export function explainFailure([code, signal]: Status, output: string): { exit: Exit; reason: string } {
  const lines = lastLines(output);
  const limit = lines.findLast((line) => REFUSAL.test(line) || HINT.test(line));
  const cause = limit ?? lines.findLast((line) => /error|fatal|panic/i.test(line)) ?? lines.at(-1);
  const how = signal ? `It was ended by ${signal}` : `It exited with status ${code}`;
  return {
    exit: limit ? "rate_limited" : "crashed",
    reason: cause ? `${how}: ${cause.slice(0, REASON_CHARS)}` : `${how}.`,
  };
}

/** Some agents print a provider's refusal and exit with 0. This gives the reason to record if they did no work. */
export function refusalIn(output: string): string | undefined {
  const line = lastLines(output).findLast((each) => REFUSAL.test(each));
  return line && `It changed nothing, and said: ${line.slice(0, REASON_CHARS)}`;
}
