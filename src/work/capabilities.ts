import type { Capability } from "../capability/capability.js";
import { workBootstrap } from "./bootstrap.js";
import { taskCreation } from "./create-capabilities.js";
import { leaseCapabilities } from "./lease-capabilities.js";
import type { WorkParts } from "./parts.js";
import { workReads } from "./read-capabilities.js";
import { taskRecheck } from "./recheck.js";
import { taskSteering } from "./steer-capabilities.js";
import { workSubmit } from "./submit.js";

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
