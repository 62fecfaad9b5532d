import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect } from "vitest";
import { BRANCH, writeFiles } from "./night.js";
import { temporaryFolder } from "./storage.js";

export const PATIENTLY = { timeout: 60_000, interval: 20 };

/** Scripts that stop at the armed step, once, until the test lets them go. The worker does the tasks with these ids. */
export function tripwires(ids: string[]) {
  const folder = temporaryFolder();
  const realGit = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const trip = join(folder, "trip");
  const scripts = {
    trip: `mv '${folder}/armed-'$1 '${folder}/held' 2>/dev/null || exit 0
while [ -e '${folder}/held' ]; do sleep 0.05; done`,
    worker: `id=$(grep -oE '${ids.join("|")}' | head -1); mkdir -p parts; echo "$id" > "parts/$id"
echo "$id" >> '${folder}/worked'; '${trip}' working`,
    git: `case "$*" in
  *" for-each-ref "*" refs/heads/grammar") '${trip}' leased ;;
  *" -m grammar refs/heads/${BRANCH} "*)
    '${trip}' before-move
    kill -0 $PPID 2>/dev/null || exit 1
    '${realGit}' "$@" || exit
    '${trip}' after-move
    exec '${trip}' before-answer ;;
  *" update-ref refs/heads/"*)
    '${realGit}' "$@" || exit
    '${realGit}' -C "$2" cat-file -e grammar/task/committed:parts/committed 2>/dev/null && '${trip}' committed
    exit 0 ;;
esac
exec '${realGit}' "$@"`,
  };
  for (const [name, script] of Object.entries(scripts))
    writeFiles(folder, { [name]: `#!/bin/sh\n${script}\n` }, { mode: 0o755 });
  return {
    folder,
    trip,
    worker: join(folder, "worker"),
    PATH: folder + delimiter + process.env.PATH,
    arm: (step) => writeFiles(folder, { [`armed-${step}`]: "" }),
    reached: () => expect.poll(() => existsSync(join(folder, "held")), PATIENTLY).toBe(true),
    letGo: () => rmSync(join(folder, "held"), { force: true }),
  };
}

export async function kill(child) {
  const exited = once(child, "exit");
  child.kill("SIGKILL");
  await exited;
}
