import { GrammarError } from "../../kernel/errors.js";
import type { Executor } from "../../kernel/host/executor.js";

/** A Worker starts no processes. They run on joined machines. */
export const executor: Executor = {
  async startUpstream() {
    throw new GrammarError(
      "disabled",
      "This server starts no programs itself, and this one names no machine.",
      "Ask the owner to give it a `machine`, from `grammar machine list`.",
    );
  },
  sandboxStatus: async () => ({
    state: "on",
    summary: "Processes run only on joined machines.",
    fix: null,
    hidden: [],
    allowed: [],
  }),
};
