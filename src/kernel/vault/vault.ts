import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import type { KeySource } from "../host/host.js";
import { parseStored } from "../json.js";
import { newSigningKey, Signer } from "../ledger/signer.js";
import { prepared, readSetting, setOnce } from "../store/queries.js";
import type { Schema } from "../store/schema.js";
import type { Database, Store, Transaction } from "../store/store.js";
import { Cipher } from "./cipher.js";
import { hostFlag } from "./hosts.js";
import type { Secret } from "./secrets.js";

/** The key that signs checkpoints is sealed like a secret. Opening it also shows that a vault key is the right one. */
const SIGNING_KEY = "signing_key";

const readVersion = prepared((db) =>
  db.selectFrom("vault").select(({ fn }) => [fn.countAll().as("count"), fn.max("updated_at").as("latest")]),
);

export const sealedSigningKey = async (db: Database): Promise<string> =>
  (await readSetting(db, SIGNING_KEY)) ?? "";

export const isSealedUnder = (signingKey: string, key: string): boolean =>
  new Cipher(key).open(signingKey, SIGNING_KEY) !== undefined;

/** The one of these keys that the database is sealed under. It writes nothing. */
export async function findVaultKey(db: Database, keys: string[]): Promise<string | undefined> {
  const sealed = await sealedSigningKey(db);
  return keys.find((key) => isSealedUnder(sealed, key));
}

export class Vault {
  /** Every key that this process has seen, so that a read which overlaps a rotation still opens. */
  private readonly ciphers = new Map<string, Cipher>();

  private known?: { version: string; secrets: Secret[] };

  private constructor(
    private readonly db: Database,
    private readonly keys: KeySource,
  ) {}

  /** Refuses a key that the database was not sealed under, and finishes a rotation that was left half done. */
  static async unlock(
    store: Pick<Store, "db" | "transaction">,
    keys: KeySource,
  ): Promise<{ vault: Vault; signer: Signer }> {
    const vault = new Vault(store.db, keys);
    const signingKey = await store.transaction(async (transaction) => {
      const [current, previous] = keys.read();
      await setOnce(transaction.db, SIGNING_KEY, vault.cipherOf(current).seal(newSigningKey(), SIGNING_KEY));
      const { cipher, signingKey } = await vault.readSeal(transaction.db);
      if (previous && cipher !== vault.cipherOf(current)) await vault.reseal(transaction);
      else if (previous) transaction.afterCommit(() => keys.finishRotation(current));
      return signingKey;
    });
    return { vault, signer: new Signer(signingKey) };
  }

  async put(db: Database, { name, value, hosts }: Secret): Promise<void> {
    const { cipher } = await this.lock(db);
    const hostsText = JSON.stringify(hosts);
    const fields = { hosts: hostsText, sealed: cipher.seal(value, name + hostsText), updated_at: now() };
    await db
      .insertInto("vault")
      .values({ name, ...fields })
      .onConflict((conflict) => conflict.column("name").doUpdateSet(fields))
      .execute();
  }

  /** Those of the names that have a value. */
  async find(names: string[], db = this.db): Promise<Secret[]> {
    return this.opened(await db.selectFrom("vault").selectAll().where("name", "in", names).execute());
  }

  private opened(records: Schema["vault"][]): Secret[] {
    return records.flatMap(({ name, hosts, sealed }) => {
      const value = this.unseal(sealed, name + hosts)?.value;
      return value === undefined ? [] : { name, value, hosts: parseStored<string[]>(hosts) };
    });
  }

  /** Every secret, opened again only when the vault has changed, on whichever node. */
  async all(): Promise<Secret[]> {
    const version = JSON.stringify(await readVersion(this.db));
    if (this.known?.version !== version) {
      const records = await this.db.selectFrom("vault").selectAll().execute();
      this.known = { version, secrets: this.opened(records) };
    }
    return this.known.secrets;
  }

  /** `host` is where the values are bound for, to say how to set a missing one. */
  async read(names: string[], host: string | undefined): Promise<Secret[]> {
    const secrets = await this.find(names);
    const missing = names.filter((name) => !secrets.some((secret) => secret.name === name));
    if (missing.length === 0) return secrets;
    const commands = missing.map((name) => `grammar vault set ${name}${host ? ` ${hostFlag(host)}` : ""}`);
    throw new GrammarError(
      "unavailable",
      `The vault has no value for ${missing.join(" or ")}.`,
      `Ask the owner to run: ${commands.join(" && ")}`,
      {
        vault_names: missing,
      },
    );
  }

  /** Seals a text that is kept outside the vault for a short while. */
  seal(text: string, context: string): string {
    return this.cipherOf(this.keys.read()[0]).seal(text, context);
  }

  open(sealed: string, context: string): string | undefined {
    return this.unseal(sealed, context)?.value;
  }

  /** What this transaction reads of the vault afterwards stays true until it ends. */
  async excludeWriters(db: Database): Promise<void> {
    await this.lock(db);
  }

  beginRotation(): void {
    this.keys.beginRotation();
  }

  /** Seals everything under the key in force, and says how many secrets that was. */
  async reseal({ db, afterCommit }: Transaction): Promise<number> {
    const { signingKey, cipher: earlier } = await this.lock(db);
    const [current] = this.keys.read();
    const cipher = this.cipherOf(current);
    await db
      .updateTable("settings")
      .set({ value: cipher.seal(signingKey, SIGNING_KEY) })
      .where("name", "=", SIGNING_KEY)
      .execute();
    const records = await db.selectFrom("vault").selectAll().execute();
    for (const { name, hosts, sealed } of records) {
      const value = earlier.open(sealed, name + hosts);
      if (value !== undefined)
        await db
          .updateTable("vault")
          .set({ sealed: cipher.seal(value, name + hosts) })
          .where("name", "=", name)
          .execute();
    }
    afterCommit(() => this.keys.finishRotation(current));
    return records.length;
  }

  /** Makes other writers of the vault wait, and gives the cipher that it is sealed under now. */
  private async lock(db: Database): Promise<{ cipher: Cipher; signingKey: string }> {
    await db.updateTable("settings").set({ name: SIGNING_KEY }).where("name", "=", SIGNING_KEY).execute();
    return this.readSeal(db);
  }

  private async readSeal(db: Database): Promise<{ cipher: Cipher; signingKey: string }> {
    const opened = this.unseal(await sealedSigningKey(db), SIGNING_KEY);
    if (opened) return { cipher: opened.cipher, signingKey: opened.value };
    throw new GrammarError(
      "unavailable",
      "The vault key is not the one that this database's secrets are sealed under.",
      "Set GRAMMAR_VAULT_KEY to that key, or put its vault.key file back in the data folder. After a rotation, it is in a vault.key.until-… file there: give it once as GRAMMAR_OLD_VAULT_KEY.",
    );
  }

  private unseal(sealed: string, context: string): { cipher: Cipher; value: string } | undefined {
    const tryAll = (ciphers: Cipher[]): { cipher: Cipher; value: string } | undefined => {
      for (const cipher of ciphers) {
        const value = cipher.open(sealed, context);
        if (value !== undefined) return { cipher, value };
      }
      return undefined;
    };
    // Another process may have rotated the key since this one last read it.
    return tryAll([...this.ciphers.values()]) ?? tryAll(this.keys.read().map((key) => this.cipherOf(key)));
  }

  private cipherOf(key: string): Cipher {
    const cipher = this.ciphers.get(key) ?? new Cipher(key);
    this.ciphers.set(key, cipher);
    return cipher;
  }
}
