import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Sandbox } from "../../src/executor/sandbox/sandbox.js";
import { Worktree } from "../../src/programs/worker/worktree/worktree.js";
import { temporaryFolder } from "../support/storage.js";

// What git does in a sandbox is tested through `grammar work run`. These hold without one too.
const sandbox = new Sandbox({ isOff: () => true, commandFor: String, secrets: [], allowed: [] });
const TARGET = "grammar/accepted";
const AS_SOMEONE = 'git() { command git -c user.name=T -c user.email=t@example.com "$@"; }';

const sh = (cwd, script) =>
  execFileSync("sh", ["-ec", `${AS_SOMEONE}\n${script}`], { cwd, encoding: "utf8", stdio: "pipe" }).trim();

/** A repository on a machine where git knows nobody's name. */
function repository(workspace = "") {
  const top = temporaryFolder();
  writeFileSync(join(top, "config"), "[user]\nuseConfigOnly = true\n");
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(top, "config"));
  vi.stubEnv("GIT_CONFIG_NOSYSTEM", "1");
  const path = join(top, "my shop");
  mkdirSync(path);
  const run = (script) => sh(path, script);
  run(`git init -qb main; echo one > a; echo one > b; printf '*.log\\nruns/\\n' > .gitignore
    git add .; git commit -qm first; git branch ${TARGET}; git worktree add -q --detach ../lander`);
  let opened = 0;
  const open = (taskId = "t", resumeFrom?: string) =>
    Worktree.open({
      git: { repository: path, folder: workspace, branch: TARGET, tip: run(`git rev-parse ${TARGET}`) },
      sandbox,
      taskId,
      folder: join(path, "runs", `tree ${opened++}`),
      resumeFrom,
    });
  const land = (script) =>
    run(`cd ../lander; ${script}; git add -A; git commit -qm landed; git branch -f ${TARGET} HEAD`);
  const merges = (commit) =>
    run(`cd ../lander; git merge --squash ${commit} >&2 && echo yes; git reset -q --hard`) === "yes";
  const files = (commit) => run(`git ls-tree -r --name-only ${commit}`).split("\n");
  return { path, run, open, land, merges, files };
}

/** A worktree that has been handed a conflict. */
async function conflicted(ours = "echo ours > a", theirs = "echo theirs > a") {
  const repo = repository();
  const tree = await repo.open();
  sh(tree.path, ours);
  await tree.commit("work");
  repo.land(`${theirs}; echo new > landed`);
  expect(await tree.catchUp()).toEqual({ conflicts: ["a"] });
  return { ...repo, tree };
}

test("five at once leave the user's checkout, stash, settings and other worktrees as they were", async () => {
  const { path, run, open, land, files } = repository("sub folder/");
  run(`echo stashed > a; git stash -q; echo staged > a; git add a; echo edited > a; echo mine > untracked
    git worktree add -q --detach ../unplugged; rm -r ../unplugged
    for hook in pre-commit post-checkout pre-merge-commit reference-transaction; do
      printf '#!/bin/sh\\nexit 1\\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done
    git config commit.gpgSign true; git config gpg.program false; git config merge.ff only
    git config merge.verifySignatures true`);
  const users = () =>
    run("cat a untracked .git/config .git/HEAD; cksum .git/index; git stash list; ls .git/worktrees");
  const before = users();
  const trees = await Promise.all(["a..b", "a.", "a.lock", "A_", "plain"].map((id) => open(id)));
  expect(new Set(trees.map((tree) => tree.branch.toLowerCase())).size).toBe(5);
  land(
    `echo two > b; git() { command git -c core.hooksPath=none -c commit.gpgSign=false -c user.name=T -c user.email=t@example.com "$@"; }`,
  );
  await Promise.all(
    trees.map(async (tree, index) => {
      sh(tree.path, `echo x > file${index}; echo x > noise.log`);
      expect(await tree.catchUp()).toEqual({ conflicts: [] });
      const commit = await tree.commit("work");
      expect(files(commit)).toEqual([".gitignore", "a", "b", `sub folder/file${index}`]);
      expect(run(`git show ${commit}:b`)).toBe("two");
      await tree.close({ keepBranch: index === 4 });
    }),
  );
  expect(run("git branch --list 'grammar/task/*'")).toBe("grammar/task/plain");
  expect(users()).toBe(before);
  expect(readdirSync(join(path, "runs"))).toEqual([]);
});

