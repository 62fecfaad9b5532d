import { HEARTBEAT_MS } from "../../kernel/ledger/nodes.js";
import type { Services } from "../../services.js";
import {
  activeLandings,
  hasLandingToRetry,
  recoverLandings,
  recoverMachineLandings,
} from "./landing/state.js";
import { nextLapse, reclaimExpired, reclaimRevoked } from "./leases.js";
import { bootstrapRow } from "./rows/bootstrap.js";
import { createRows } from "./rows/create.js";
import { editRows } from "./rows/edit.js";
import { leaseRows } from "./rows/leases.js";
import { readRows } from "./rows/reads.js";
import { recheckRow } from "./rows/recheck.js";
import { sandboxRow } from "./rows/sandbox.js";
import { submitRow } from "./rows/submit.js";
import { stuckTasks } from "./stuck-tasks.js";

export function start(services: Services) {
  const { ledger } = services;
  return {
    rows: [
      bootstrapRow(services),
      leaseRows(services),
      submitRow(services),
      readRows(services),
      createRows(services),
      editRows(services),
      recheckRow(services),
      sandboxRow(services),
    ].flat(),
    waiting: stuckTasks(services.store.db),
    chores: [
      {
        everyMs: HEARTBEAT_MS,
        run: () => reclaimExpired(ledger).then(() => reclaimRevoked(ledger)),
        dueAt: () => nextLapse(ledger.store.db),
      },
      {
        everyMs: HEARTBEAT_MS,
        run: () => recoverLandings(services),
        keepsAwake: () => activeLandings(ledger).size > 0,
      },
      {
        everyMs: HEARTBEAT_MS,
        run: () => recoverMachineLandings(services),
        dueAt: async () => ((await hasLandingToRetry(services)) ? 0 : undefined),
      },
    ],
  };
}
