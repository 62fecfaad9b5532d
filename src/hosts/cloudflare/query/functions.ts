// How large each of SQLite's functions can make its result, and which do more than read their arguments once.
import { opcodes } from "./program.js";
import { sumOf } from "./runs.js";
import { NUMBER_BYTES, type Size } from "./tables.js";

/** The platform fails a query that makes a longer value. Its documents say 2 MB, and workerd allows more. */
export const LONGEST_VALUE = 8 * 1024 * 1024;

const SHORT =
  opcodes(`abs avg count glob instr length like octet_length random round sign sum total typeof unicode
  date datetime julianday time timediff unixepoch current_date current_time current_timestamp json_array_length
  json_type json_valid ceil ceiling exp floor ln log log10 log2 mod pi pow power sqrt trunc row_number rank dense_rank
  ntile percent_rank cume_dist`);

/** The result is at most this many times as long as the arguments. An escape in JSON has six characters. */
const GROWTH = new Map(
  Object.entries({
    1: `-> ->> concat first_value group_concat json json_remove last_value lower ltrim max min nth_value
      nullif rtrim string_agg substr substring trim unhex upper`,
    4: "char hex quote",
    6: "json_array json_group_array json_group_object json_insert json_object json_patch json_quote json_replace json_set",
    32: "strftime",
  }).flatMap(([times, names]) => [...opcodes(names)].map((name) => [name, Number(times)] as const)),
);

/** These may read each argument again for every byte of another. */
const SEARCHES = opcodes("glob instr json_patch like ltrim replace rtrim trim unhex");
/** These walk their document again for each path. */
const EDITS = opcodes("json_insert json_remove json_replace json_set");
const COMPARISONS_PER_WALKED_BYTE = 3;
/** Each of a format's widths is below a hundred, unless it has this. */
const WIDE_FIELD = /\*|\d{3}/;

/** `format` is the first argument, if the query spells it out. */
export function resultSize(name: string, args: Size[], runs: number, format?: string): Size {
  const all = { max: sumOf(args, ({ max }) => max), total: sumOf(args, ({ total }) => total) };
  const grown = (times: number, { max, total } = all, more = NUMBER_BYTES): Size => ({
    max: max * times + more,
    total: total * times + more * runs,
  });
  const times = GROWTH.get(name);
  if (times) return grown(times);
  if (name === "json_extract" || name === "concat_ws") return grown(args.length);
  if (SHORT.has(name)) return grown(0);
  if (name === "replace") return grown(Math.max(1, args[2]?.max ?? 0), args[0]);
  if (/^(?:printf|format)$/.test(name) && format !== undefined && !WIDE_FIELD.test(format))
    return grown(6, all, 400 * format.split("%").length);
  return grown(0, all, LONGEST_VALUE);
}

/** How many pairs of bytes a function may compare. */
export function comparisonsOf(name: string, [first, second, ...more]: Size[]): number {
  if (!first || !second) return 0;
  if (EDITS.has(name)) return first.total * more.length * COMPARISONS_PER_WALKED_BYTE;
  return SEARCHES.has(name) ? Math.min(first.total * second.max, first.max * second.total) : 0;
}
