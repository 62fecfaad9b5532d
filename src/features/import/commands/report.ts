import type { Context } from "../../../doors/cli/command.js";
import { confirm } from "../../../doors/cli/input.js";
import { counted, indented, shown } from "../../../doors/cli/text.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type Json, stringifyJson } from "../../../kernel/json.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import type { SyncReport } from "../mcp/plan.js";
import type { Difference, Held } from "../mcp/upstream.js";
import { acceptedIn, type MergeOptions, type Report, type RowNote } from "../merge.js";
import type { Secret } from "../openapi/convert.js";

type MissingSecret = Secret & { command: string };

const MOST_KEYS_SHOWN = 10;

/** Prints what an import did, and fails the command when nothing could be imported. */
export function printReport(
  { output, options }: Context<MergeOptions>,
  report: Report,
  secrets: MissingSecret[] = [],
  warnings: string[] = [],
): void {
  const dryRun = options.dryRun === true;
  const failure =
    acceptedIn(report) > 0
      ? undefined
      : new GrammarError(
          "invalid_row",
          "Nothing could be imported.",
          "Correct what was skipped, and import again.",
        );
  output.report(
    { ...report, dry_run: dryRun, missing_secrets: secrets, warnings },
    () =>
      [
        ...describeChanges(report, dryRun),
        ...describeWarnings(warnings),
        ...describeSecrets(failure ? [] : secrets),
      ].join("\n"),
    failure,
  );
}

export function describeChanges(report: Report, dryRun: boolean): string[] {
  const counts = Object.entries(report).map(([name, items]) => `${items.length} ${name}`);
  const keysLine = (name: "added" | "changed" | "removed"): string[] => {
    const keys = report[name];
    const shown = dryRun || name === "removed" ? keys : keys.slice(0, MOST_KEYS_SHOWN);
    const more = keys.length > shown.length ? ` and ${keys.length - shown.length} more` : "";
    return keys.length > 0 ? [`  ${name}: ${shown.join(", ")}${more}`] : [];
  };
  const noted = (name: string, { key, line, reason }: RowNote): string =>
    `  ${name} ${key}${line ? ` (line ${line})` : ""}: ${reason}`;
  return [
    `${dryRun ? "Dry run, so nothing was written. Rows" : "Rows"}: ${counts.join(", ")}.`,
    ...(["added", "changed", "removed"] as const).flatMap(keysLine),
    ...groupedByReason(report.kept).map((item) => noted("kept", item)),
    ...report.skipped.map((item) => noted("skipped", item)),
  ];
}

export const describeWarnings = (warnings: string[]): string[] =>
  warnings.map((warning) => `  warning: ${warning}`);

/** Joins the rows that share a reason into one line, when there are many. */
function groupedByReason(items: RowNote[]): RowNote[] {
  return [...new Set(items.map(({ reason }) => reason))].flatMap((reason) => {
    const alike = items.filter((item) => item.reason === reason);
    if (alike.length <= MOST_KEYS_SHOWN) return alike;
    const keys = alike.slice(0, MOST_KEYS_SHOWN).map(({ key }) => key);
    return { key: `${keys.join(", ")} and ${alike.length - keys.length} more`, reason };
  });
}

export const withCommands = ({ commandLine }: Context, missing: Secret[]): MissingSecret[] =>
  missing.map((secret) => {
    const login = loginNamed(secret.name);
    const command = commandLine(
      ...(login ? ["login", login] : ["vault", "set", secret.name]),
      ...secret.hosts.flatMap((host) => ["--host", host]),
    );
    return { ...secret, command };
  });

export function describeSecrets(secrets: MissingSecret[]): string[] {
  if (secrets.length === 0) return [];
  return [
    "",
    "These rows need secrets that the vault lacks:",
    ...secrets.flatMap(({ name, holds, command }) => [`  # ${name}: ${holds}`, `  ${command}`]),
  ];
}

const DIFF_MS = 2000;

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

/** Asks before applying held changes, if a person is there to answer. */
export async function confirmChanges(context: Context<{ dryRun?: boolean }>, count: number): Promise<void> {
  const { options, output, stdin } = context;
  if (count === 0 || options.dryRun || output.json || !stdin.isTTY) return;
  if (!(await confirm(context, `Apply ${counted(count, "change")}?`)))
    throw new GrammarError("cancelled", "Nothing was applied.", "The changes stay held.");
}
