import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { OwnerRepository } from "../../../src/hosts/node/git/owner.js";
import { entriesOf, lfsPointers, newOutwardLinks } from "../../../src/hosts/node/git/references.js";
import { sizeOf } from "../../../src/hosts/node/repository.js";
import { Checkout } from "../../../src/programs/worker/worktree/checkout.js";

/** In Latin-1 each byte is one character, so these answers do not depend on how we decode git's. */
const rawGit = (folder, args, input = "") =>
  execFileSync("git", args, { cwd: folder, input, encoding: "latin1", stdio: "pipe", maxBuffer: 2 ** 24 });

async function newRepository(parent) {
  const folder = join(parent, "repository");
  rawGit(parent, ["init", "--quiet", folder]);
  const blob = (text) => rawGit(folder, ["hash-object", "-w", "--stdin"], text).trim();
  const owner = await OwnerRepository.open(folder);
  return {
    checkout: new Checkout(owner, folder, { forWork: async () => "unconfined" }),
    empty: rawGit(folder, ["write-tree"]).trim(),
    outward: blob("../".repeat(100)),
    inward: blob("no such file"),
  };
}

/** The real git lists links with these names, of which the first leaves the repository. */
async function listFiles(names, fixture) {
  fixture.repository ??= newRepository(fixture.folder);
  const { checkout, empty, outward, inward } = await fixture.repository;
  const { owner, folder, gitDir } = checkout;
  const lines = Buffer.from(names)
    .toString("latin1")
    .split("\0")
    .filter(Boolean)
    .map((name, index) => `120000 ${index === 0 ? outward : inward} 0\t${name}\0`);
  rmSync(join(gitDir, "index"), { force: true });
  rawGit(folder, ["update-index", "-z", "--index-info"], Buffer.from(lines.join(""), "latin1"));
  const tree = rawGit(folder, ["write-tree"]).trim();
  // Git leaves out the names that it does not allow.
  const staged = rawGit(folder, ["ls-files", "-z", "--stage"]);
  const files = staged.split("\0").length - 1;

  const links = await entriesOf(owner, tree, "120000");
  assert.equal(links.size, files);
  assert.deepEqual(await checkout.list(["ls-files", "-z"]), [...links.keys()]);
  if (staged.includes(outward)) assert.notDeepEqual(await newOutwardLinks(owner, empty, tree), []);
  assert.equal(await checkout.apply(empty, [...(await checkout.changes(empty, tree)).values()]), tree);
  const size = sizeOf(await owner.git(["diff-tree", "-r", "--numstat", empty, tree]));
  assert.deepEqual(size, { files, insertions: files, deletions: 0 });
}

const printing = (output) => Object.assign(new OwnerRepository(), { git: async () => output });

async function readSettings(text) {
  const settings = text.split("\0").map((value, index) => [`filter.a.b${index}`, value]);
  const listing = `${settings.map(([name, value]) => `${name}\n${value}\0`).join("")}core.bare\0`;
  assert.deepEqual(await printing(listing).settings(), [...settings, ["core.bare", "true"]]);
}

async function readIdentity(text) {
  // Git takes these out of a name and an address.
  const [name, email = ""] = text.replace(/[<>\0]/g, "").split("\n");
  const identity = await printing(`${name} <${email}> 1700000000 +0000`).identity();
  assert.deepEqual([identity.GIT_AUTHOR_NAME, identity.GIT_AUTHOR_EMAIL], [name, email]);
}

/** The first part is what follows the hash on a pointer's line, and the others are paths. */
async function readPointers(text) {
  const [rest, ...paths] = text.split("\0");
  const pointers = new Map(paths.filter(Boolean).map((path) => [path, "a".repeat(64)]));
  const lines = [...pointers].map(([path, hash]) => `${path}\0oid sha256:${hash}${rest.split("\n")[0]}`);
  assert.deepEqual(await lfsPointers(printing(lines.join("\n"))), pointers);
}

const NAMES = 'a b\0c/d\te\0-f\n\0é😀\0g"\\';

/** What git prints, where others choose the names in it. Each must be read back as it was. */
export const GIT = {
  "git's lists of files": [listFiles, NAMES, Buffer.from(NAMES), Buffer.from("\xe8\0\xe9\0a/\xff", "latin1")],
  "git's settings": [readSettings, "a %f\0\0b\nc = d\n"],
  "git's author": [readIdentity, "A B. Cé\na@h.test"],
  "git's paths of LFS pointers": [readPointers, " \0a b\0c/d\n.bin\0é"],
};
