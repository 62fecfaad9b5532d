import { GrammarError, quoted } from "../../../kernel/errors.js";

export const badArgument = (argument: string, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_arguments", `The argument ${quoted(argument)} ${problem}.`, fix, { argument });
