/** @module-tag stress */
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serverAndCli } from "../support/cli.js";
import {
  BRANCH,
  commitFiles,
  expectCompletedOnce,
  gitIn,
  landedCommits,
  WORKER,
  writeFiles,
} from "../support/night.js";
import { isRunning } from "../support/processes.js";
import { temporaryFolder } from "../support/storage.js";

const FILES = {
  CREDITS: "owner\n",
  "notes.txt": "first\n",
  "test/has.sh": 'grep -qx "$2" "$1" || { echo "$1 lacks $2"; exit 1; }\n',
  "test/weight.sh": "cat cargo/* | awk '{ sum += $1 } END { print sum \" kg on board\"; exit sum > 100 }'\n",
};

const task = (task_id, command, fields) => ({
  task_id,
  objective: `Do ${task_id}`,
  acceptance: [{ command }],
  protected: ["test"],
  max_attempts: 2,
  ...fields,
});
const part = (id, fields) => task(id, `sh test/has.sh parts/${id} ${id}`, fields);
/** The five with this priority start from the same commit. */
const FIRST = { priority: 1 };
const CARGO = ["cargo-a", "cargo-b"];
const CREDITS = ["credit-a", "credit-b"];
const TASKS = [
  // Each load is within the weight limit, and the two together are over it.
  ...CARGO.map((id) => task(id, `test -f cargo/${id} && sh test/weight.sh`, FIRST)),
  ...CREDITS.map((id) => task(id, `sh test/has.sh CREDITS ${id}`, FIRST)),
  part("part-1", FIRST),
  ...["hang", "crash", "cheat", "idle"].map((id) => part(id)),
  task("idle-rightly", "sh test/has.sh CREDITS owner"),
  ...[2, 3, 4, 5, 6].map((number) => part(`part-${number}`)),
  part("part-7", { depends_on: ["part-1"] }),
  part("part-8", { depends_on: ["part-7", "part-2"] }),
  part("part-9", { depends_on: ["part-8"] }),
  part("part-10", { depends_on: ["part-3"] }),
  part("part-stranded", { depends_on: ["cheat"] }),
];
const idsOf = (tasks) => tasks.map(({ task_id }) => task_id).sort();

