import { GrammarError } from "../errors.js";
import { parseStored } from "../json.js";
import type { Effect, RowFacts } from "../row.js";
import { Terms } from "./scope.js";

/** An effect by itself, or a list of terms. */
export type Approve = "write" | "destructive" | string[];

const isEffect = (term: string | undefined): term is "write" | "destructive" =>
  term === "write" || term === "destructive";

/** Which of a token's calls wait for the owner: those of an effect or a stronger one, and those that scope terms match. */
export class ApprovalRule extends Terms {
  constructor(written: string | string[]) {
    super(written, (term) => isEffect(term.toLowerCase()) && term.toLowerCase(), badRule);
  }

  /** An empty list makes no rule. */
  static from(written: string | string[] | null): ApprovalRule | undefined {
    return written === null || (Array.isArray(written) && written.length === 0)
      ? undefined
      : new ApprovalRule(written);
  }

  static fromStored(stored: string | null): ApprovalRule | undefined {
    return ApprovalRule.from(stored?.startsWith("[") ? parseStored<string[]>(stored) : stored);
  }

  /** Unlike in a scope, a broad term matches a sensitive row too. */
  holds(row: RowFacts, effect: Effect): boolean {
    const byEffect = effect !== "read" && (this.terms.includes("write") || this.terms.includes(effect));
    return (byEffect || this.included.has(row)) && !this.excepted.has(row);
  }

  holdsByKey(row: RowFacts): boolean {
    return this.included.hasKey(row.key) && !this.excepted.has(row);
  }

  get view(): Approve {
    const [first, second] = this.terms;
    return isEffect(first) && second === undefined ? first : this.terms;
  }

  get stored(): string {
    const { view } = this;
    return typeof view === "string" ? view : JSON.stringify(view);
  }
}

const badRule = (message: string): GrammarError =>
  new GrammarError(
    "bad_arguments",
    message,
    "Give write, destructive, or scope terms such as row:KEY, pfx:PREFIX_, provider:name and except:row:KEY.",
    { argument: "approve" },
  );
