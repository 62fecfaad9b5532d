import { GrammarError } from "../../core/errors.js";

export const refusal = (rule: string, message: string, fix: string): GrammarError =>
  new GrammarError("invalid", message, fix, { rule });
