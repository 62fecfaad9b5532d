import { createHmac } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Context } from "../../doors/cli/command.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError } from "../../kernel/errors.js";
import { canonicalJson, sha256 } from "../../kernel/hash.js";
import type { Json } from "../../kernel/json.js";
import { Cipher } from "../../kernel/vault/cipher.js";
import { withLock } from "../lock.js";
import type { Place } from "./clients/clients.js";
import type { Changed } from "./clients/settings-change.js";
import type { ToolFilter } from "./sameness.js";

type Named = { name: string; place: Place };

/** One edit of a client's file. */
export interface Edit {
  path: string;
  /** The file as it was, in Base64, or null if there was none. */
  before: string | null;
  afterHash: string;
  moved: Named[];
  written: (Named & { token?: string })[];
  changed?: Changed[];
}

export interface Imported {
  identity: string;
  vaultNames: string[];
  /** These are missing from older journals. */
  likeness?: string;
  tools?: ToolFilter;
  hasImpliedFolder?: boolean;
}

interface Records {
  /** By provider. The vault gives no value back, so this is how a server is known again. */
  imported: Record<string, Imported | undefined>;
  /** By vault name, what tells that a value is there already. */
  stored: Record<string, { identity: string; updated_at: string } | undefined>;
  /** The rules that `connect` added to clients' files before any setup. */
  connected: Edit[];
  /** What `setup` has done, oldest first. Each part is written down before it is done. */
  setup: {
    server?: string;
    /** The machine whose service it installed. */
    machine?: { name: string; wasAdded: boolean };
    edits: Edit[];
    tokens: string[];
    upstreams: { name: string; identity: string }[];
    /** With the time at which setup stored each. */
    secrets: Record<string, string | null>;
  };
}

export const noSetup = (): Records["setup"] => ({ edits: [], tokens: [], upstreams: [], secrets: {} });

const CONTEXT = "setup journal";
const LOCK_WAIT_MS = 2000;

/** Starts a journal whose key only the server gives. */
const LOCKED = "locked:";

/**
 * Kept in the data folder. It is encrypted as the vault is, because the files that it can restore hold secrets.
 * Where the vault is out of this account's reach, so is the journal's key.
 */
export class Journal {
  readonly records: Records = { imported: {}, stored: {}, connected: [], setup: noSetup() };
  private readonly folder: DataFolder;
  private readonly file: string;
  private readonly keyFile: string;
  private readonly key: string;

  private constructor(
    data: string,
    private serversKey?: string,
  ) {
    this.folder = new DataFolder(data);
    this.file = join(data, "setup.journal");
    this.keyFile = join(data, "setup.key");
    this.key = existsSync(this.keyFile) ? this.folder.readKey(this.keyFile) : this.folder.newKey("vault");
    if (!existsSync(this.file)) return;
    const sealed = readFileSync(this.file, "utf8");
    const isLocked = sealed.startsWith(LOCKED);
    const text = isLocked
      ? new Cipher(serversKey ?? "").open(sealed.slice(LOCKED.length), CONTEXT)
      : new Cipher(this.key).open(sealed, CONTEXT);
    if (text === undefined && isLocked) {
      throw new GrammarError(
        "bad_request",
        `The earlier setup was made on another server, which has the key to ${this.file}.`,
        "Set GRAMMAR_URL to that server's address. If it is gone for good, delete the journal.",
      );
    }
    if (text === undefined) {
      throw new GrammarError(
        "unavailable",
        `${this.file} is damaged, or ${this.keyFile} is not its key.`,
        "Restore both from a backup. Or delete the journal, after which earlier setups cannot be undone.",
      );
    }
    this.records = { ...this.records, ...JSON.parse(text) };
  }

  static async open({ settings: { data }, client }: Context): Promise<Journal> {
    const file = join(data, "setup.journal");
    const label = existsSync(file) && readFileSync(file, "utf8").startsWith(LOCKED) && Journal.labelIn(data);
    return new Journal(data, label ? (await client.call("VAULT_DERIVE_KEY", { label })).key : undefined);
  }

  /** What a server is asked for the key of this folder's journal, if there is one. */
  static labelIn(data: string): string | undefined {
    const file = join(data, "setup.key");
    return existsSync(file) ? `${CONTEXT} ${sha256(new DataFolder(data).readKey(file))}` : undefined;
  }

  static lock(data: string, serversKey: string): void {
    new Journal(data, serversKey).save();
  }

  async lock({ client }: Context): Promise<void> {
    this.save();
    this.serversKey ??= (
      await client.call("VAULT_DERIVE_KEY", { label: Journal.labelIn(this.folder.path) ?? "" })
    ).key;
  }

  /** Tells values apart without keeping them. */
  identify(value: Json): string {
    return createHmac("sha256", this.key).update(canonicalJson(value)).digest("hex");
  }

  save(): void {
    if (!existsSync(this.keyFile)) this.folder.writeKeyOnce(this.keyFile, this.key);
    const draft = `${this.file}.new`;
    const serversKey = this.records.setup.edits.length > 0 ? this.serversKey : undefined;
    const sealed = new Cipher(serversKey ?? this.key).seal(JSON.stringify(this.records), CONTEXT);
    writeFileSync(draft, serversKey ? LOCKED + sealed : sealed, { mode: 0o600, flush: true });
    renameSync(draft, this.file);
    this.folder.sync();
  }

  /** Two commands at once would each save over the other's records. */
  static alone<T>(context: Context, work: (journal: Journal) => Promise<T>): Promise<T> {
    const { data } = context.settings;
    const refusal = new GrammarError(
      "unavailable",
      "Another setup or import is running.",
      "Wait for it to end, and run this command again.",
    );
    return withLock({ data, name: "journal", waitMs: LOCK_WAIT_MS, refusal }, async () =>
      work(await Journal.open(context)),
    );
  }
}
