// What a commit points at without holding it: the ends of links, submodules' commits, and LFS files.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { git, type PlainArguments } from "../../../executor/git.js";
import type { Clone } from "./clone.js";
import { type OwnerRepository, WITHOUT_REFS } from "./owner.js";
import { lfsFile } from "./receive.js";

export const SUBMODULE_MODE = "160000";
const LINK_MODE = "120000";
/** Linux gives up after as many. */
const MAX_HOPS = 40;
/** Linux has no longer path, but git stores a target of any length. One past this is not followed, nor let in. */
const MAX_PATH = 4096;

type Reader = Pick<OwnerRepository, "git">;

/** The hash of each entry of a tree that has this mode, by its path. */
export async function entriesOf(
  repository: Reader,
  tree: string,
  mode: string,
): Promise<Map<string, string>> {
  const entries = (await repository.git(["ls-tree", "-rz", "--full-tree", tree])).split("\0");
  return new Map(
    entries
      .filter((entry) => entry.startsWith(mode))
      .map((entry) => [entry.slice(entry.indexOf("\t") + 1), entry.split(/\s/, 3)[2] ?? ""]),
  );
}

/** The links that lead out of the repository or into `.git`, apart from those that already did so in `base`. */
export async function newOutwardLinks(repository: Reader, base: string, tree: string): Promise<string[]> {
  const links = await entriesOf(repository, tree, LINK_MODE);
  if (links.size === 0) return [];
  const before = await entriesOf(repository, base, LINK_MODE);
  if (links.size === before.size && [...links].every(([path, hash]) => before.get(path) === hash)) return [];
  const hashes = [...new Set([...links.values(), ...before.values()])];
  const batch = await repository.git(["cat-file", "--batch=%(objectname)"], { input: hashes.join("\n") });
  // Each target follows a line with its hash. If one imitates such a line, none can be read, and none is let in.
  const parts = `\n${batch}`.split(/\n[0-9a-f]{40,64}\n/).slice(1);
  if (parts.length !== hashes.length)
    return [...links.keys()].filter((path) => before.get(path) !== links.get(path));
  const targets = new Map(hashes.map((hash, index) => [hash, parts[index] ?? ""]));
  const old = new Set(outward(before, targets));
  return outward(links, targets).filter((path) => !old.has(path) || before.get(path) !== links.get(path));
}

function outward(links: Map<string, string>, targets: Map<string, string>): string[] {
  const exact = new Map([...links].map(([path, hash]) => [path, targets.get(hash) ?? ""]));
  // Some file systems ignore case, and the branch may be checked out on either kind.
  const fold = (text: string): string => text.normalize().toLowerCase();
  const folded = new Map([...exact].map(([path, target]) => [fold(path), fold(target)]));
  return [...links.keys()].filter((path) => leaves(path, exact) || leaves(fold(path), folded));
}

/** Follows a path as the operating system would, since `..` after a link starts from the link's end. */
function leaves(path: string, links: Map<string, string>): boolean {
  const at: string[] = [];
  const ahead = path.split("/");
  for (let hops = 0, name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === ".git" || (name === ".." && at.pop() === undefined)) return true;
    if (name === "" || name === "." || name === "..") continue;
    const here = [...at, name].join("/");
    const target = links.get(here);
    if (Math.max(here.length, target?.length ?? 0) > MAX_PATH) return true;
    if (target === undefined) at.push(name);
    else if (/^(?:[/\\]|[a-z]:)|\0/i.test(target) || ++hops > MAX_HOPS) return true;
    else ahead.unshift(...target.split(/[/\\]/));
  }
  return false;
}

/** The submodules that `commit` moves to a commit which neither the owner's copy nor its remote has. */
export async function unknownSubmodules(
  owner: OwnerRepository,
  base: string,
  commit: string,
): Promise<string[]> {
  const now = await entriesOf(owner, commit, SUBMODULE_MODE);
  const known = new Set(now.size > 0 ? (await entriesOf(owner, base, SUBMODULE_MODE)).values() : []);
  const unknown: string[] = [];
  for (const [path, hash] of now) {
    const folder = join(owner.path, path);
    const succeeds = async (args: PlainArguments) =>
      (await git(folder, args, { allow: [1, 128] })).code === 0;
    const isHad = async () =>
      (await succeeds(["cat-file", "-e", hash])) || succeeds(["fetch", ...WITHOUT_REFS, "origin", hash]);
    if (!known.has(hash) && !(existsSync(join(folder, ".git")) && (await isHad()))) unknown.push(path);
  }
  return unknown;
}

/** The hash that each LFS pointer in the clone's index names, by its path. */
export async function lfsPointers(clone: Clone): Promise<Map<string, string>> {
  const search = [
    "grep",
    "--cached",
    "--no-color",
    "--no-line-number",
    "--no-column",
    "-zaE",
    "^oid sha256:[0-9a-f]{64}",
    "--",
    ":(attr:filter=lfs)",
  ];
  const found = await clone.git(search, { allow: [1] });
  return new Map(
    [...found.matchAll(/([^\0]+)\0oid sha256:(\w{64})[^\n]*\n?/g)].map(([, path = "", hash = ""]) => [
      path,
      hash,
    ]),
  );
}

/** The paths of new pointers to files that the owner lacks. */
export async function unknownLfsFiles(clone: Clone, before: Map<string, string>): Promise<string[]> {
  const known = new Set(before.values());
  const added = [...(await lfsPointers(clone))].filter(([, hash]) => !known.has(hash));
  const objects = added.length > 0 ? await clone.owner.lfsObjects() : "";
  return added.filter(([, hash]) => !existsSync(lfsFile(objects, hash))).map(([path]) => path);
}
