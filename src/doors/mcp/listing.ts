import type { Caller } from "../../capability/caller.js";
import type { Summary } from "../../directory/catalog.js";
import type { Directory } from "../../directory/directory.js";
import { rowsMatching, type Widening } from "./widening.js";

const MAX_TOOLS = 40;
/** With these a client reaches every other row. */
const FIXED_TOOLS = ["DIR_SEARCH", "DIR_GET", "DISPATCH", "DISPATCH_READ"];
/** A result that is cut short sends the model here, so other rows never crowd it out. */
const READ_ON = "RECEIPT_READ";

export async function callableRows(directory: Directory, caller: Caller): Promise<Summary[]> {
  return (await directory.visibleTo(caller)).filter((row) => row.enabled && caller.mayCall(row));
}

/** The rows that `tools/list` shows, always in the same order. */
export async function listedRows(
  directory: Directory,
  caller: Caller,
  widening: Widening | undefined,
): Promise<Summary[]> {
  const rows = await callableRows(directory, caller);
  const named = (keys: string[], among: Summary[]): Summary[] =>
    keys.flatMap((key) => among.find((row) => row.key === key) ?? []);
  const core = rows.filter(({ tier }) => tier === "core");
  // Rows that come with every token say nothing about how narrow this one is.
  const granted = rows.filter(({ key }) => !directory.functions.get(key.toLowerCase())?.openTo);
  const usual =
    caller.kind === "token" && granted.length <= MAX_TOOLS
      ? [...named([...FIXED_TOOLS, READ_ON], rows), ...granted]
      : [...new Set([...named(FIXED_TOOLS, rows), ...named([READ_ON], core), ...core])].slice(0, MAX_TOOLS);
  return widening ? [...new Set([...usual, ...rowsMatching(rows, widening)])] : usual;
}
