import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";

const TMPFS_MB = 4096;
const SPARE_MB = 32;
const MEGABYTE = 2 ** 20;

const succeeds = (program, ...args) => spawnSync(program, args).status === 0;

/** A folder for the database, and a way to make writes to it fail that cannot fill the machine's own disk. */
export function openDisk(folder, { database, mount }) {
  mkdirSync(folder);
  if (mount && succeeds("mount", "-t", "tmpfs", "-o", `size=${TMPFS_MB}m,mode=755`, "tmpfs", folder))
    return ownFileSystem(folder);
  if (database === "sqlite" && succeeds("prlimit", "--version")) return fileSizeLimit();
  return { method: "none", close() {} };
}

/** It is shrunk to little more than it holds before it is filled, so that filling is quick. */
function ownFileSystem(folder) {
  const ballast = join(folder, "ballast");
  const resize = (megabytes) => execFileSync("mount", ["-o", `remount,size=${megabytes}m`, folder]);
  return {
    method: "tmpfs",
    fill() {
      const { blocks, bfree, bsize } = statfsSync(folder);
      const size = Math.ceil(((blocks - bfree) * bsize) / MEGABYTE) + SPARE_MB;
      resize(size);
      const megabyte = Buffer.alloc(MEGABYTE);
      try {
        for (let written = 0; written <= size; written++) appendFileSync(ballast, megabyte);
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    free() {
      rmSync(ballast);
      resize(TMPFS_MB);
    },
    close: () => execFileSync("umount", ["--lazy", folder]),
  };
}

function fileSizeLimit() {
  const limit = (bytes) => (nodes) => {
    for (const { pid } of nodes) execFileSync("prlimit", ["--pid", String(pid), `--fsize=${bytes}:`]);
  };
  return { method: "file-size limit", fill: limit(0), free: limit("unlimited"), close() {} };
}
