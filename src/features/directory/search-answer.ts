/** Five rows of this size and the tool list come to under 4,000 tokens. */
const CHARS_A_ROW = 1400;
const ENTRY_START = / (?=\$\d+ = |and \d+ more, optional: )/;
const DESCRIBED_OPTION = /^(\$\d+ = \S+ \([^()]{0,80}\boptional\b[^()]{0,80}\)) - .*?( One of .*)?$/s;
const SEE_MORE = " DIR_GET describes the optional arguments.";

/** Optional arguments keep their place, name, type and choices, and lose their prose. */
function briefer(args: string): string {
  const entries = args.split(ENTRY_START).map((entry) => entry.replace(DESCRIBED_OPTION, "$1$2"));
  const brief = entries.join(" ") + SEE_MORE;
  return brief.length < args.length ? brief : args;
}

/** Shortens a long answer from its last row up, until it fits. The best row always stays whole. */
export function fitted<Found extends { args: string }>(rows: Found[], limit: number): Found[] {
  let excess = JSON.stringify(rows).length - limit * CHARS_A_ROW;
  const shortened = [...rows];
  for (let at = rows.length - 1; at > 0 && excess > 0; at--) {
    const row = rows[at] as Found;
    const args = briefer(row.args);
    excess -= row.args.length - args.length;
    shortened[at] = { ...row, args };
  }
  return shortened;
}
