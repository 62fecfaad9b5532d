// A restore takes many transactions. From its first to its last the table `_restore` exists, and says how far it has
// got. The server does not start while it does, so no caller sees a part of the data.
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { FORMAT, migrateTo } from "../../../kernel/store/migrate.js";
import type { Database } from "../../../kernel/store/store.js";
import { findVaultKey, isSealedUnder, Vault } from "../../../kernel/vault/vault.js";
import { fixedKey } from "../../shared/fixed-key.js";
import { insertInto, type StepAnswer, type StepRequest, type Table } from "../../shared/move.js";
import type { Storage } from "../platform.js";
import type { Settings } from "../settings.js";
import { addPart, DELETE_TEXTS } from "../store/long-texts.js";
import type { ObjectStore } from "../store/store.js";
import { columnsOf, hasTable, type Sql, serverTables } from "../store/tables.js";

/** The restore that last finished, whose answer may have been lost. */
const RESTORED = "restored";

/** Is no failure of the server's, and so is not logged as one. */
export class ClosedForMove extends GrammarError {
  constructor(message: string, fix: string) {
    super("unavailable", message, fix);
  }
}

export const beingRestored = (): ClosedForMove =>
  new ClosedForMove(
    "A backup is being restored into this server.",
    "Wait for it. If it was cut off, the owner runs the same `grammar restore` again, or `grammar restore --cancel`.",
  );

export class Restore {
  private readonly sql: Sql;

  constructor(
    private readonly storage: Storage,
    private readonly store: ObjectStore,
    private readonly settings: Settings,
  ) {
    this.sql = storage.sql;
  }

  isUnderWay(): Promise<boolean> {
    return this.store.whenFree(() => hasTable(this.sql, "_restore"));
  }

  /** Throws if the backup could not be used here. */
  checkBackup({ format, signing_key, vault_key }: StepRequest<"restore">): void {
    if (format !== FORMAT) {
      throw new GrammarError(
        "unavailable",
        `The Worker is at format ${FORMAT}, and this command at ${format}.`,
        `${format < FORMAT ? "Upgrade grammar here" : "Run `npm run deploy` from this version"}. Nothing was restored.`,
      );
    }
    if (this.vaultKeys(vault_key).some((key) => isSealedUnder(signing_key, key))) return;
    throw new GrammarError(
      "invalid",
      "This backup is sealed under a vault key that is neither the Worker's nor on this computer.",
      "Run this again with GRAMMAR_VAULT_KEY set to the vault.key that the server had at the time of the backup. Its secrets are then sealed under the Worker's own key. Nothing was restored.",
    );
  }

  /** Signing in and the server's own reading rows leave nothing that would be missed. */
  async refuseIfUsed(restore: string): Promise<void> {
    if (await this.isUnderWay()) return;
    if (this.storage.kv.get(RESTORED) === restore)
      throw new GrammarError(
        "exists",
        "This backup has been restored here already.",
        "See `grammar status`.",
      );
    const { db } = this.store;
    const reads = db
      .selectFrom("directory")
      .select("key")
      .where("type", "=", "fn")
      .where("effect", "=", "read")
      // Its receipt is the only record of a request that left the server.
      .where("key", "!=", "HTTP_FETCH");
    const use = await db
      .selectFrom("receipts")
      .select(["key", "at"])
      .where("actor", "!=", "server")
      .where("state", "in", ["ok", "running", "pending", "interrupted"])
      .where("key", "not in", reads)
      .where("key", "not in", ["SESSION_LINK", "SESSION_START", "SESSION_END", "SESSION_REVOKE"])
      .limit(1)
      .executeTakeFirst();
    if (!use) return;
    throw new GrammarError(
      "exists",
      `This server has been used: ${use.key} was called at ${use.at}.`,
      "Deploy another with `npm run deploy -- --name NAME`, and restore into that. Nothing was restored.",
    );
  }

  /** The server must be closed. What another backup's restore left is replaced. */
  begin(restore: string): Promise<StepAnswer<"restore">> {
    return this.store.transaction(async ({ db }) => {
      if (!this.progressOf(restore)) await this.startAfresh(db, restore);
      return { done: this.progressOf(restore) ?? {} };
    });
  }

