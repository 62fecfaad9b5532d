/** Enough for a thousand edits. A match costs a tenth of a mismatch, which starts a new path. */
const MOST_COMPARISONS = 600_000;

type Bounds = { maxEditLength: number; comparator(left: string, right: string): boolean };

class TooUnlike extends Error {}

/**
 * Runs one of the `diff` package's functions under a count of comparisons, and gives undefined past it. A bound on
 * edits is not enough, since each edit can cost a pass over texts that repeat themselves.
 */
export function boundedDiff<Result>(
  maxEditLength: number,
  diff: (bounds: Bounds) => Result | undefined,
): Result | undefined {
  let left = MOST_COMPARISONS;
  const comparator = (one: string, other: string): boolean => {
    const isSame = one === other;
    left -= isSame ? 0.1 : 1;
    if (left < 0) throw new TooUnlike();
    return isSame;
  };
  try {
    return diff({ maxEditLength, comparator });
  } catch (error) {
    if (error instanceof TooUnlike) return undefined;
    throw error;
  }
}
