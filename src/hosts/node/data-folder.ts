import { randomBytes } from "node:crypto";
import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import { parseStored, withoutBom } from "../../kernel/json.js";

const OWNER_ONLY = 0o600;
const SANDBOX_OFF = "sandbox.off";
const TOKEN_FILES = "client-files.txt";

const MOVED = "moved.json";

/** The folder's server now runs as a user of its own. Until the move has finished, it has the settings and no `url`. */
export type Move = { id: string; url?: string; variables?: Record<string, string> };

export const AS_SYSTEM_OWNER =
  "Put sudo before the command to act as the owner. `sudo grammar open` signs a browser in.";

type KeyName = "owner" | "vault";

/** The folder that holds the keys, the SQLite database and what the programs on it record. */
export class DataFolder {
  readonly databaseFile: string;

  constructor(readonly path: string) {
    this.databaseFile = join(path, "grammar.db");
  }

  /** Makes the folder if need be, and refuses one that cannot be written. */
  prepare(): void {
    this.orExplain(() => {
      makeFolder(this.path, 0o700);
      accessSync(this.path, constants.R_OK | constants.W_OK);
    });
  }

  /** SQLite gives its journal files the database's mode, so the file is made private before it is opened. */
  prepareDatabaseFile(): string {
    this.orExplain(() => {
      if (!existsSync(this.databaseFile))
        writeFileSync(this.databaseFile, "", { flag: "a", mode: OWNER_ONLY });
    });
    return this.databaseFile;
  }

  keyFile(name: KeyName): string {
    return join(this.path, `${name}.key`);
  }

  /** The key in the named file, made on first use. */
  key(name: KeyName): string {
    const file = this.keyFile(name);
    if (!existsSync(file)) {
      this.refuseIfMoved();
      this.writeKeyOnce(file, this.newKey(name));
    }
    return this.readKey(file);
  }

  newKey(name: KeyName): string {
    return `${name === "owner" ? "tk_" : "vk_"}${randomBytes(32).toString("base64url")}`;
  }

  writeKeyOnce(file: string, key: string): void {
    this.prepare();
    this.orExplain(() => createOnce(file, `${key}\n`));
    this.sync();
  }

  /** Replaces a file that only the owner can read, in one step, and gives its path. */
  keepSetting(name: string, value: string): string {
    const file = join(this.path, name);
    this.prepare();
    const draft = `${file}.${process.pid}`;
    this.orExplain(() => {
      writeFileSync(draft, `${value}\n`, { mode: OWNER_ONLY, flush: true });
      renameSync(draft, file);
    });
    return file;
  }

  /** Whether the owner has chosen to go without a sandbox. */
  isSandboxOff(): boolean {
    return existsSync(join(this.path, SANDBOX_OFF));
  }

  setSandboxOff(isOff: boolean): void {
    if (isOff) this.keepSetting(SANDBOX_OFF, "Processes start unconfined. `grammar sandbox on` undoes this.");
    else this.orExplain(() => rmSync(join(this.path, SANDBOX_OFF), { force: true }));
  }

  record<T>(name: string): T | undefined {
    const file = join(this.path, name);
    return existsSync(file) ? this.orExplain(() => parseStored<T>(readFileSync(file, "utf8"))) : undefined;
  }

  /** Replaces a private JSON file in one step, or with no value removes it. */
  keepRecord(name: string, value: object | undefined): void {
    if (value) this.keepSetting(name, JSON.stringify(value));
    else rmSync(join(this.path, name), { force: true });
  }

  move(): Move | undefined {
    return this.record(MOVED);
  }

  setMove(move: Move | undefined): void {
    this.keepRecord(MOVED, move);
    this.sync();
  }

  /** A second server here would have keys that this account can read, and none of the data. */
  refuseIfMoved(): void {
    const move = this.move();
    if (!move) return;
    throw move.url
      ? new GrammarError(
          "forbidden",
          `The server at ${move.url} runs as a user of its own, which has the keys and the data.`,
          AS_SYSTEM_OWNER,
        )
      : new GrammarError(
          "unavailable",
          `The data in ${this.path} is being moved to a user of its own.`,
          "Wait for `grammar service install --system`. If that was cut short, run it again.",
        );
  }

  /** The files in which clients were given tokens, which workers must not read. */
  tokenFiles(): string[] {
    const file = join(this.path, TOKEN_FILES);
    return existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : [];
  }

  noteTokenFile(path: string): void {
    this.keepSetting(TOKEN_FILES, [...new Set([...this.tokenFiles(), path])].join("\n"));
  }

  /** Makes new and renamed files survive a power cut. Windows cannot open a folder to do so. */
  sync(): void {
    if (process.platform === "win32") return;
    const descriptor = openSync(this.path, "r");
    fsyncSync(descriptor);
    closeSync(descriptor);
  }

  readKey(file: string): string {
    const key = withoutBom(this.orExplain(() => readFileSync(file, "utf8"))).trim();
    if (key !== "") return key;
    throw new GrammarError(
      "unavailable",
      `${file} is empty.`,
      "Restore it from a backup, or delete it to have a new key made.",
    );
  }

  unusable(cause: unknown): GrammarError {
    return new GrammarError(
      "unavailable",
      `The data folder ${this.path} cannot be used: ${messageOf(cause)}`,
      "Make it a folder that you can write to, or choose another with --data.",
    );
  }

  private orExplain<T>(action: () => T): T {
    try {
      return action();
    } catch (error) {
      throw this.unusable(error);
    }
  }
}

/** Linking fails if the name is taken, so two processes that start together agree on one whole file. */
function createOnce(file: string, content: string): void {
  const draft = `${file}.${randomBytes(6).toString("hex")}`;
  writeFileSync(draft, content, { mode: OWNER_ONLY, flush: true });
  try {
    linkSync(draft, file);
  } catch {
    // Some file systems have no links.
    if (!existsSync(file)) writeFileSync(file, content, { mode: OWNER_ONLY, flag: "wx", flush: true });
  } finally {
    rmSync(draft);
  }
}

/** Makes a folder's new and renamed entries survive a power cut. On macOS, Node's fsync is F_FULLFSYNC. */
export function syncFolder(folder: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(folder, "r");
    fsyncSync(descriptor);
  } catch {
    // Windows and some network disks cannot, and the entries are in place all the same.
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Makes a folder and those above it. Each new one is an entry of its parent, which must reach the disk too. */
export function makeFolder(folder: string, mode?: number): void {
  const path = resolve(folder);
  const first = mkdirSync(path, { recursive: true, mode });
  for (let made = path; first !== undefined && made.length >= first.length; made = dirname(made))
    syncFolder(dirname(made));
}
