import { HEARTBEAT_MS } from "../../kernel/ledger/nodes.js";
import type { Services } from "../../services.js";
import { settleLandings } from "./landing/settle.js";
import { reclaimExpired, reclaimRevoked } from "./leases.js";
import { workBootstrap } from "./rows/bootstrap.js";
import { taskCreation } from "./rows/create.js";
import { leaseCapabilities } from "./rows/leases.js";
import { taskSteering } from "./rows/manage.js";
import { workReads } from "./rows/reads.js";
import { taskRecheck } from "./rows/recheck.js";
import { workSubmit } from "./rows/submit.js";

export function start(services: Services) {
  const { ledger } = services;
  return {
    rows: [
      workBootstrap(services),
      leaseCapabilities(services),
      workSubmit(services),
      workReads(services),
      taskCreation(services),
      taskSteering(services),
      taskRecheck(services),
    ].flat(),
    chores: [
      { everyMs: HEARTBEAT_MS, run: () => reclaimExpired(ledger).then(() => reclaimRevoked(ledger)) },
      { everyMs: HEARTBEAT_MS, run: () => settleLandings(services) },
    ],
  };
}
