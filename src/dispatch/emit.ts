import { type Answer, errorOf } from "../core/answer.js";
import { GrammarError } from "../core/errors.js";
import { overLimit } from "../core/limits.js";
import { type IgnoredTag, scanTags } from "../syntax/tags.js";
import type { Dispatcher } from "./dispatcher.js";
import type { Occasion } from "./occasion.js";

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
  const tree = dispatcher.newTree();
  for (const [index, { key, body, surplusCloser }] of tags.entries()) {
    // Each tag runs once under a key of its own, so a text that was cut off half-way can be sent again.
    const idempotency = occasion.idempotency && {
      key: occasion.idempotency.key + "\n".repeat(index),
      context: text,
    };
    runs.push(
      await (surplusCloser
        ? dispatcher.refuse(occasion.caller, key, ambiguousTag(key), occasion)
        : dispatcher.dispatch({ key, body, shape }, { ...occasion, idempotency }, { depth: 0, tree })),
    );
    const [first] = runs;
    if (idempotency && first && !first.ok && first.idempotency_key_reused) throw errorOf(first);
  }
  return { runs, ignored };
}

export const ambiguousTag = (key: string): GrammarError =>
  new GrammarError(
    "bad_request",
    `[${key}] is followed by more than one [/${key}], so where its body ends is unclear.`,
    `Write [\\/${key}] for a closer that is part of the body.`,
  );
