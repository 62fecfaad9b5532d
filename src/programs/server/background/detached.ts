import { closeSync, openSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { type ChildProcess, start } from "../../../executor/start.js";
import { GrammarError } from "../../../kernel/errors.js";
import { withLock } from "../../lock.js";

export const START_WAIT_MS = 120_000;
const MAX_LOG_BYTES = 5 * 2 ** 20;

/** Lets one command at a time start things on a data folder. */
export function startingAlone<T>(data: string, work: () => Promise<T>): Promise<T> {
  const refusal = new GrammarError(
    "unavailable",
    `Another command is still starting something on ${data}.`,
    "Wait for it to end, and try again.",
  );
  return withLock({ data, name: "start", waitMs: START_WAIT_MS, refusal }, work);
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
