import type { JsonObject } from "../../../kernel/json.js";
import type { Computer } from "../clients/clients.js";
import type { FileChange } from "../clients/settings-change.js";

/** From the loosest to the strictest. With `prompt` there is no rule, and the client's mode says whether it asks. */
export const DECISIONS = ["allow", "prompt", "ask", "deny"] as const;
export type Decision = (typeof DECISIONS)[number];

export interface Rule {
  decision: Decision;
  /** Matches the client's own name for a tool. In a text, `*` is a wildcard. */
  pattern: string | RegExp;
  /** It holds for this server alone, whatever else the pattern matches. */
  server?: string;
  /** It holds only for tools with such annotations. */
  hints?(annotations: JsonObject): boolean;
  /** None for what the client does by default. */
  file?: string;
}

/** A rule that no token can stand in for. `what` completes "FILE has…". */
export type SpecialRule = Pick<Rule, "pattern" | "server"> & { file: string; what: string };

/** A server by its entry. Our own is asked about before it has one. */
export type Named = { name: string; value?: JsonObject };

/** All that one client says about MCP tools, in one project or outside any. */
export interface Rulebook {
  /** The first that matches decides. */
  rules: Rule[];
  special: SpecialRule[];
  /** The file that switches this server off, or gives its name other settings. */
  offIn(server: Named): string | undefined;
  /** The file that would make the client ignore an allow rule of ours. */
  lockedBy?: string;
}

/** What the client is to run without asking, of one entry of ours. */
export interface Grant {
  entry: string;
  project?: string;
  tools: string[];
  /** Rows that it may list under their own names. */
  keys: string[];
  /** Every tool of the entry. If not, an earlier grant of them all is taken back. */
  isWhole: boolean;
}

export interface ClientRules {
  toolName(server: string, tool: string): string;
  /** The projects that it has been used in. */
  projects?(computer: Computer): string[];
  read(computer: Computer, project?: string): Rulebook;
  /** Gives the entry with any fields that the grant needs, and the changes to other files. */
  allow?(computer: Computer, grant: Grant, entry: JsonObject): { entry: JsonObject; changes: FileChange[] };
  /** Where `allow` puts a grant of the whole entry, if not in the entry. */
  grantFile?(computer: Computer, project?: string): string;
  denyReading?(computer: Computer, folder: string): FileChange[];
}

export const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export function matches({ pattern, server }: SpecialRule | Rule, serverName: string, name: string): boolean {
  if (server !== undefined && server !== serverName) return false;
  return typeof pattern === "string" ? fitsWildcards(pattern, name) : pattern.test(name);
}

function fitsWildcards(pattern: string, name: string): boolean {
  const [first = "", ...parts] = pattern.split("*");
  const last = parts.pop();
  if (last === undefined) return pattern === name;
  let at = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return name.startsWith(first) && name.slice(at).endsWith(last);
}

/** Clients put an underscore for each character that a model's API refuses in a name. */
export const safeName = (name: string): string => name.replace(/[^\w-]/g, "_");
