import { closeSync, openSync, renameSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { type ChildProcess, start } from "../../../executor/start.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { GrammarError } from "../../../kernel/errors.js";
import { waitFor } from "../../service/processes.js";

export const START_WAIT_MS = 120_000;
const MAX_LOG_BYTES = 5 * 2 ** 20;

/** Lets one command at a time start things on a data folder. SQLite's lock is used because it is released when its holder is killed. */
export async function startingAlone<T>(data: string, work: () => Promise<T>): Promise<T> {
  const { SqliteConnection, sqliteCode } = await import("../../../hosts/node/sqlite/connection.js");
  new DataFolder(data).prepare();
  const lock = new SqliteConnection(join(data, "start.lock"), { timeout: 0 });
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
    if (await waitFor(take, START_WAIT_MS)) return await work();
    throw new GrammarError(
      "unavailable",
      `Another command is still starting something on ${data}.`,
      "Wait for it to end, and try again.",
    );
  } finally {
    lock.close();
  }
}

/** Starts a process that outlives this one, in the folder of its log. */
export function startDetached(argv: string[], env: NodeJS.ProcessEnv, logFile: string): ChildProcess {
  const log = openSync(logFile, "a", 0o600);
  const child = start({
    command: { argv },
    cwd: dirname(logFile),
    env,
    stdio: ["ignore", log, log],
    detached: true,
  });
  closeSync(log);
  child.unref();
  return child;
}

/** Sets a long log aside, and gives the place at which the next line will start. */
export function trimLog(file: string): number {
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (size <= MAX_LOG_BYTES) return size;
  renameSync(file, `${file}.old`);
  return 0;
}
