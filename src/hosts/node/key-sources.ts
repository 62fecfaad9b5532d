import { existsSync, renameSync, rmSync } from "node:fs";
import type { KeySource } from "../../kernel/host/host.js";
import { now } from "../../util/time.js";
import { fixedKey } from "../shared/fixed-key.js";
import type { DataFolder } from "./data-folder.js";
import type { Settings } from "./settings.js";

export function keySources(
  settings: Settings,
  folder: DataFolder,
): { ownerKey: KeySource; vaultKey: KeySource } {
  const { ownerKey, vaultKey, oldVaultKey } = settings;
  const previous = oldVaultKey ? [oldVaultKey] : [];
  return {
    ownerKey: ownerKey
      ? fixedKey("TERMINAL_KEY", [ownerKey], "Stop every node, then start them with a new TERMINAL_KEY.")
      : keyFile(folder, "owner", []),
    vaultKey: vaultKey
      ? fixedKey(
          "GRAMMAR_VAULT_KEY",
          [vaultKey, ...previous],
          "Stop every node, then start them with the new key in GRAMMAR_VAULT_KEY and this one in GRAMMAR_OLD_VAULT_KEY.",
        )
      : keyFile(folder, "vault", previous),
  };
}

/** Each step leaves the key that the data needs on disk, so a crash during a rotation loses nothing. */
function keyFile(folder: DataFolder, name: "owner" | "vault", previous: string[]): KeySource {
  const [file, oldFile] = [folder.keyFile(name), `${folder.keyFile(name)}.old`];
  return {
    file,
    read: () => [folder.key(name), ...(existsSync(oldFile) ? [folder.readKey(oldFile)] : []), ...previous],
    beginRotation() {
      const current = folder.key(name);
      // An old key that differs belongs to an unfinished rotation, which this one then completes.
      if (existsSync(oldFile) && folder.readKey(oldFile) !== current) return;
      folder.writeKeyOnce(oldFile, current);
      folder.writeKeyOnce(`${file}.new`, folder.newKey(name));
      renameSync(`${file}.new`, file);
      folder.sync();
    },
    finishRotation(current) {
      if (folder.key(name) !== current) return;
      if (name === "owner") rmSync(oldFile, { force: true });
      else retire(oldFile, `${file}.until-${now().replaceAll(":", "-")}`);
    },
  };
}

/** Earlier backups, and any other database that used the folder, are still sealed under a former vault key. */
function retire(file: string, keptAs: string): void {
  try {
    renameSync(file, keptAs);
  } catch (error) {
    // There was no rotation, or another process has finished it.
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
}
