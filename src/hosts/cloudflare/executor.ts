import { GrammarError } from "../../kernel/errors.js";
import type { Executor } from "../../kernel/host/executor.js";

const insteadOfFlags =
  "A Cloudflare Worker has no processes or files, so those are on joined machines. Ask the owner to add one with `grammar machine add NAME`, and to name it: by `grammar machine move KEY NAME` for a row, or as the `machine` (--machine NAME) of an import or a task.";

export const executor: Executor = {
  insteadOfFlags,
  async startUpstream() {
    throw new GrammarError(
      "disabled",
      "This server starts no programs itself, and this one names no machine.",
      insteadOfFlags,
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
