import { readFileSync } from "node:fs";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { Settings } from "../../hosts/node/settings.js";

const WITHHELD =
  /^(?:TERMINAL_KEY|GRAMMAR_(?:DATA|(?:OLD_)?VAULT_KEY|(?:QUERY_)?DATABASE_URL|(?:LEASE_)?TOKEN))$/i;
const TOKEN = /gt_[\w-]{43}/g;
/** A shorter secret turns up in other text by chance. */
const DISTINCTIVE_CHARS = 8;

/** The runner's keys and tokens, which are kept out of the command's environment and the run's records. */
export class Secrets {
  private readonly values: string[];

  constructor({ data, ownerKey, vaultKey, oldVaultKey, databaseUrl, queryDatabaseUrl }: Settings) {
    const folder = new DataFolder(data);
    const inFiles = [folder.keyFile("owner"), folder.keyFile("vault")].map(readIfAllowed);
    this.values = [ownerKey, vaultKey, oldVaultKey, databaseUrl, queryDatabaseUrl, process.env.GRAMMAR_TOKEN]
      .concat(inFiles, databaseUrl && process.env.PGPASSWORD)
      .flatMap((value) => value?.trim() || []);
  }

  /** The user's environment, without any variable that is or holds a secret. */
  inheritable(): Record<string, string> {
    const holdsSecret = (text: string): boolean =>
      this.values.some((value) =>
        value.length < DISTINCTIVE_CHARS ? text.trim() === value : text.includes(value),
      );
    return Object.fromEntries(
      Object.entries(process.env).flatMap(([name, text = ""]) =>
        WITHHELD.test(name) || holdsSecret(text) ? [] : [[name, text]],
      ),
    );
  }

  redact(text: string): string {
    return this.values
      .filter((value) => value.length >= DISTINCTIVE_CHARS)
      .reduce((rest, value) => rest.replaceAll(value, "[secret]"), text.replace(TOKEN, "[token]"));
  }
}

function readIfAllowed(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return undefined;
  }
}
