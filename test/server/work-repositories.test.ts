/** @module-tag programs */
import { expect, test } from "vitest";
import { shop } from "../support/scripted-run.js";

const TARGET = "grammar/accepted";
const UPSTREAM = `git init -q ../upstream; (cd ../upstream; git config uploadpack.allowFilter true
  mkdir deep; echo old > deep/file; echo one > a; git add .; git commit -qm Old
  echo new > deep/file; git commit -qam New)`;

test.each([
  ["partial and sparse", "--filter=blob:none --sparse", "test ! -e deep"],
  ["treeless", "--filter=tree:0 --sparse", "test ! -e deep"],
  ["shallow", "--depth 1", "git log --oneline"],
])(
  "work lands in a %s clone, and is tested against every file",
  async (_, flags, look) => {
    const { sh, attempt } = await shop(`${UPSTREAM}; git clone -q ${flags} "file://$PWD/../upstream" .`);
    const work = `${look}; echo two > a; git commit -qam Mine; mkdir other; echo x > other/file`;
    const ran = await attempt("a", "grep two a && grep new deep/file && grep x other/file", work);
    expect(ran, ran.message).toMatchObject({ accepted: ["a"], notes: [] });
    expect(sh(`git fsck >&2; git diff --name-only main ${TARGET}`)).toBe("a\nother/file");
  },
  180_000,
);

test("an unlocked git-crypt repository is plain to the worker and the tests, and encrypted on the branch", async () => {
  const { sh, attempt } = await shop(`git init -q; git-crypt init
    echo '*.key filter=git-crypt diff=git-crypt' > .gitattributes; echo first > a.key; git add .; git commit -qm Start`);
  const work = "grep first a.key; echo second > b.key; git config --remove-section filter.git-crypt";
  expect(await attempt("a", "grep first a.key && grep second b.key", work)).toMatchObject({
    accepted: ["a"],
  });
  expect(sh(`git cat-file blob ${TARGET}:b.key`)).toMatch(/^\0GITCRYPT/);
  expect(sh(`git merge -q ${TARGET}; cat b.key`)).toBe("second");
}, 180_000);

test("the owner gets a worker's LFS files, and a pointer to nothing is refused", async () => {
  const { sh, attempt } = await shop(`git init -q; git lfs install --local; git lfs track '*.bin'
    echo first > a.bin; git add .; git commit -qm Start`);
  const work = "grep first a.bin; echo second > b.bin";
  expect(await attempt("a", "grep first a.bin && grep second b.bin", work)).toMatchObject({
    accepted: ["a"],
  });
  expect(sh(`git cat-file blob ${TARGET}:b.bin`)).toContain("oid sha256:");
  expect(sh(`git merge -q ${TARGET}; cat b.bin`)).toBe("second");

  const lost = await attempt("b", "true", "echo third | git lfs pointer --file=/dev/stdin > c.bin");
  expect(lost.refusals).toEqual(["c.bin points to an LFS file that the owner lacks."]);
}, 180_000);

test("a submodule may move to a commit that the owner can get, and work inside one is refused and kept", async () => {
  const { sh, attempt } = await shop(`${UPSTREAM}; git init -q; git submodule -q add "$PWD/../upstream" lib
    git commit -qm Start; git -C ../upstream commit -q --allow-empty -m Newer`);
  const newer = sh("git -C ../upstream rev-parse HEAD");
  const bump = `git update-index --cacheinfo 160000,${newer},lib`;
  expect(await attempt("a", "true", bump)).toMatchObject({ accepted: ["a"] });
  expect(sh(`git -C lib log -1 --format=%s $(git rev-parse ${TARGET}:lib)`)).toBe("Newer");

  const commit = "git -c user.name=W -c user.email=w@example.com commit -qm Mine";
  const ran = await attempt("b", "true", `cd lib; git init -q; echo mine > file; git add .; ${commit}`);
  expect(ran.refusals).toEqual(["lib is a submodule at a commit that the owner lacks."]);
  const [, folder] = /That in lib is only in (.*\/grammar-task-\w+)\/worktree\./.exec(ran.notes.join("\n"));
  expect(sh(`cat '${folder}/worktree/lib/file'; rm -rf '${folder}'`)).toBe("mine");
}, 180_000);
