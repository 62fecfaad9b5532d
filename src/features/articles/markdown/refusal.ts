import { GrammarError } from "../../../kernel/errors.js";

export const refusal = (rule: string, message: string, fix: string): GrammarError =>
  new GrammarError("invalid", message, fix, { rule });

/** Undefined if a rule forbids the operation. Any other failure stands. */
export const unlessRefused = <Result>(operation: Promise<Result>): Promise<Result | undefined> =>
  operation.catch((error: unknown) => {
    if (error instanceof GrammarError && error.code === "invalid") return undefined;
    throw error;
  });
