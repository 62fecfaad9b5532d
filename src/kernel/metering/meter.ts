/** A step is about a tenth of a microsecond, so this is about 10 ms. */
const SERVING_STEPS = 100_000;
/** What one job may take in all. */
export const JOB_STEPS = 30_000_000;

export const OVER_BUDGET = Symbol("over budget");

// Metered work is synchronous, so one budget is in force at a time. Outside it, nothing is counted.
let left = Number.POSITIVE_INFINITY;
let countsRisks = false;

/** Counts work that is about to be done, and throws once the budget is spent. */
export function spend(steps: number): void {
  left -= steps;
  if (left < 0) throw OVER_BUDGET;
}

/** The worst case of a library call that cannot be interrupted. It can move work off the serving thread, but never refuses it. */
export function risk(steps: number): void {
  if (countsRisks) spend(steps);
}

function within<Result>(steps: number, risks: boolean, work: () => Result): Result | typeof OVER_BUDGET {
  [left, countsRisks] = [steps, risks];
  // The count decides, since the work may have caught what `spend` threw.
  try {
    const result = work();
    return left < 0 ? OVER_BUDGET : result;
  } catch (error) {
    if (left < 0) return OVER_BUDGET;
    throw error;
  } finally {
    [left, countsRisks] = [Number.POSITIVE_INFINITY, false];
  }
}

/** Tries work that has no effects on the serving thread, and gives it up if it is not quick. */
export const ifQuick = <Result>(work: () => Result) => within(SERVING_STEPS, true, work);

export const ifWithinBudget = <Result>(work: () => Result) => within(JOB_STEPS, false, work);