  addPart({ restore, hash, ...part }: StepRequest<"add-part">): Promise<void> {
    return this.store.whenFree(() => {
      this.require(restore);
      this.storage.transactionSync(() => addPart(this.sql, Buffer.from(hash, "hex"), part));
    });
  }

  addRows({ restore, table, at, rows }: StepRequest<"add-rows">): Promise<void> {
    const insert = `${insertInto(table)} (${table.columns.map(() => "?")})`;
    return this.store.whenFree((connection) =>
      this.storage.transactionSync(() => {
        if (this.require(restore)[table.name] !== at) throw overtaken();
        this.requireColumns(table);
        for (const row of rows)
          connection.run(
            insert,
            row.map((cell) => (cell && typeof cell === "object" ? Buffer.from(cell.hash, "hex") : cell)),
          );
        this.sql.exec("update _restore set done = done + ? where name = ?", rows.length, table.name);
      }),
    );
  }

  /** The secrets come under the Worker's own key in the commit that lets the server start. */
  finish({ restore, vault_key }: StepRequest<"finish">): Promise<StepAnswer<"finish">> {
    return this.store.transaction(async (transaction) => {
      this.require(restore);
      const keys = this.vaultKeys(vault_key);
      const [own, found] = [this.settings.vaultKey, await findVaultKey(transaction.db, keys)];
      await Vault.unlock(
        { db: transaction.db, transaction: (work) => work(transaction) },
        fixedKey("GRAMMAR_VAULT_KEY", found && found !== own ? [own, found] : [own], ""),
      );
      this.sql.exec("drop table _restore");
      this.storage.kv.put(RESTORED, restore);
      return { resealed: found !== own };
    });
  }

  /** Leaves a server that has never started. */
  cancel(): Promise<StepAnswer<"cancel">> {
    return this.store.transaction(async () => {
      const cancelled = hasTable(this.sql, "_restore");
      if (cancelled) this.dropEverything();
      return { cancelled };
    });
  }

  /** How many rows each table has had, if this restore is the one under way. */
  require(restore: string): Record<string, number> {
    const progress = this.progressOf(restore);
    if (progress) return progress;
    throw overtaken();
  }

  private requireColumns({ name, columns }: Table): void {
    const known = columnsOf(this.sql, name);
    const unknown = columns.find((column) => !known.includes(column));
    if (unknown === undefined) return;
    throw new GrammarError(
      "not_found",
      `The Worker's table ${name} has no column ${quoted(unknown)}.`,
      "Run the version of grammar that is deployed, or deploy this one.",
    );
  }

  private progressOf(restore: string): Record<string, number> | undefined {
    if (!hasTable(this.sql, "_restore")) return undefined;
    const tables = [...this.sql.exec("select name, done from _restore where restore = ?", restore).raw()];
    return tables.length > 0 ? Object.fromEntries(tables) : undefined;
  }

  private async startAfresh(db: Database, restore: string): Promise<void> {
    this.dropEverything();
    await migrateTo(FORMAT, { db, kind: "sqlite" });
    this.sql.exec("create table _restore (restore text, name text, done integer)");
    for (const { name } of serverTables(this.sql)) {
      // Some migrations put rows in.
      this.sql.exec(`delete from ${name}`);
      this.sql.exec("insert into _restore values (?, ?, 0)", restore, name);
    }
  }

  private dropEverything(): void {
    for (const { name } of serverTables(this.sql)) this.sql.exec(`drop table ${name}`);
    this.sql.exec(`${DELETE_TEXTS}; drop table if exists _restore`);
    this.storage.kv.put(RESTORED, "");
  }

  private vaultKeys(given: string | undefined): string[] {
    return [this.settings.vaultKey, this.settings.oldVaultKey, given].flatMap((key) => key ?? []);
  }
}

const overtaken = (): GrammarError =>
  new GrammarError(
    "unavailable",
    "Another command has taken over this restore, or ended it.",
    "Run one `grammar restore` at a time.",
  );
