import type { Caller } from "../caller.js";
import { comesWithEveryToken } from "../capability.js";
import type { Summary } from "../rows/catalog.js";
import type { Directory } from "../rows/directory.js";

const MAX_TOOLS = 40;
/** With these a model reaches every other row. */
const FIXED_TOOLS = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ"];
/** A result that is cut short sends the model here, so other rows never crowd it out. */
const READ_ON = "RECEIPT_READ";

export async function callableRows(directory: Directory, caller: Caller): Promise<Summary[]> {
  return (await directory.visibleTo(caller)).filter((row) => row.enabled && caller.mayCall(row));
}

/** The few callable rows that a model is shown as tools. One whose scope is narrow is shown all of it. */
export function usualRows(directory: Directory, rows: Summary[], isScoped: boolean): Summary[] {
  const named = (keys: string[], among: Summary[]): Summary[] =>
    keys.flatMap((key) => among.find((row) => row.key === key) ?? []);
  const core = rows.filter(({ tier }) => tier === "core");
  // Rows that come with every token say nothing about how narrow this one is.
  const granted = rows.filter(({ key }) => !comesWithEveryToken(directory.functions.get(key.toLowerCase())));
  return isScoped && granted.length <= MAX_TOOLS
    ? [...named([...FIXED_TOOLS, READ_ON], rows), ...granted]
    : [...new Set([...named(FIXED_TOOLS, rows), ...named([READ_ON], core), ...core])].slice(0, MAX_TOOLS);
}
