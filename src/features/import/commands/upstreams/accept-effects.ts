import type { Context } from "../../../../doors/cli/command.js";
import { counted } from "../../../../doors/cli/text.js";
import { GrammarError, quoted } from "../../../../kernel/errors.js";
import type { Effect } from "../../../../kernel/row.js";
import { ask } from "../../../../programs/setup/words.js";
import type { OriginView } from "../../rows/origins.js";
import { ORIGINS } from "./sync-all.js";
import { obstacleTo, syncDescription } from "./sync-description.js";

/** Shows the weaker effects that a provider's descriptions offer, and syncs them with exactly those accepted. */
export async function acceptEffects(
  context: Context<{ dryRun?: boolean }>,
  provider: string,
  keys?: string[],
): Promise<void> {
  const { client, output, options } = context;
  const { origins } = await client.get<{ origins: OriginView[] }>(ORIGINS);
  const holding = new Set<OriginView>();
  const effects: Record<string, Effect> = {};
  for (const origin of origins.filter((other) => other.provider === provider && !obstacleTo(other))) {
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
  const asks = !dryRun && !output.json && process.stdin.isTTY;
  if (asks && !(await ask(`Apply ${counted(lines.length, "change")}?`)))
    throw new GrammarError("cancelled", "Nothing was applied.", "The changes stay held.");
  const told: string[] = [];
  for (const origin of holding)
    told.push(...(await syncDescription({ ...context, options: { dryRun, effects } }, origin)).lines);
  output.result({ name: provider, accepted: effects, dry_run: dryRun }, () => told.join("\n"));
}
