import type { Json, JsonObject } from "../../../kernel/json.js";
import type { Usage } from "../budget.js";

/** The lease's server has a name of its own, so that a project's `grammar` entry cannot replace it. */
export const LEASE_SERVER = "grammar-lease";

/** One of the owner's folders that an agent reads. The patterns pick the entries that a worker gets. */
export interface AgentFolder {
  path: string;
  /** Where the worker's version goes, within the attempt's home. */
  copy: string;
  /** Copied without their MCP servers. */
  settings?: RegExp;
  /** Copied, and kept in step with the owner's as tokens are refreshed. */
  login?: RegExp;
  /** Linked and read-only: instructions, skills and the like. */
  shared?: RegExp;
  /** The agent's variable moves the folder above this one, so other programs' entries there are linked too. */
  linksNeighbours?: boolean;
}

export interface Launch {
  cwd: string;
  /** The lease's MCP server, whose token is in GRAMMAR_TOKEN, and an `mcpServers` file for it. */
  url: string;
  mcpConfig: string;
  /** Dollars that the run may still spend. */
  costLeft?: number;
}

/** What one JSON line from an agent tells. */
export interface AgentEvent {
  /** The usage of one part of the work. A later one with the same id replaces it. */
  part?: Usage & { id: string };
  total?: Usage;
  /** Why the agent gave up. */
  failure?: string;
}

/** How one coding agent is run unattended. */
export interface Agent {
  title: string;
  reportsCost: boolean;
  folders(env: NodeJS.ProcessEnv, ownersHome: string): AgentFolder[];
  /** The variables that lead it to the copies of its folders. */
  variables(home: string, env: NodeJS.ProcessEnv): Record<string, string>;
  /** The user's own arguments follow `args`. `settings` are added to the files at these paths within the home. */
  launch(launch: Launch): {
    args: string[];
    env?: Record<string, string>;
    settings?: Record<string, JsonObject>;
  };
  /** A folder within the home, whose `.jsonl` files tell of usage sooner than the output does. */
  sessions?: string;
  read(event: JsonObject): AgentEvent | undefined;
}

/** Adds up the values that are counts, since an agent may leave any of them out. */
export const sumOf = (...values: (Json | undefined)[]): number =>
  values.reduce<number>((sum, value) => sum + (typeof value === "number" && value > 0 ? value : 0), 0);

export const textOf = (...values: (Json | undefined)[]): string =>
  values.filter((value) => typeof value === "string" || typeof value === "number").join(": ");
