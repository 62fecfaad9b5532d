import { expect, onTestFinished } from "vitest";
import { announcedServers } from "../../src/hosts/node/announcements.js";
import { isRunning } from "./processes.js";

export async function killServer(pid) {
  process.kill(pid, "SIGKILL");
  await expect.poll(() => isRunning(pid), { timeout: 10_000 }).toBe(false);
}

/** Call it after making the data folder and before connecting a client, since clean-ups run last to first. */
export function endsStartedServer(data) {
  onTestFinished(async () => {
    for (const { pid } of announcedServers(data))
      if (pid !== process.pid && isRunning(pid)) await killServer(pid);
  });
}
