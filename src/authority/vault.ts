import { GrammarError } from "../core/errors.js";
import { parseStored } from "../core/json.js";
import { readSetting, setOnce } from "../store/settings.js";
import type { Database, Store } from "../store/store.js";
import { Cipher } from "./cipher.js";
import { type Secret, Secrets } from "./secrets.js";

const KEY_CHECK = "vault_key_check";

export class Vault {
  private constructor(
    private readonly db: Database,
    private readonly cipher: Cipher,
  ) {}

  /** Refuses a key other than the one that the database's secrets were sealed under. */
  static async unlock(store: Store, vaultKey: string): Promise<Vault> {
    const cipher = new Cipher(vaultKey);
    const check = await store.transaction(async ({ db }) => {
      await setOnce(db, KEY_CHECK, cipher.seal("", KEY_CHECK));
      return readSetting(db, KEY_CHECK);
    });
    if (cipher.open(check ?? "", KEY_CHECK) === undefined) {
      throw new GrammarError(
        "unavailable",
        "The vault key is not the one that this database was set up with.",
        "Set GRAMMAR_VAULT_KEY to that key, or put its vault.key file back in the data folder.",
      );
    }
    return new Vault(store.db, cipher);
  }

  async put(db: Database, { name, value, hosts }: Secret): Promise<void> {
    const hostsText = JSON.stringify(hosts);
    const fields = {
      hosts: hostsText,
      sealed: this.cipher.seal(value, name + hostsText),
      updated_at: new Date().toISOString(),
    };
    await db
      .insertInto("vault")
      .values({ name, ...fields })
      .onConflict((conflict) => conflict.column("name").doUpdateSet(fields))
      .execute();
  }

  /** The values for one call. `host` is where they are bound for, to say how to set a missing one. */
  async open(names: string[], host: string | undefined): Promise<Secrets> {
    const records = await this.db.selectFrom("vault").selectAll().where("name", "in", names).execute();
    const secrets = records.flatMap(({ name, hosts, sealed }) => {
      const value = this.cipher.open(sealed, name + hosts);
      return value === undefined ? [] : { name, value, hosts: parseStored<string[]>(hosts) };
    });
    const missing = names.filter((name) => !secrets.some((secret) => secret.name === name));
    if (missing.length === 0) return new Secrets(secrets);
    const commands = missing.map((name) => `grammar vault set ${name}${host ? ` --host ${host}` : ""}`);
    throw new GrammarError(
      "unavailable",
      `The vault has no value for ${missing.join(" or ")}.`,
      `Ask the owner to run: ${commands.join(" && ")}`,
      { vault_names: missing },
    );
  }
}
