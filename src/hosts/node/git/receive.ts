import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync, readdirSync } from "node:fs";
import { copyFile, mkdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Clone, isPlain } from "./clone.js";

/**
 * Gives the owner's repository a clone's commit, and moves no ref. `git fetch` would run git in the clone unconfined,
 * so the objects cross as a pack, which is checked like one from a stranger. `known` is a commit that the owner has.
 */
export async function receive(clone: Clone, commit: string, known?: string): Promise<void> {
  const { owner } = clone;
  if (await owner.resolve(commit)) return;
  await receiveLfsFiles(clone);
  const pack = new PassThrough();
  const input = `${commit}\n${known ? `^${known}\n` : ""}`;
  const packing = ["pack-objects", "--quiet", "--stdout", "--revs", "--local", "--missing=allow-any"];
  const steps = await Promise.allSettled([
    clone.git(packing, { input, output: pack }).finally(() => pack.end()),
    owner.git(["index-pack", "--stdin", "--strict"], { input: pack }).finally(() => pack.resume()),
  ]);
  for (const step of steps) if (step.status === "rejected") throw step.reason;
}

export const lfsFile = (objects: string, hash: string): string =>
  join(objects, hash.slice(0, 2), hash.slice(2, 4), hash);

/** Copies the large files that the owner lacks. Each must have the hash that it is named by. */
async function receiveLfsFiles({ owner, gitDir }: Clone): Promise<void> {
  const inside = (folder: string): string[] =>
    isPlain(folder, "folder") ? readdirSync(folder).map((name) => join(folder, name)) : [];
  const files = inside(join(gitDir, "lfs", "objects"))
    .flatMap(inside)
    .flatMap(inside);
  if (files.length === 0) return;
  const objects = await owner.lfsObjects();
  for (const file of files.filter((path) => /^[0-9a-f]{64}$/.test(basename(path)))) {
    const place = lfsFile(objects, basename(file));
    if (existsSync(place) || !isPlain(file, "file")) continue;
    const copy = join(dirname(objects), "tmp", randomUUID());
    for (const path of [copy, place]) await mkdir(dirname(path), { recursive: true });
    try {
      await copyFile(file, copy);
      const hash = createHash("sha256");
      await pipeline(createReadStream(copy), hash);
      if (hash.digest("hex") === basename(file)) await rename(copy, place);
    } finally {
      await rm(copy, { force: true });
    }
  }
}
