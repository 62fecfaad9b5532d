import { existsSync } from "node:fs";
import { GrammarError } from "../../../kernel/errors.js";
import type { Database } from "../../../kernel/store/store.js";
import { findVaultKey } from "../../../kernel/vault/vault.js";
import { DataFolder } from "../data-folder.js";
import { Deployment } from "../deployments.js";
import type { Settings } from "../settings.js";

export interface PlacedKey {
  key: string;
  /** A variable's name or a file's path. */
  place: string;
}

/** The keys that a server with these settings would try. Unlike the server, this makes none. */
function keysAtHand({ data, vaultKey, oldVaultKey }: Settings): PlacedKey[] {
  const folder = new DataFolder(data);
  const files = [folder.keyFile("vault"), `${folder.keyFile("vault")}.old`];
  const current = vaultKey
    ? [{ key: vaultKey, place: "GRAMMAR_VAULT_KEY" }]
    : files.filter((file) => existsSync(file)).map((place) => ({ key: folder.readKey(place), place }));
  return oldVaultKey ? [...current, { key: oldVaultKey, place: "GRAMMAR_OLD_VAULT_KEY" }] : current;
}

/** Looks among the keys of the Workers that were deployed from here too. */
export async function keyThatOpens(db: Database, settings: Settings): Promise<PlacedKey | undefined> {
  const deployed = Deployment.all(settings.data).flatMap((deployment) =>
    deployment.vaultKeyFiles().map((place) => ({ key: deployment.readKey(place), place })),
  );
  const keys = [...keysAtHand(settings), ...deployed];
  const found = await findVaultKey(
    db,
    keys.map(({ key }) => key),
  );
  return keys.find(({ key }) => key === found);
}

/** The key that the restored server will use. One that `isNew` comes from the backup or a Worker, and is yet to be written. */
export async function keyForRestore(
  db: Database,
  carried: string | undefined,
  settings: Settings,
): Promise<PlacedKey & { isNew: boolean }> {
  const found = await keyThatOpens(db, settings);
  const atHand = keysAtHand(settings);
  if (found && atHand.some(({ key }) => key === found.key)) return { ...found, isNew: false };
  const file = new DataFolder(settings.data).keyFile("vault");
  const [wrong] = atHand;
  const known = carried ?? found?.key;
  if (known && !wrong) return { key: known, place: file, isNew: true };
  const clear = settings.vaultKey ? "Unset it" : "Move it away";
  throw new GrammarError(
    "invalid",
    wrong
      ? `The vault key in ${wrong.place} is not the one that this backup is sealed under.`
      : "This backup does not hold its vault key, and there is none here.",
    known
      ? `${clear}, and ${carried ? "the key that the backup holds" : `the key in ${found?.place}`} will be written to ${file}. Nothing was restored.`
      : `Copy the vault.key that the server had at the time of the backup to ${file}, or set GRAMMAR_VAULT_KEY to it. A rotation keeps it in the server's data folder, as vault.key.until-…. Nothing was restored.`,
  );
}
