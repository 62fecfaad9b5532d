import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { askPs } from "../../executor/start.js";
import { isProcessRunning } from "../../hosts/node/process-ids.js";
import { GrammarError } from "../../kernel/errors.js";

/** The server gives running calls ten seconds. */
const STOP_WAIT_MS = 30_000;
const POLL_MS = 40;

/** A recorded id may be another program's, after a reboot or outside a container. Without /proc or `ps`, it is trusted. */
export function isRunningCommand(pid: number, words: string): boolean {
  const line = existsSync("/proc/self/cmdline") ? commandLineOf(pid) : askPs(pid, "args");
  return line === undefined ? isProcessRunning(pid) : `${line.trim()} `.includes(` ${words} `);
}

function commandLineOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
  } catch {
    return "";
  }
}

/** Ends a process as Ctrl-C would, and waits for it. A service manager takes that as no failure, and leaves it stopped. */
export async function endCommand(pid: number, words: string): Promise<void> {
  process.kill(pid, "SIGTERM");
  if (await waitFor(() => !isRunningCommand(pid, words), STOP_WAIT_MS)) return;
  throw new GrammarError(
    "timeout",
    `\`grammar ${words}\` was asked to stop, and is still running.`,
    `End it with \`kill -9 ${pid}\`.`,
  );
}

/** Gives the first true value of `look`, or nothing once the time is up. */
export async function waitFor<T>(look: () => T | Promise<T>, ms: number): Promise<T | undefined> {
  for (const deadline = performance.now() + ms; performance.now() < deadline; await sleep(POLL_MS)) {
    const found = await look();
    if (found) return found;
  }
  return undefined;
}
