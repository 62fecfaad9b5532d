import { z } from "zod";
import type { Caller } from "../../../kernel/caller.js";
import { GrammarError } from "../../../kernel/errors.js";
import { taskId } from "../spec.js";

export const WORK = { ontology: "work" } as const;
export const EXAMPLE_TASK = "fix-login";

/** The first arguments of every row that acts on a lease. */
export const HELD_TASK = {
  task_id: taskId,
  lease_token: z.string().optional().describe("from your lease; not needed when it is also your credential"),
};

export const AUTHORS_ONLY = { ...WORK, sensitive: true } as const;

/** A worker's lease may reach a TASK_ row through its capabilities, and must still not use it. */
export function refuseWorker(caller: Caller): void {
  if (caller.task)
    throw new GrammarError(
      "scope_mismatch",
      "A lease cannot create or change tasks.",
      "Report what is wrong with WORK_FAIL.",
    );
}
