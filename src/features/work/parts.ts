import { z } from "zod";
import type { Authority } from "../../kernel/authority/authority.js";
import type { Host } from "../../kernel/host/host.js";
import type { Ledger } from "../../kernel/ledger/ledger.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { taskId } from "./spec.js";

export interface WorkParts {
  ledger: Ledger;
  authority: Authority;
  directory: Directory;
  host: Host;
}

export const WORK = { ontology: "work" } as const;
export const EXAMPLE_TASK = "fix-login";

/** The first arguments of every row that acts on a lease. */
export const HELD_TASK = {
  task_id: taskId,
  lease_token: z.string().optional().describe("from your lease; not needed when it is also your credential"),
};

export const AUTHORS_ONLY = { ...WORK, sensitive: true } as const;
