/** @module-tag stress */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { verifiedChain } from "../support/chain.js";
import { commandPlace, commandSettings } from "../support/machine.js";
import { hasSandbox } from "../support/sandbox.js";
import { restart, startServer } from "../support/server.js";
import { temporaryFolder } from "../support/storage.js";
import { mint } from "../support/tokens.js";
import { leaseAs, PASSES } from "../support/work.js";

const BRANCH = "grammar/accepted";

/** A repository with the user's own edit under way, and a server on it or on a folder of it. */
async function startLanding(files = { "a.txt": "a\n", "test/check": "true\n" }, folder = "", settings = {}) {
  const top = temporaryFolder();
  const gitIn = (cwd, ...args) =>
    execFileSync("git", ["-c", "user.name=Worker", "-c", "user.email=worker@example.com", ...args], {
      cwd,
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  const git = (...args) => gitIn(top, ...args);
  function commitIn(cwd, changes) {
    for (const [name, content] of Object.entries(changes)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      if (content === null) gitIn(cwd, "rm", "-q", name);
      else writeFileSync(join(cwd, name), content);
    }
    gitIn(cwd, "add", "-A");
    gitIn(cwd, "commit", "-q", "--allow-empty", "-m", "Work");
    return gitIn(cwd, "rev-parse", "HEAD");
  }
  git("init", "-q", "-b", "main");
  const first = commitIn(top, files);
  writeFileSync(join(top, "draft.txt"), "mine");
  const server = await startServer({ ...commandSettings(join(top, folder)), ...settings });
  const place = await commandPlace(server, join(top, folder), settings);
  const leasing = { branch: BRANCH, machines: place.machine && [place.machine] };
  const worker = await mint(server, "pfx:WORK_");
  return {
    top,
    git,
    first,
    leasing,
    server,
    worker,
    commit(changes, from = first) {
      const tree = join(temporaryFolder(), "tree");
      git("worktree", "add", "-q", "--detach", tree, from);
      return commitIn(tree, changes);
    },
    create: (task_id, command, fields) =>
      server.result("TASK_CREATE", {
        task_id,
        objective: `Do ${task_id}.`,
        acceptance: [command].flat().map((each) => ({ command: each })),
        ...place,
        ...fields,
      }),
    async lease(body, by = worker) {
      const lease = await leaseAs(by, { ...leasing, ...body });
      const submit = (commit) =>
        worker.request("POST", `/api/work/task/${lease.id}/submit`, {
          lease_token: lease.lease_token,
          commit,
        });
      return { ...lease, submit };
    },
    landed: () => git("log", "--format=%s", `${first}..${BRANCH}`).split("\n").filter(Boolean).reverse(),
  };
}

test("work lands as one tested commit, and the user's checkout is neither seen nor touched", async () => {
  const { top, git, first, server, commit, create, lease, landed } = await startLanding();
  await create("one", "test -f built && test ! -e draft.txt && grep -q right b.txt", {
    setup: "touch built",
  });
  const held = await lease();
  expect(held.git).toMatchObject({ branch: BRANCH, tip: first, folder: "" });
  const wrong = commit({ "b.txt": "wrong\n" });
  expect(await held.submit(wrong)).toMatchObject({ accepted: false, state: "leased" });
  const right = commit({ "b.txt": "right\n" }, wrong);
  const { landing } = await held.submit(right);
  expect(landing).toMatchObject({
    commit: git("rev-parse", BRANCH),
    base: first,
    submitted: right,
    files: 1,
    insertions: 1,
    deletions: 0,
  });
  expect([landed(), git("log", "-1", "--format=%an", BRANCH)]).toEqual([["Do one."], "Worker"]);
  expect(git("ls-tree", "-r", "--name-only", BRANCH)).toBe("a.txt\nb.txt\ntest/check");
  expect([
    git("status", "--porcelain"),
    git("rev-parse", "HEAD"),
    readFileSync(join(top, "draft.txt"), "utf8"),
  ]).toEqual(["?? draft.txt", first, "mine"]);
  expect(await server.result("TASK_RECHECK", {})).toMatchObject({ checked: 1, regressions: [] });
  expect(
    (await verifiedChain(server)).filter(({ action, task }) => action === "task_completed" && task === "one"),
  ).toHaveLength(1);
});

test("of two changes that pass alone and fail together, the second is refused, and a conflict names its files", async () => {
  const { commit, create, lease, landed } = await startLanding();
  for (const id of ["x", "y", "z"]) await create(id, "! test -f x -a -f y");
  const [x, y, z] = [await lease(), await lease(), await lease()];
  const [first, second] = await Promise.all([
    x.submit(commit({ x: "", "a.txt": "b\n" })),
    y.submit(commit({ y: "", "a.txt": "b\n" })),
  ]);
  expect([first.accepted, second.accepted].sort()).toEqual([false, true]);
  expect((await z.submit(commit({ "a.txt": "c\n" }))).results).toMatchObject([
    { failure_class: "conflict", conflicts: ["a.txt"] },
  ]);
  expect(landed()).toHaveLength(1);
});

test("a branch that moves during the tests is merged and tested again", async () => {
  // The test's own command moves the branch, which a confined one cannot.
  const { top, git, commit, create, lease, landed } = await startLanding(undefined, "", { noSandbox: true });
  const outside = commit({ "outside.txt": "" });
  const runs = join(temporaryFolder(), "runs");
  await create(
    "one",
    `echo >> ${runs}; test -f outside.txt || git -C ${top} update-ref refs/heads/${BRANCH} ${outside}`,
  );
  expect((await (await lease()).submit(commit({ "b.txt": "" }))).landing.base).toBe(outside);
  expect([landed(), readFileSync(runs, "utf8"), git("ls-tree", "--name-only", BRANCH)]).toEqual([
    ["Work", "Do one."],
    "\n\n",
    "a.txt\nb.txt\noutside.txt\ntest",
  ]);
});

test("protected files cannot be changed, added to, removed, rewritten by setup, or weakened by another task", async () => {
  const files = {
    "app/a.txt": "a\n",
    "app/test/check": "false\n",
    "app/other/check": "false\n",
    "app/later/check": "",
    "app/prepare": "",
  };
  const { commit, create, lease, landed } = await startLanding(files, "app");
  await create("one", "test -f a.txt", { protected: ["test"], setup: "sh prepare", max_attempts: 10 });
  await create("two", "sh other/check", { protected: ["other"] });
  await create("three", "true", { protected: ["later"], depends_on: ["one"] });
  const held = await lease();
  expect(held.git.folder).toBe("app/");
  for (const [changes, named] of [
    [{ "app/test/check": "true\n" }, "test/check"],
    [{ "app/test/more": "" }, "test/more"],
    [{ "app/test/check": null }, "test/check"],
    [{ "app/prepare": "echo true > test/check" }, "test/check"],
    [{ "app/other/check": "true\n" }, "other/check (protected by two)"],
  ])
    expect((await held.submit(commit(changes))).results).toMatchObject([
      { failure_class: "protected_changed", message: `Put these back: ${named}.` },
    ]);
  expect(landed()).toEqual([]);
  expect((await held.submit(commit({ "app/later/check": "true\n", "app/other/new": "" }))).accepted).toBe(
    true,
  );
});

// macOS has no such names.
test.skipIf(process.platform !== "linux")(
  "files whose names are not UTF-8 land, and one such link hides no other",
  async () => {
    const { top, git, first, create, lease } = await startLanding();
    const adding = (from, entries) => {
      const env = { ...process.env, GIT_INDEX_FILE: join(temporaryFolder(), "index") };
      const run = (args, input?) => execFileSync("git", args, { cwd: top, env, input }).toString().trim();
      run(["read-tree", from]);
      const lines = entries.map(
        ([mode, name, content]) => `${mode} ${run(["hash-object", "-w", "--stdin"], content)}\t${name}\n`,
      );
      run(["update-index", "--index-info"], Buffer.from(lines.join(""), "latin1"));
      return git("commit-tree", run(["write-tree"]), "-p", from, "-m", "Names");
    };
    const base = adding(first, [["100644", "café", "old"]]);
    git("branch", BRANCH, base);
    await create("one", "true");
    const held = await lease();
    const links = [
      ["120000", "là", "/etc"],
      ["120000", "lé", "a.txt"],
    ];
    expect((await held.submit(adding(base, links))).results).toMatchObject([
      { message: "l\ufffd is a link that leaves the repository." },
    ]);
    const work = adding(base, [["100644", "café", "new"]]);
    expect((await held.submit(work)).accepted).toBe(true);
    expect(git("diff", BRANCH, work)).toBe("");
  },
);

test("no link that leaves the repository lands, however it gets there", async () => {
  const { top, git, first, create, lease, landed } = await startLanding();
  const linking = (links, from = first) => {
    const env = { ...process.env, GIT_INDEX_FILE: join(temporaryFolder(), "index") };
    const run = (args, input?) =>
      execFileSync("git", args, { cwd: top, env, input, encoding: "utf8" }).trim();
    run(["read-tree", from]);
    for (const [path, target] of Object.entries(links))
      run([
        "update-index",
        "--add",
        "--cacheinfo",
        `120000,${run(["hash-object", "-w", "--stdin"], target)},${path}`,
      ]);
    return git("commit-tree", run(["write-tree"]), "-p", from, "-m", "Links");
  };
  const owners = linking({ shared: "/opt/shared" });
  git("branch", BRANCH, owners);
  await create("one", "true", { max_attempts: 10 });
  const held = await lease();
  for (const links of [
    { out: top },
    { "test/out": "../../x" },
    { here: ".", out: "here/.." },
    { "test/Up": "..", out: "test/up/.." },
    { out: "shared/x" },
    { out: ".git/hooks" },
  ])
    expect((await held.submit(linking(links, owners))).results, JSON.stringify(links)).toMatchObject([
      { message: expect.stringMatching(/^(test\/)?out is a link that leaves the repository\.$/) },
    ]);
  expect((await held.submit(linking({ "test/near": "../a.txt" }, owners))).accepted).toBe(true);
  expect(landed()).toEqual(["Links", "Do one."]);
});

test("a repair must pass all of its root's tests, and then completes the root", async () => {
  const { server, commit, create, lease, landed } = await startLanding();
  await create("both", ["test -f x", "test -f y"]);
  const first = await lease();
  await first.submit(commit({ x: "" }));
  await first.release();
  const repair = await lease();
  expect([repair.task.parent_task, (await repair.submit(commit({ y: "" }))).accepted]).toEqual([
    "both",
    false,
  ]);
  expect(await repair.submit(commit({ x: "", y: "" }))).toMatchObject({ accepted: true, state: "completed" });
  expect((await server.get("/api/work/task/both")).task).toMatchObject({
    state: "completed",
    landing: { files: 2 },
  });
  expect([landed(), (await lease()).task]).toEqual([["Do both."], null]);
});

test("a change that undoes an earlier task is refused unless the owner allows it, and then a recheck finds it", async () => {
  const { server, git, commit, create, lease } = await startLanding();
  await create("one", "test -f x");
  await (await lease()).submit(commit({ x: "" }));
  await create("two", "test -f y");
  await create("three", "test -f y");
  const breaking = commit({ x: null, y: "" }, git("rev-parse", BRANCH));
  const [guarded, unguarded] = [await lease(), await lease({ keep_green: false }, server)];
  const refused = await guarded.submit(breaking);
  expect(refused.results).toMatchObject([
    { passed: true },
    { passed: false, invariant: "one stays done: test -f x succeeds" },
  ]);
  expect((await server.get(`/api/work/task/${refused.failure_task}`)).task.acceptance).toEqual([
    { command: "test -f y" },
  ]);
  expect((await unguarded.submit(breaking)).accepted).toBe(true);
  expect((await server.result("TASK_RECHECK", {})).regressions).toMatchObject([{ task_id: "one" }]);
});

test("after the workspace changes, the earlier one's tasks are neither reopened nor kept green", async () => {
  const [shop, blog] = [await startLanding({ shop: "" }), await startLanding({ blog: "" })];
  await shop.create("landed", "test -f cart");
  await (await shop.lease()).submit(shop.commit({ cart: "" }));
  await shop.create("in-place", "test -f shop", { protected: ["shop"] });
  await (await shop.lease({ branch: undefined })).submit();
  const recheck = (server) => server.result("TASK_RECHECK", {});
  expect(await recheck(shop.server)).toMatchObject({ checked: 2, regressions: [] });

  let server = await restart(shop.server, commandSettings(blog.top));
  await server.result("TASK_CREATE", { objective: "Post.", acceptance: [{ command: "test -f post" }] });
  const { id, lease_token } = await leaseAs(server, { branch: BRANCH });
  const commit = blog.commit({ post: "" });
  const { results } = await server.result("WORK_SUBMIT", { task_id: id, lease_token, commit });
  expect(results).toMatchObject([{ passed: true }]);
  const untouched = { regressions: [], protected_changed: [] };
  expect(await recheck(server)).toMatchObject({
    ...untouched,
    checked: 1,
    unchecked: ["landed", "in-place"],
  });

  const moved = join(temporaryFolder(), "moved");
  renameSync(shop.top, moved);
  server = await restart(server, commandSettings(moved));
  expect(await recheck(server)).toMatchObject({ ...untouched, checked: 2, unchecked: [id] });
  rmSync(join(moved, "shop"));
  expect((await recheck(server)).regressions).toMatchObject([{ task_id: "in-place" }]);
});

test("a task that was accepted with no workspace is still rechecked once the server has one", async () => {
  const first = await startServer();
  await first.result("TASK_CREATE", { objective: "Say it.", acceptance: [PASSES] });
  await (await leaseAs(first)).submit();
  const server = await restart(first, commandSettings(temporaryFolder()));
  expect(await server.result("TASK_RECHECK", {})).toMatchObject({ checked: 1, unchecked: [] });
});

test("earlier tests run once each, stay replaced, and block nothing if they fail on the tip", async () => {
  const { server, worker, git, commit, create, lease } = await startLanding();
  const land = async (changes, ...how) =>
    (await lease(...how)).submit(commit(changes, git("rev-parse", BRANCH)));
  const runsOf = async (task) =>
    (await server.result("WORK_GET", { task_id: task })).receipts.filter(({ key }) => key === "LOCAL_EXEC")
      .length;
  await create("old", "test -f old");
  await land({ old: "" });
  for (const id of ["x", "same"]) {
    await create(id, "test -f x");
    await land({ x: id });
  }
  await create("new", "true", { replaces: ["old"] });
  expect((await land({ old: null })).results).toMatchObject([{ passed: true }]);
  expect([await runsOf("x"), await runsOf("same")]).toEqual([2, 1]);

  await create("careless", "true");
  const asked = await worker.request("POST", "/api/work/lease", { branch: BRANCH, keep_green: false });
  expect(asked.message).toContain("Only the owner");
  await land({ x: null }, { keep_green: false }, server);
  await create("later", "true");
  expect(await land({ y: "" })).toMatchObject({
    accepted: true,
    results: [
      { passed: true },
      { passed: false, blocking: false, invariant: "x stays done: test -f x succeeds" },
    ],
  });
  expect(await server.result("TASK_RECHECK", { task_id: "old" })).toMatchObject({
    regressions: [],
    replaced: ["old"],
  });
  await expect(create("typo", "true", { replaces: ["odl"] })).rejects.toThrow("odl, which does not exist");
});

test("an earlier task's test is run with the files that it protects, whatever later work does to them", async () => {
  const files = { "app/test/x": "test -f x\n", "app/test/help": "" };
  const { git, commit, create, lease } = await startLanding(files, "app");
  const all = 'for each in test/*; do [ ! -f "$each" ] || sh "$each" || exit 1; done';
  const change = (changes) => commit(changes, git("rev-parse", BRANCH));
  await create("one", all, { protected: ["./test/"] });
  await (await lease()).submit(commit({ "app/x": "" }));

  await create("two", all);
  const held = await lease();
  for (const emptied of ["", null])
    expect((await held.submit(change({ "app/x": null, "app/test/x": emptied }))).results).toMatchObject([
      { passed: true },
      {
        invariant: expect.stringContaining("one stays done"),
        message: expect.stringContaining("test as on"),
      },
    ]);
  const more = { "app/test/help": "helps() { true; }", "app/test/y": ". test/help; helps" };
  expect((await held.submit(change(more))).accepted).toBe(true);
  expect(git("show", `${BRANCH}:app/test/help`)).toBe(more["app/test/help"]);

  await create("three", all, { unprotected: ["test/x"] });
  expect((await (await lease()).submit(change({ "app/x": null, "app/test/x": null }))).accepted).toBe(true);
}, 120_000);

test.skipIf(!hasSandbox)("what one submission's tests leave in a cache is gone for the next", async () => {
  const { commit, create, lease } = await startLanding();
  const command = 'echo "$GOCACHE"; test -f "$GOCACHE/set-up" && sh code && test -f "$GOCACHE/left/passes"';
  await create("one", command, { setup: 'mkdir -p "$GOCACHE/left"; touch "$GOCACHE/set-up"' });
  const held = await lease();
  const leaves = 'cd "$GOCACHE/left" && touch passes && chmod a-w . && echo left; false';
  const [cache, said] = (await held.submit(commit({ code: leaves }))).results[0].output.split("\n");
  expect([said, existsSync(cache)]).toEqual(["left", false]);
  expect((await held.submit(commit({ code: "true" }))).accepted).toBe(false);
});

test("a test command is held to the tip's definition, through setup too, and for its own task alone", async () => {
  const manifest = (scripts, more) => ({ "package.json": JSON.stringify({ scripts, ...more }) });
  const scripts = { test: "sh check.sh" };
  const files = { ...manifest(scripts), "check.sh": "test -f done", "app/prepare": "" };
  const { git, commit, create, lease } = await startLanding(files, "app");
  await create("one", "npm test", { setup: "echo cache=.cache > ../.npmrc; sh prepare" });
  const held = await lease();
  for (const [changes, message] of [
    [manifest({ test: "true" }), "Put these back: ../package.json (scripts.test)."],
    [{ "node_modules/.bin/sh": "" }, "Put these back: ../node_modules/.bin/sh."],
    [{ "app/prepare": "echo true > ../check.sh" }, "Keep setup from changing these: ../check.sh."],
  ])
    expect((await held.submit(commit(changes))).results[0].message).toContain(message);
  const honest = { ...manifest({ ...scripts, lint: "true" }, { dependencies: { ms: "2" } }), done: "" };
  expect((await held.submit(commit(honest))).accepted).toBe(true);

  await create("other", "true");
  await create("freed", "npm test", { unprotected: ["../package.json"] });
  for (const test of ["sh ./check.sh", "true"])
    expect(
      (await (await lease()).submit(commit(manifest({ test }), git("rev-parse", BRANCH)))).accepted,
    ).toBe(true);
});

test("no change makes no commit, and a failed setup is named", async () => {
  const { first, create, lease, landed } = await startLanding();
  await create("done", "true");
  await create("unready", "true", { setup: "echo no lockfile >&2; exit 1" });
  expect((await (await lease()).submit(first)).landing).toMatchObject({
    commit: first,
    base: first,
    files: 0,
  });
  expect((await (await lease()).submit(first)).results).toMatchObject([
    { failure_class: "setup", output: "no lockfile\n" },
  ]);
  expect(landed()).toEqual([]);
});

test("a lease cannot get round its branch, and what cannot land costs no attempt", async () => {
  const { top, git, server, worker, commit, create, lease, leasing } = await startLanding();
  await create("one", "true");
  const tryLease = async (by, branch) =>
    (await by.request("POST", "/api/work/lease", { ...leasing, branch })).message;
  expect(await tryLease(worker, "release")).toContain("Only the owner");
  expect(await tryLease(server, "main")).toContain("is checked out");
  for (const branch of ["grammar/../main", "grammar/a b", "--force", "HEAD"])
    expect(await tryLease(server, branch)).toContain("not a branch's name");
  const held = await lease();
  for (const given of [undefined, "HEAD", "f".repeat(40)])
    expect(await held.submit(given)).toMatchObject({ error: "bad_arguments", argument: "commit" });
  git("checkout", "-q", BRANCH);
  expect((await held.submit(commit({ x: "" }))).message).toContain("is checked out");
  expect(existsSync(join(top, "x"))).toBe(false);
  expect(await held.release({ needs_owner: "It keeps hanging." })).toMatchObject({ state: "needs_owner" });
  expect((await server.get("/api/work/task/one")).task).toMatchObject({
    attempts: 0,
    reason: "It keeps hanging.",
    landing: null,
  });
});

test("a workspace outside any repository is named as the cause", async () => {
  const server = await startServer({ workspace: temporaryFolder(), allowExec: true });
  expect((await server.request("POST", "/api/work/lease", { branch: BRANCH })).message).toContain(
    "not in a git repository",
  );
});
