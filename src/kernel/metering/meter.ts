import { noteWork } from "../../util/time.js";

/** A step is about a tenth of a microsecond. */
const STEPS_PER_MS = 10_000;

export interface Budget {
  steps: number;
  /** Set where nothing can end a library call that overruns. */
  countsRisks: boolean;
}

const QUICK: Budget = { steps: 10 * STEPS_PER_MS, countsRisks: true };

export const OVER_BUDGET = Symbol("over budget");

// Metered work is synchronous, so one budget is in force at a time. Outside it, nothing is counted.
let left = Number.POSITIVE_INFINITY;
let countsRisks = false;

/** Counts work that is about to be done, and throws once the budget is spent. */
export function spend(steps: number): void {
  left -= steps;
  if (left < 0) throw OVER_BUDGET;
}

/** The worst case of a library call that cannot be interrupted. A thread can be ended, so there it is not counted. */
export function risk(steps: number): void {
  if (countsRisks) spend(steps);
}

export const isCounting = (): boolean => left !== Number.POSITIVE_INFINITY;

export const stepsLeft = (): number => left;

export function within<Result>(budget: Budget, work: () => Result): Result | typeof OVER_BUDGET {
  [left, countsRisks] = [budget.steps, budget.countsRisks];
  // The count decides, since the work may have caught what `spend` threw.
  try {
    const result = work();
    return left < 0 ? OVER_BUDGET : result;
  } catch (error) {
    if (left < 0) return OVER_BUDGET;
    throw error;
  } finally {
    noteWork((budget.steps - Math.max(left, 0)) / STEPS_PER_MS);
    [left, countsRisks] = [Number.POSITIVE_INFINITY, false];
  }
}

/** Tries work that has no effects on the serving thread, and gives it up if it is not quick. */
export const ifQuick = <Result>(work: () => Result) => within(QUICK, work);
