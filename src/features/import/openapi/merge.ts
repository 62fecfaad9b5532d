import { GrammarError } from "../../../kernel/errors.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import { hostMatches } from "../../../kernel/vault/hosts.js";
import { isMarked, SecretExtractor } from "../mcp/secret-extractor.js";
import type { Destination } from "../merge.js";
import { acceptedIn, emptyReport, type MergeOptions, mergeSource, type Report } from "../merge.js";
import type { Conversion, Secret } from "./convert.js";
import type { Warning } from "./description.js";

/** Merges converted descriptions into the directory, and records where they came from. */
export async function mergeDescriptions(
  destination: Destination,
  options: MergeOptions,
  conversions: Conversion[],
): Promise<{ report: Report; missing: Secret[]; warnings: string[] }> {
  const report = emptyReport();
  // Descriptions with one title are one source. Merged apart, each would remove the other's rows.
  for (const [name, settings] of new Map(conversions.map(({ source, settings }) => [source, settings]))) {
    const parts = conversions.filter(({ source }) => source === name);
    const skipped = parts.flatMap((part) => part.skipped);
    for (const { item, reason, key } of skipped) {
      const consequence = key === undefined ? " No row is removed until it can be read." : "";
      report.skipped.push({ key: item, reason: reason + consequence });
    }
    const rows = parts.flatMap((part) => part.rows.map((row) => ({ row })));
    const acceptedBefore = acceptedIn(report);
    await mergeSource(
      destination,
      options,
      name,
      rows,
      report,
      skipped.map(({ key }) => key ?? ""),
    );
    if (!options.dryRun && acceptedIn(report) > acceptedBefore)
      await destination
        .putOrigin({ source: name, ...settings, locations: locationsOf(parts) })
        .catch(ignoreScopeError);
  }
  const needed = conversions.flatMap(({ secrets }) => secrets);
  const warnings = byReason(conversions.flatMap((conversion) => conversion.warnings));
  return { report, missing: await missingSecrets(destination, needed), warnings };
}

/** A sync in which every operation was skipped has failed. */
export function requireAnyRow(report: Report): void {
  const [skipped] = report.skipped;
  if (!skipped || acceptedIn(report) > 0) return;
  const message = `No operation could be imported. ${skipped.key}: ${skipped.reason}`;
  throw new GrammarError("invalid_row", message, "Correct that, and sync again.");
}

const MOST_ITEMS_NAMED = 5;

/** Groups warnings by reason, since the same one may apply to every operation. */
function byReason(warnings: Warning[]): string[] {
  const itemsByReason = new Map<string, string[]>();
  for (const { item, reason } of warnings) {
    const items = itemsByReason.get(reason) ?? [];
    items.push(item);
    itemsByReason.set(reason, items);
  }
  return [...itemsByReason].map(([reason, items]) => {
    const more = items.length > MOST_ITEMS_NAMED ? ` and ${items.length - MOST_ITEMS_NAMED} more` : "";
    return `${items.slice(0, MOST_ITEMS_NAMED).join(", ")}${more}: ${reason}`;
  });
}

/** A token may import rows, but it cannot record origins or list the vault, so those steps are skipped. */
function ignoreScopeError(error: unknown): undefined {
  if (!(error instanceof GrammarError) || error.code !== "scope_mismatch") throw error;
}

/** The locations to sync from. Either all are kept or none, since syncing only some would remove the others' rows. */
function locationsOf(parts: Conversion[]): string[] {
  const kept = parts.flatMap(({ location }) => (location && !holdsSecret(location) ? location.href : []));
  return kept.length === parts.length ? kept : [];
}

const holdsSecret = ({ protocol, username, password, pathname, search }: URL): boolean =>
  protocol !== "file:" &&
  (username + password !== "" || isMarked(new SecretExtractor().inPathAndQuery(pathname, search)));

/** The secrets that the vault lacks, or holds only for other hosts. */
async function missingSecrets(destination: Destination, needed: Secret[]): Promise<Secret[]> {
  const stored = (await destination.secrets().catch(ignoreScopeError)) ?? [];
  return [...new Map(needed.map(({ name, holds }) => [name, holds]))].flatMap(([name, holds]) => {
    const login = loginNamed(name);
    const allowed = stored.find((entry) => entry.name === (login ?? name))?.hosts;
    const wanted = needed.filter((secret) => secret.name === name).flatMap(({ hosts }) => hosts);
    const lacking = wanted.filter(
      (host) => !allowed?.some((pattern) => hostMatches(pattern, new URL(`https://${host}`))),
    );
    if (allowed && lacking.length === 0) return [];
    const hosts = [...new Set([...(allowed ?? []), ...lacking])];
    return { name, hosts, holds };
  });
}
