import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import type { Limits } from "../../kernel/limits.js";
import type { Directory } from "../../kernel/rows/directory.js";

export interface McpDoorParts {
  directory: Directory;
  dispatcher: Dispatcher;
  limits: Limits;
  version: string;
  reportFault(error: unknown): void;
}
