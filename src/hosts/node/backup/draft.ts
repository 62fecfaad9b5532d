import { randomBytes } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { syncFolder } from "../data-folder.js";
import { SqliteLink } from "./link.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Fills a private SQLite file under another name, and gives it this one only once it is whole and on disk. */
export async function writeDatabase<T>(
  file: string,
  { replace }: { replace: boolean },
  fill: (draft: SqliteLink) => Promise<T>,
): Promise<T> {
  const draft = `${file}.${randomBytes(4).toString("hex")}.partial`;
  writeFileSync(draft, "", { mode: 0o600, flag: "wx" });
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  for (const signal of SIGNALS) process.once(signal, abandon);
  try {
    const link = new SqliteLink(draft);
    // A draft that fails is thrown away, so it needs no journal on disk.
    link.connection.pragma("journal_mode = MEMORY");
    const value = await fill(link).finally(() => link.close());
    const descriptor = openSync(draft, "r+");
    fsyncSync(descriptor);
    closeSync(descriptor);
    if (replace) renameSync(draft, file);
    else claimName(draft, file);
    syncFolder(dirname(file));
    return value;
  } finally {
    for (const signal of SIGNALS) process.off(signal, abandon);
    rmSync(draft, { force: true });
  }
}

/** Unlike renaming, linking fails if the name was taken meanwhile. */
function claimName(draft: string, file: string): void {
  try {
    linkSync(draft, file);
  } catch {
    if (existsSync(file)) throw new Error(`something else made ${file} meanwhile`);
    // Some file systems have no links.
    renameSync(draft, file);
  }
}
