import type { Hono } from "hono";
import type { CommandLoaders } from "../doors/cli/program.js";
import type { Entrance } from "../doors/http/entrance.js";
import type { Pages } from "../doors/web/page.js";
import type { Capability } from "../kernel/capability.js";
import type { Chore } from "../kernel/chores.js";
import type { Host } from "../kernel/host/host.js";
import type { PathFamily } from "../kernel/path-family.js";
import type { ResourceKind } from "../kernel/resource-kind.js";
import type { Shipped } from "../kernel/rows/shipped.js";
import type { WaitingSource } from "../kernel/waiting.js";
import type { Services } from "../services.js";

/** A feature's manifest. Each part is loaded on first use, so a command loads no server, and a server no command. */
export interface Feature {
  server?(): Promise<{ start(services: Services): StartedFeature }>;
  commands?: CommandLoaders;
  /** Its style sheet is `pages/style.css`, and its script for the browser is `pages/browser/main.ts`. The build finds both. */
  pages?(host: Host): Promise<Pages>;
}

/** What a feature adds to a running server. Its `start` leaves the return type to inference, which types its rows. */
export interface StartedFeature extends Shipped {
  rows: Capability[];
  chores?: Chore[];
  /** Kinds of path that the OBJECT_ rows and agents' prompts can open. */
  families?: PathFamily[];
  /** What MCP clients can read of it as resources. */
  resources?: ResourceKind[];
  /** What waits for the owner, of which `--notify` tells. */
  waiting?: WaitingSource;
  /** HTTP routes that are more than an alias of a row. */
  addRoutes?(door: Hono, enter: Entrance): void;
  /** Runs once every feature's rows are stored, before the first request. */
  prepare?(): Promise<void>;
  /** Ends its background work. */
  stop?(): Promise<void> | void;
}

export const HOUR_MS = 60 * 60 * 1000;
