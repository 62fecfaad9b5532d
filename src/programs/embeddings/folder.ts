// The installed files. Their folder comes and goes by one rename, so a server never sees a part of it.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { embeddingsFolder, stateOfFiles } from "../../hosts/node/embeddings/pins.js";
import { isProcessRunning } from "../../hosts/node/process-ids.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";

const LEFTOVER = /^embeddings\.(\d+)\.(?:new|old)$/;

export function installFiles(data: string, files: [path: string, bytes: Uint8Array][]): void {
  const folder = embeddingsFolder(data);
  const draft = `${folder}.${process.pid}.new`;
  try {
    removeLeftovers(data);
    for (const [path, bytes] of files) {
      mkdirSync(dirname(join(draft, path)), { recursive: true, mode: 0o700 });
      writeFileSync(join(draft, path), bytes, { mode: 0o600, flush: true });
    }
    if (stateOfFiles(data) === "damaged") renameSync(folder, `${folder}.${process.pid}.old`);
    renameSync(draft, folder);
  } catch (error) {
    // Another install may have finished first, which is as good.
    if (stateOfFiles(data) === "whole") return;
    throw new GrammarError(
      "unavailable",
      `Nothing was installed, because ${data} could not be written: ${messageOf(error)}`,
      "Check that the folder can be written and has 40 MB free, and run the command again.",
    );
  } finally {
    removeLeftovers(data);
  }
}

/** Gives false if there was nothing to remove. */
export function removeFiles(data: string): boolean {
  const folder = embeddingsFolder(data);
  const isThere = existsSync(folder);
  if (isThere) renameSync(folder, `${folder}.${process.pid}.old`);
  if (existsSync(data)) removeLeftovers(data);
  return isThere;
}

/** This process's, and those of any that was killed. */
function removeLeftovers(data: string): void {
  for (const name of readdirSync(data)) {
    const pid = Number(LEFTOVER.exec(name)?.[1]);
    if (pid === process.pid || (pid && !isProcessRunning(pid)))
      rmSync(join(data, name), { recursive: true, force: true });
  }
}
