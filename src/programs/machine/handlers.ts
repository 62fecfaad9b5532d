import type { Settings } from "../../hosts/node/settings.js";
import type { Executor } from "../../kernel/host/executor.js";
import { processHandlers } from "./processes.js";
import { repositoryHandlers } from "./repository.js";
import type { Handler } from "./serve-call.js";

/** What the handlers of one link work with. */
export interface LinkScope {
  executor: Executor;
  settings: Settings;
  /** The checkouts in which the server may have commands run, by their handles. */
  folders: Map<string, string>;
  /** Aborted when the link is lost. What was made for it should then go. */
  ended: AbortSignal;
}

/** All that a server can ask of this machine. They are made afresh for each link. */
export const handlersFor = (scope: LinkScope): Handler[] => [
  ...processHandlers(scope),
  ...repositoryHandlers(scope),
];
