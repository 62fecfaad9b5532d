import type { Caller } from "../../kernel/caller.js";
import type { Summary } from "../../kernel/rows/catalog.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { callableRows, usualRows } from "../../kernel/tools/usual.js";
import { rowsMatching, type Widening } from "./widening.js";

/** The rows that `tools/list` shows, always in the same order. */
export async function listedRows(
  directory: Directory,
  caller: Caller,
  widening: Widening | undefined,
): Promise<Summary[]> {
  const rows = await callableRows(directory, caller);
  const usual = usualRows(directory, rows, caller.kind === "token");
  return widening ? [...new Set([...usual, ...rowsMatching(rows, widening)])] : usual;
}