test.each([
  ["its own commits", "git add .; git commit -qm mine"],
  ["a detached head", "git checkout -q --detach; git add .; git commit -qm mine"],
  ["another branch", "git checkout -qb other"],
  ["an orphan branch", "git checkout -q --orphan other; git commit -qm mine"],
  [
    "stale locks",
    'for f in index HEAD refs/heads/grammar/task/t; do touch "$(git rev-parse --git-path $f).lock"; done',
  ],
  ["no repository", "rm -r .git"],
  ["a new repository in place of its own", "rm -r .git; git init -q"],
  ["an empty nested repository", "git init -q new; git init -q new/deep"],
  ["a staged nested repository", "(cd new/deep; git init -q; git add .; git commit -qm x); git add ."],
])("a commit has the command's files after it leaves %s", async (_, script) => {
  const { run, open, files, merges } = repository();
  const tree = await open();
  sh(tree.path, `mkdir -p new/deep; echo x > new/deep/file; rm b; ${script}`);
  const commit = await tree.commit("work");
  expect(files(commit)).toEqual([".gitignore", "a", "new/deep/file"]);
  expect(run(`git rev-parse ${tree.branch}`)).toBe(commit);
  expect(merges(commit)).toBe(true);
  expect(sh(tree.path, "git status --short --branch")).toBe(`## ${tree.branch}`);
  expect(run("git status --short")).toBe("");
});

test("no change makes no commit, even in a sparse checkout or a folder that was removed", async () => {
  const { run, open } = repository();
  run("git sparse-checkout set --no-cone /a /.gitignore");
  const tree = await open();
  expect(await tree.commit("nothing")).toBe(run("git rev-parse HEAD"));
  sh(tree.path, 'rm -r "$PWD"');
  expect(await tree.commit("nothing")).toBe(run("git rev-parse HEAD"));
});

test.each([
  ["leaves it", "true"],
  ["stages it", "git add -A"],
  ["commits it", "git commit -qam done"],
  ["resets the index", "git reset -q"],
  ["aborts the merge", "git merge --abort"],
  ["commits a merge of its own", `git merge --abort; git merge ${TARGET} || git commit -qam done`],
])("a conflict is refused again when the command %s, and lands once resolved", async (_, script) => {
  const { tree, run, merges } = await conflicted();
  sh(tree.path, `${script}; echo more > b`);
  const refused = await tree.commit("again");
  expect(run(`git show ${refused}:a ${refused}:b`)).toBe("ours\nmore");
  expect(merges(refused)).toBe(false);
  expect(await tree.catchUp()).toEqual({ conflicts: ["a"] });
  sh(tree.path, "echo both > a");
  const commit = await tree.commit("resolved");
  expect(run(`git show ${commit}:a ${commit}:b ${commit}:landed`)).toBe("both\nmore\nnew");
  expect(merges(commit)).toBe(true);
});

test.each([
  `git merge ${TARGET} || true`,
  `git merge ${TARGET} || git add -A`,
  `git merge ${TARGET} || git commit -qam done`,
  `git rebase ${TARGET} || true`,
  `git rebase ${TARGET} || { git add -A; GIT_EDITOR=true git rebase --continue; }`,
])("markers from the command's own `%s` are not committed", async (script) => {
  const { run, open, land, merges } = repository();
  const tree = await open();
  land("echo theirs > a");
  sh(tree.path, `git branch -f ${TARGET} ${run(`git rev-parse ${TARGET}`)}`);
  sh(tree.path, `echo ours > a; git commit -qam mine; ${script}`);
  const commit = await tree.commit("work");
  expect(run(`git show ${commit}:a`)).toBe("ours");
  expect(merges(commit)).toBe(false);
});

test.each([
  ["binary", "printf 'ours\\0' > a", "printf 'theirs\\0' > a"],
  ["deleted", "echo ours > a", "rm a"],
])("a %s file's conflict stands until the command chooses", async (_, ours, theirs) => {
  const { tree, merges } = await conflicted(ours, theirs);
  expect(merges(await tree.commit("again"))).toBe(false);
  sh(tree.path, "git add a");
  expect(merges(await tree.commit("chosen"))).toBe(true);
});

