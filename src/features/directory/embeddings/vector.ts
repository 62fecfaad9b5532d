import { GrammarError } from "../../../kernel/errors.js";

const MOST_DIMENSIONS = 8192;

/** A direction, at one byte a dimension. Its length means nothing. */
export type Vector = Int8Array;

export const junk = (what: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The embeddings model gave ${what}.`,
    "Check that --embeddings and --embeddings-model name a model that makes embeddings.",
  );

/** Checks a model's answer for `count` texts, and rounds it to bytes. */
export function vectorsOf(answer: unknown[], count: number, dimensions?: number): Vector[] {
  if (answer.length !== count) throw junk(`${answer.length} vectors for ${count} texts`);
  let wanted = dimensions;
  return answer.map((numbers) => {
    if (!Array.isArray(numbers) || numbers.length > MOST_DIMENSIONS || !numbers.every(Number.isFinite))
      throw junk(`something other than a list of up to ${MOST_DIMENSIONS} numbers`);
    wanted ??= numbers.length;
    if (numbers.length !== wanted) throw junk(`${numbers.length} dimensions in place of ${wanted}`);
    const largest = Math.max(0, ...numbers.map(Math.abs));
    if (largest === 0) throw junk("an empty vector");
    return Int8Array.from(numbers, (value) => Math.round((value / largest) * 127));
  });
}

/** The product of `vector` and the stretch of `others` that begins at `start`. */
export function dot(vector: Vector, others: Int8Array, start = 0): number {
  let sum = 0;
  for (let at = 0; at < vector.length; at++)
    sum = (sum + (vector[at] as number) * (others[start + at] as number)) | 0;
  return sum;
}

export const lengthOf = (vector: Vector): number => Math.sqrt(dot(vector, vector));
