import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Context } from "../../../doors/cli/command.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import type { Effect } from "../../../kernel/row.js";
import type { MergeOptions } from "../merge.js";
import { mergeDescriptions, requireAnyRow } from "../openapi/merge.js";
import { whyNotRepeatable } from "../openapi/origin.js";
import type { OriginView } from "../rows/origins.js";
import { destinationOf } from "./import.js";
import { importOpenApi } from "./import-openapi.js";
import {
  confirmChanges,
  describeChanges,
  describeSecrets,
  describeWarnings,
  withCommands,
} from "./report.js";

/** Why a description cannot be synced, or undefined if it can. */
export function whyNotSyncable(origin: OriginView): string | undefined {
  const files = origin.locations.filter((url) => url.startsWith("file:")).map((url) => fileURLToPath(url));
  const gone = files.find((file) => !existsSync(file));
  return whyNotRepeatable(origin) ?? (gone && `${gone} is not on this machine.`);
}

/** Repeats a description's import. It stays the same source, even if its title has changed. */
export async function syncDescription(context: Context<MergeOptions>, origin: OriginView) {
  const { source, locations, provider, base_url: baseUrl, auth, tier, ontology } = origin;
  const maxBytes = context.settings.limits.description_bytes;
  const conversions = await importOpenApi(context, locations, {
    provider,
    baseUrl,
    auth,
    tier,
    ontology,
    maxBytes,
  });
  const { dryRun = false, effects } = context.options;
  const { report, missing, warnings } = await mergeDescriptions(
    destinationOf(context),
    { dryRun, effects },
    conversions.map((conversion) => ({ ...conversion, source })),
  );
  requireAnyRow(report);
  const secrets = withCommands(context, missing);
  return {
    report: { ...report, missing_secrets: secrets, warnings },
    lines: [...describeChanges(report, dryRun), ...describeWarnings(warnings), ...describeSecrets(secrets)],
  };
}

/** Shows the weaker effects that a provider's descriptions offer, and syncs them with exactly those accepted. */
export async function acceptEffects(
  context: Context<{ dryRun?: boolean }>,
  provider: string,
  keys?: string[],
): Promise<void> {
  const { client, output, options } = context;
  const { origins } = await client.call("DIR_ORIGINS");
  const holding = new Set<OriginView>();
  const effects: Record<string, Effect> = {};
  for (const origin of origins.filter((other) => other.provider === provider && !whyNotSyncable(other))) {
    const { report } = await syncDescription({ ...context, options: { dryRun: true } }, origin);
    for (const { key, held_effect } of report.kept) {
      if (!held_effect || keys?.includes(key) === false) continue;
      effects[key] = held_effect;
      holding.add(origin);
    }
  }
  const lines = Object.entries(effects).map(([key, effect]) => `${key} becomes ${effect}.`);
  if (lines.length === 0) {
    const fix = "See `grammar sync --dry-run`. For a description that is not synced, use `grammar edit KEY`.";
    throw new GrammarError("not_found", `No change is held for ${quoted(provider)}.`, fix);
  }
  if (!output.json) output.print(lines.join("\n"));
  const { dryRun = false } = options;
  await confirmChanges(context, lines.length);
  const reports: string[] = [];
  for (const origin of holding)
    reports.push(...(await syncDescription({ ...context, options: { dryRun, effects } }, origin)).lines);
  output.result({ name: provider, accepted: effects, dry_run: dryRun }, () => reports.join("\n"));
}
