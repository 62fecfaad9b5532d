// Writes into a client what it may run of ours without asking, and what it may not read.
import type { Context } from "../../../doors/cli/command.js";
import { ALLOWED_TOOL } from "../../../doors/mcp/allowed.js";
import { sha256 } from "../../../kernel/hash.js";
import type { JsonObject } from "../../../kernel/json.js";
import { type ClientName, computerOf } from "../clients/clients.js";
import { readConfig } from "../clients/config.js";
import { withAllowed } from "../clients/entry.js";
import { replaceWithoutCopy } from "../clients/files.js";
import type { FileChange } from "../clients/settings-change.js";
import { obstacleFrom } from "../find.js";
import type { Edit, Journal } from "../journal.js";
import type { Access } from "./access.js";
import type { Grant } from "./rule.js";
import { rulesOf } from "./rulebooks.js";

/** These only find rows and read what a call gave, which an agent needs in order to call one. */
const TOOLS = ["DIR_SEARCH", "DIR_GET", "RECEIPT_READ", "RECEIPT_WAIT", ALLOWED_TOOL];

/** Whether all that the token reaches is either allowed, or held for the owner in any case. */
export function allowsAll({ scope, approve, allowed }: Access): boolean {
  const isCovered = (term: string): boolean =>
    /^except:|^row:\w+_MCP_(?:RESOURCES|PROMPTS|INSTRUCTIONS)$/.test(term) ||
    scope.includes(`except:${term}`) ||
    [...allowed, ...approve].includes(term);
  const leftOut = allowed
    .filter((term) => term.startsWith("except:"))
    .map((term) => term.slice("except:".length));
  return allowed.length > 0 && [...scope, ...leftOut].every(isCovered);
}

/** The entry with its allowed rows, and the changes to the client's other files. */
export function granted(
  client: ClientName,
  entry: JsonObject,
  allowed: string[],
  grant: Omit<Grant, "tools">,
): { entry: JsonObject; changes: FileChange[] } {
  const { allow } = rulesOf(client);
  if (!allow || allowed.length === 0) return { entry, changes: [] };
  return allow(computerOf(process.env), { ...grant, tools: TOOLS }, withAllowed(entry, allowed));
}

/** Each is written in the journal, in `edits`, before it is made. */
export function applyChanges(journal: Journal, edits: Edit[], changes: FileChange[]): void {
  for (const change of changes) {
    const config = readConfig(change.path);
    const { content, changed } = change.applyTo(config) ?? {};
    if (!content) continue;
    const before = config.bytes?.toString("base64") ?? null;
    edits.push({ path: change.path, before, afterHash: sha256(content), moved: [], written: [], changed });
    journal.save();
    try {
      replaceWithoutCopy(config, content);
    } catch (error) {
      edits.pop();
      journal.save();
      throw error;
    }
  }
}

/** The data folder holds the owner key, with which an agent could approve its own calls. Returns any warning. */
export function denyReadingData(
  { settings }: Context,
  journal: Journal,
  edits: Edit[],
  client: ClientName,
): string[] {
  try {
    applyChanges(journal, edits, rulesOf(client).denyReading?.(computerOf(process.env), settings.data) ?? []);
    return [];
  } catch (error) {
    return [`The client was not told to keep out of ${settings.data}. ${obstacleFrom(error).reason}`];
  }
}
