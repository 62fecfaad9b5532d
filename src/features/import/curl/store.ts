import { GrammarError } from "../../../kernel/errors.js";
import type { RowDraft } from "../../../kernel/row.js";
import { hostMatches } from "../../../kernel/vault/hosts.js";
import type { Destination } from "../destination.js";
import type { MergeOptions } from "../merge.js";
import type { CurlConversion } from "./convert.js";

export type PlannedSecret = {
  name: string;
  hosts: string[];
  state: "stored" | "replaced" | "kept" | "missing";
};

/** Writes a command's row, and moves its credentials to the vault. */
export async function storeCurl(
  destination: Destination,
  options: MergeOptions,
  conversion: CurlConversion,
): Promise<{ replaced: boolean; secrets: PlannedSecret[] }> {
  const { row } = conversion;
  const { key } = row;
  const current = await destination.row(key);
  const secrets = await planSecrets(destination, conversion);
  const taken = [
    ...(current ? [`the row ${key}`] : []),
    ...secrets.filter(({ state }) => state === "replaced").map(({ name }) => `the vault's ${name}`),
  ];
  if (taken.length > 0 && !options.overwrite) {
    throw new GrammarError(
      "exists",
      `This would replace ${taken.join(" and ")}. Nothing was written.`,
      "Choose another --key, or add --overwrite. To keep a vault value, write its $NAME in the command.",
    );
  }
  // The row goes first, so that one which is refused leaves the vault as it was.
  if (options.dryRun) await checkRow(destination, row);
  else {
    await destination.putRow({ ...row, expected_hash: current?.hash });
    for (const [index, { name, value }] of conversion.secrets.entries())
      if (value !== undefined) await destination.setSecret(name, value, secrets[index]?.hosts ?? []);
  }
  return { replaced: current !== undefined, secrets };
}

async function planSecrets(
  destination: Destination,
  { secrets, host, row }: CurlConversion,
): Promise<PlannedSecret[]> {
  if (secrets.length === 0) return [];
  const held = await destination.secrets();
  const address = new URL(`${/https?:/.exec(row.target)?.[0]}//${host}`);
  return secrets.map(({ name, value }) => {
    const allowed = held.find((entry) => entry.name === name)?.hosts;
    // A new value is for this host alone, wherever the old one could go.
    if (value !== undefined) return { name, hosts: [host], state: allowed ? "replaced" : "stored" };
    if (allowed?.some((pattern) => hostMatches(pattern, address)))
      return { name, hosts: allowed, state: "kept" };
    return { name, hosts: [...(allowed ?? []), host], state: "missing" };
  });
}

async function checkRow(destination: Destination, row: RowDraft): Promise<void> {
  const merge = { source: `curl:${row.key}`, rows: [row], overwrite: true, dry_run: true };
  const [skipped] = (await destination.merge(merge)).skipped;
  if (skipped) throw new GrammarError("invalid_row", skipped.reason, "Correct the command or its options.");
}
