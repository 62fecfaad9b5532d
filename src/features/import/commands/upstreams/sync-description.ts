import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Context } from "../../../../doors/cli/command.js";
import { GrammarError } from "../../../../kernel/errors.js";
import { acceptedIn, type MergeOptions } from "../../merge.js";
import { mergeDescriptions } from "../../openapi/merge.js";
import type { OriginView } from "../../rows/origins.js";
import { destinationOf } from "../destination.js";
import { importOpenApi } from "../import-openapi.js";
import { describeChanges, describeSecrets, describeWarnings, withCommands } from "../report.js";

/** Why a description is passed over, if it is. */
export function obstacleTo({ locations, taken_over }: OriginView): string | undefined {
  if (taken_over) return "Another description has taken over some of its rows.";
  if (locations.length === 0) return "It was pasted, or fetched with a credential, and neither is kept.";
  const files = locations.filter((url) => url.startsWith("file:")).map((url) => fileURLToPath(url));
  const gone = files.find((file) => !existsSync(file));
  return gone && `${gone} is not on this machine.`;
}

/** Repeats a description's import. It stays the same source, even if its title has changed. */
export async function syncDescription(context: Context<MergeOptions>, origin: OriginView) {
  const { source, locations, provider, base_url: baseUrl, auth, tier, ontology } = origin;
  const maxBytes = context.settings.limits.description_bytes;
  const conversions = await importOpenApi(locations, { provider, baseUrl, auth, tier, ontology, maxBytes });
  const { dryRun = false, effects } = context.options;
  const { report, missing, warnings } = await mergeDescriptions(
    destinationOf(context),
    { dryRun, effects },
    conversions.map((conversion) => ({ ...conversion, source })),
  );
  const [skipped] = report.skipped;
  if (skipped && acceptedIn(report) === 0) {
    const message = `No operation could be imported. ${skipped.key}: ${skipped.reason}`;
    throw new GrammarError("invalid_row", message, "Correct that, and sync again.");
  }
  const secrets = withCommands(context, missing);
  return {
    report: { ...report, missing_secrets: secrets, warnings },
    lines: [...describeChanges(report, dryRun), ...describeWarnings(warnings), ...describeSecrets(secrets)],
  };
}
