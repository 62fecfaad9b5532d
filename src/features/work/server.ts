import type { Capability } from "../../kernel/capability.js";
import { workBootstrap } from "./rows/bootstrap.js";
import { taskCreation } from "./rows/create.js";
import { leaseCapabilities } from "./rows/leases.js";
import type { WorkParts } from "./parts.js";
import { workReads } from "./rows/reads.js";
import { taskRecheck } from "./rows/recheck.js";
import { taskSteering } from "./rows/manage.js";
import { workSubmit } from "./rows/submit.js";

export const workCapabilities = (parts: WorkParts): Capability[] =>
  [
    workBootstrap,
    leaseCapabilities,
    workSubmit,
    workReads,
    taskCreation,
    taskSteering,
    taskRecheck,
  ].flatMap<Capability>((declare) => declare(parts));
