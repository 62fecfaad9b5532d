import Sqlite from "better-sqlite3";

export const BUSY_TIMEOUT_MS = 15_000;

/** Opens a database so that what it syncs survives a power cut. Even a reader checkpoints, when it closes last. */
export function connectSqlite(file: string, options: Sqlite.Options = {}): Sqlite.Database {
  const database = new Sqlite(file, { timeout: BUSY_TIMEOUT_MS, ...options });
  // On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore these.
  database.pragma("fullfsync = ON");
  database.pragma("checkpoint_fullfsync = ON");
  return database;
}
