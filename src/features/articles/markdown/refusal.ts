import { type ErrorCode, GrammarError } from "../../../kernel/errors.js";

export const refusal = (rule: string, message: string, fix: string): GrammarError =>
  new GrammarError("invalid", message, fix, { rule });

const unlessFailsWith =
  (code: ErrorCode) =>
  <Result>(operation: Promise<Result>): Promise<Result | undefined> =>
    operation.catch((error: unknown) => {
      if (error instanceof GrammarError && error.code === code) return undefined;
      throw error;
    });

/** Undefined if a rule forbids the operation. Any other failure stands. */
export const unlessRefused = unlessFailsWith("invalid");

/** Undefined if the text costs more to parse than the host allows. */
export const unlessCutOff = unlessFailsWith("too_large");
