import { join } from "node:path";
import { DataFolder } from "../hosts/node/data-folder.js";
import type { GrammarError } from "../kernel/errors.js";
import { waitFor } from "./service/processes.js";

interface Lock {
  data: string;
  name: string;
  waitMs: number;
  /** For when another process holds it throughout. */
  refusal: GrammarError;
}

/** Works while no other process holds the lock. SQLite's is used because it is released when its holder is killed. */
export async function withLock<T>({ data, name, waitMs, refusal }: Lock, work: () => Promise<T>): Promise<T> {
  const { SqliteConnection, sqliteCode } = await import("../hosts/node/sqlite/connection.js");
  new DataFolder(data).prepare();
  const lock = new SqliteConnection(join(data, `${name}.lock`), { timeout: 0 });
  const take = (): boolean => {
    try {
      lock.exec("begin immediate");
      return true;
    } catch (error) {
      if (sqliteCode(error) === "SQLITE_BUSY") return false;
      throw error;
    }
  };
  try {
    if (await waitFor(take, waitMs)) return await work();
    throw refusal;
  } finally {
    lock.close();
  }
}
