import type { Answer } from "../core/answer.js";
import { GrammarError } from "../core/errors.js";
import { overLimit } from "../core/limits.js";
import { type IgnoredTag, scanTags } from "../syntax/tags.js";
import type { Dispatcher, Occasion } from "./dispatcher.js";

/** Runs the tags in a model's text, in order. A text with too many runs none of them. */
export async function runTags(
  dispatcher: Dispatcher,
  text: string,
  occasion: Occasion,
  { maxTags, shape }: { maxTags: number; shape?: boolean },
): Promise<{ runs: Answer[]; ignored: IgnoredTag[] }> {
  const { tags, ignored } = scanTags(text, maxTags);
  if (tags.length > maxTags) throw overLimit("The number of tags", "tags", maxTags);
  const runs: Answer[] = [];
  for (const { key, body, surplusCloser } of tags) {
    runs.push(
      await (surplusCloser
        ? dispatcher.refuse(occasion.caller, key, ambiguous(key))
        : dispatcher.dispatch({ key, body, shape }, occasion)),
    );
  }
  return { runs, ignored };
}

const ambiguous = (key: string): GrammarError =>
  new GrammarError(
    "bad_request",
    `[${key}] is followed by more than one [/${key}], so where its body ends is unclear.`,
    `Write [\\/${key}] for a closer that is part of the body.`,
  );