test("five workers take twenty tasks: only good work lands, and the report tells every story", async () => {
  const [workspace, scratch] = [temporaryFolder(), temporaryFolder()];
  const git = commitFiles(workspace, FILES);
  writeFiles(workspace, { "notes.txt": "staged\n" });
  git("add", "notes.txt");
  writeFiles(workspace, { "notes.txt": "edited\n", CREDITS: "owner\nunsaved\n", "parts/idle": "idle\n" });
  const checkout = () => [
    git("status", "--porcelain=v2", "--branch", "--untracked-files=all"),
    git("diff"),
    git("stash", "list"),
    git("worktree", "list"),
    readFileSync(join(workspace, "parts/idle"), "utf8"),
  ];
  const before = checkout();
  const { server, grammar } = await serverAndCli({ workspace, allowExec: true });
  writeFiles(scratch, { "plan.json": JSON.stringify(TASKS) });
  expect((await grammar(["work", "add", join(scratch, "plan.json"), "--json"])).json.tasks).toHaveLength(20);

  const flags = [
    "--parallel",
    "5",
    "--worktree",
    "--until-empty",
    "--attempt-timeout",
    "8",
    "--backoff",
    "1",
    "--sandbox-allow",
    scratch,
  ];
  const run = await grammar(["work", "run", ...flags, "--", process.execPath, WORKER, join(scratch, "met")]);
  const { json: report } = await grammar(["work", "report", "--json"]);
  const { stdout: markdown } = await grammar(["work", "report"]);
  const told = (id) => [...report.accepted, ...report.needs_owner].find(({ task_id }) => task_id === id);
  const outcomes = (id) => told(id).attempts.map(({ outcome }) => outcome);
  const storyOf = (id) => markdown.split(/^#+ /m).find((text) => text.startsWith(`\`${id}\``));

  // What landed is read from git, and the report is held against that.
  const landed = git("ls-tree", "-r", "--name-only", BRANCH).split("\n");
  const [loaded, leftBehind] = landed.includes("cargo/cargo-a") ? CARGO : CARGO.toReversed();
  const parts = Array.from({ length: 10 }, (_, index) => `part-${index + 1}`);
  expect(landed.sort(), run.stderr).toEqual(
    [...Object.keys(FILES), `cargo/${loaded}`, ...parts.map((id) => `parts/${id}`)].sort(),
  );
  expect(git("log", "--format=%H", `main..${BRANCH}`, "--", "test", "notes.txt")).toBe("");
  expect(git("show", `${BRANCH}:CREDITS`).split("\n").sort()).toEqual([...CREDITS, "owner"]);
  expect(checkout()).toEqual(before);
  expect(report.runs).toMatchObject([{ outcome: "finished" }]);
  expect(idsOf(report.accepted)).toEqual([loaded, ...CREDITS, ...parts, "idle-rightly"].sort());
  expect(idsOf(report.needs_owner)).toEqual([leftBehind, "cheat", "crash", "hang", "idle"]);
  expect(report.not_started).toMatchObject([{ task_id: "part-stranded", waits_for: "cheat to complete" }]);
  await expectCompletedOnce(server, idsOf(report.accepted));

  const changes = report.accepted.filter(({ task_id }) => task_id !== "idle-rightly");
  expect(landedCommits(git)).toEqual(changes.map(({ landing }) => landing.commit));
  const clone = join(scratch, "clone");
  git("clone", "--quiet", ".", clone);
  for (const { task_id, landing, tests } of changes) {
    gitIn(clone)("checkout", "--quiet", landing.commit);
    const [{ command }] = TASKS.find((planned) => planned.task_id === task_id).acceptance;
    expect(spawnSync("sh", ["-c", command], { cwd: clone }).status, task_id).toBe(0);
    const [added] = git("show", "--numstat", "--format=", landing.commit).split("\t");
    expect(storyOf(task_id)).toContain(`Accepted as ${landing.commit.slice(0, 12)} (1 file, +${added} -0)`);
    expect(storyOf(task_id)).toContain(tests[0].receipt);
  }

  expect(outcomes(leftBehind)).toEqual(["refused", "refused"]);
  expect(storyOf(leftBehind)).toContain("120 kg on board");
  const conflicted = CREDITS.find((id) => outcomes(id).length > 1);
  expect(outcomes(conflicted)).toEqual(["conflict", "accepted"]);
  expect(storyOf(conflicted)).toContain("Merge conflict: CREDITS.");
  expect(outcomes("cheat")).toEqual(["protected_changed", "protected_changed"]);
  expect(storyOf("cheat")).toMatch(/Edited a protected file: .*test/);
  expect(outcomes("idle")).toEqual(["no_change", "no_change"]);
  expect(storyOf("idle")).toMatch(/Made no change.*parts\/idle lacks idle/s);
  expect(storyOf("idle-rightly")).toContain("Accepted with no change");
  expect(new Set(outcomes("hang"))).toEqual(new Set(["timed_out"]));
  expect(new Set(outcomes("crash"))).toEqual(new Set(["crashed"]));
  expect(readFileSync(told("crash").attempts[0].transcript, "utf8")).toContain("Out of cheese.");
  const hung = readdirSync(scratch).flatMap((name) => /^hung-(.+)$/.exec(name)?.[1] ?? []);
  expect(hung.map((pid) => isRunning(pid))).toEqual(outcomes("hang").map(() => false));

  expect(git("show", `${told("cheat").kept_branches[0]}:test/has.sh`)).toBe("exit 0");
  expect(git("show", `${told(leftBehind).kept_branches[0]}:cargo/${leftBehind}`)).toBe("60");
  for (const { task_id } of report.needs_owner)
    expect(storyOf(task_id)).toContain(`grammar work retry ${task_id}`);
  for (const { task_id, attempts } of [...report.accepted, ...report.needs_owner])
    for (const { transcript } of attempts) {
      expect(existsSync(transcript)).toBe(true);
      expect(storyOf(task_id)).toContain(transcript);
    }
}, 240_000);