test("a file may have markers as its own text", async () => {
  const sample = "printf '<<<<<<< x\\n>>>>>>> y\\n'";
  const { tree, merges } = await conflicted(`${sample} > a`);
  sh(tree.path, `${sample} > a; echo theirs >> a`);
  expect(merges(await tree.commit("resolved"))).toBe(true);
});

test("tidying keeps a killed run's work without its markers, and no later run overwrites it", async () => {
  const { path, tree, run, open } = await conflicted();
  sh(tree.path, "echo unsaved > b");
  for (const _ of [1, 2]) await Worktree.tidy(path, tree.path, sandbox);
  expect(existsSync(tree.path)).toBe(false);
  expect(run("git show grammar/task/t:a grammar/task/t:b")).toBe("ours\nunsaved");
  const kept = run("git rev-parse grammar/task/t");

  expect((await open()).branch).toBe("grammar/task/t-2");
  expect((await open("gone", "grammar/task/gone")).branch).toBe("grammar/task/gone");
  const resumed = await open("t", tree.branch);
  expect(resumed.branch).toBe(tree.branch);
  expect(readFileSync(join(resumed.path, "b"), "utf8")).toBe("unsaved\n");
  expect((await open("t", tree.branch)).branch).toBe("grammar/task/t-3");
  sh(resumed.path, "git reset -q --hard main");
  await resumed.close({ keepBranch: true });
  expect(run("git rev-parse grammar/task/t-earlier")).toBe(kept);
});

test("stashes and other branches are kept, and what was not committed is named", async () => {
  const { run, open, files } = repository();
  const tree = await open();
  sh(
    tree.path,
    `echo first > a; git commit -qam first; git checkout -qb other main; echo stashed > b; git stash -q
    touch new debug.log; ln -s ../.. runs; ln -s a near`,
  );
  expect(files(await tree.commit("work"))).toEqual([".gitignore", "a", "b", "near", "new"]);
  const { notes, keepsFolder } = await tree.close({ keepBranch: false });
  expect(run("git show grammar/task/t-aside:a grammar/task/t-aside-2:b")).toBe("first\nstashed");
  expect([keepsFolder, notes.length, notes[2]]).toEqual([
    false,
    3,
    expect.stringContaining("debug.log, runs."),
  ]);
});

test("a clone's settings, hooks and links reach nothing of the owner's", async () => {
  const { path, run, open, files } = repository();
  const tree = await open();
  const owners = () =>
    run("git for-each-ref --format='%(refname)'; cat .git/config; ls -R .git/objects/info mine");
  run(
    "mkdir -p mine/heads/grammar/task; touch mine/alternates mine/heads/grammar/task/t.lock mine/orig-head",
  );
  const before = owners();
  for (const script of [
    `git config core.fsmonitor 'touch "${path}/mine/ran"'; git config filter.x.clean 'touch "${path}/mine/ran"'
      git config core.worktree "${path}"; echo '* filter=x' > .gitattributes`,
    `rm .git/config; ln -s "${path}/.git/config" .git/config; echo "${path}/.git" > .git/commondir`,
    `ln -s "${path}/mine" .git/rebase-merge`,
    `rm -r .git/objects/info; ln -s "${path}/mine" .git/objects/info`,
    `rm -r .git/refs; ln -s "${path}/mine" .git/refs`,
    `rm -r .git; ln -s "${path}/.git" .git`,
    `rm -r .git; echo "gitdir: ${path}/.git" > .git`,
  ]) {
    sh(tree.path, script);
    expect(files(await tree.commit("work")), script).toEqual([".gitattributes", ".gitignore", "a", "b"]);
    expect(owners(), script).toBe(before);
  }
});

test("a submodule stays a submodule", async () => {
  const { run, open, land } = repository();
  land("mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib");
  const commit = await (await open()).commit("nothing");
  expect(commit).toBe(run(`git rev-parse ${TARGET}`));
  expect(run(`git ls-tree ${commit} lib`)).toMatch(/^160000 commit/);
});

test("work inside a submodule stays in its folder, and is named", async () => {
  const { open, land } = repository();
  land("mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib");
  const tree = await open();
  sh(tree.path, "echo mine > lib/file");
  expect((await tree.close({ keepBranch: false })).notes).toEqual([
    expect.stringContaining("That in lib is only in"),
  ]);
  expect(readFileSync(join(tree.path, "lib/file"), "utf8")).toBe("mine\n");
});
