import type { Context } from "../../../doors/cli/command.js";
import { GrammarError } from "../../../kernel/errors.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import { acceptedIn, type MergeOptions, type Report, type RowNote } from "../merge.js";
import type { Secret } from "../openapi/convert.js";

type MissingSecret = Secret & { command: string };

const MOST_KEYS_SHOWN = 10;

/** Tells what an import did, and fails the command when nothing could be imported. */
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
    ...folded(report.kept).map((item) => noted("kept", item)),
    ...report.skipped.map((item) => noted("skipped", item)),
  ];
}

export const describeWarnings = (warnings: string[]): string[] =>
  warnings.map((warning) => `  warning: ${warning}`);

/** One line for a reason that very many rows share. */
function folded(items: RowNote[]): RowNote[] {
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
