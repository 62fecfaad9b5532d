import type { Context } from "../../../../doors/cli/command.js";
import { counted } from "../../../../doors/cli/text.js";
import { type Json, stringifyJson } from "../../../../kernel/json.js";
import type { SyncReport } from "../../mcp/plan.js";
import type { Difference, Held } from "../../mcp/upstream.js";
import { describeChanges } from "../report.js";

/** What a terminal would act on, or would not show. */
const UNSEEN = /[^\P{Cc}\t\n]|[\p{Cf}\u2028\u2029]/gu;
const DIFF_MS = 2000;

/** An upstream's words with nothing hidden in them, in a pipe too. */
export const shown = (text: string): string =>
  text.replaceAll("\r\n", "\n").replace(UNSEEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

/** Every line is indented, so none can pass for one of the command's own. */
export const indented = (lines: string[], margin = "  "): string[] =>
  lines.flatMap((line) => shown(line).split("\n")).map((line) => margin + line);

export async function describeDifferences(differences: Difference[]): Promise<string[]> {
  const { structuredPatch } = await import("diff");
  const textOf = (tool: Json): string => (tool === null ? "" : `${stringifyJson(tool, 2)}\n`);
  return differences.flatMap((difference) => {
    const [before, after] = [textOf(difference.before), textOf(difference.after)];
    const patch = structuredPatch("", "", before, after, "", "", { context: 2, timeout: DIFF_MS });
    const lines = patch?.hunks.flatMap((hunk, index) => [...(index > 0 ? ["…"] : []), ...hunk.lines]) ?? [
      `-${stringifyJson(difference.before)}`,
      `+${stringifyJson(difference.after)}`,
    ];
    return [`${difference.key} (${difference.change})`, ...indented(lines)];
  });
}

export async function describeHeld(
  { commandLine }: Pick<Context, "commandLine">,
  { name, held, held_hash }: Held & { name: string },
): Promise<string[]> {
  if (held_hash === null) return [];
  return [
    "Held for your approval:",
    ...indented(await describeDifferences(held)),
    `To approve: ${commandLine("sync", "--accept", name, "--hash", held_hash)}`,
  ];
}

export async function describeSync(
  context: Context<{ dryRun?: boolean }>,
  report: SyncReport,
  withDifferences: boolean,
): Promise<string> {
  const { name, tools, pin, added, changed, unchanged, removed, kept, skipped, held } = report;
  const applied = report.differences.filter(
    ({ key, change }) => withDifferences && change === "changed" && !held.some((other) => other.key === key),
  );
  const lines = [
    ...describeChanges(
      { added, changed, unchanged, removed, kept, skipped },
      context.options.dryRun === true,
    ),
    ...(await describeDifferences(applied)),
    ...(await describeHeld(context, report)),
  ];
  return [`${shown(name)}: ${counted(tools, "tool")}${pin ? ", pinned" : ""}`, ...indented(lines)].join("\n");
}
