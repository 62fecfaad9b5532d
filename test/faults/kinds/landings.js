import { execFileSync } from "node:child_process";
import { mkdirSync, watch, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { RECOVERY_MS, within } from "../client.js";
import { absent, inState, repeated } from "../compare.js";
import { Program } from "../program.js";

const BRANCH = "grammar/accepted";
/** Enough that the run has another task while one waits for a lease whose answer was lost. */
const QUEUED = 2;
/** Every attempt changes the file, so work that landed twice would make two commits. */
const WORKER = `id=$(grep -oE 'land-n[0-9]+' "$GRAMMAR_TASK_FILE" | head -1); mkdir -p parts; echo $id >> parts/$id`;
const RUN = "work run --worktree --no-keep-green --ttl 8s --backoff 1s --agent runner".split(" ");

const gitIn = (folder, ...args) =>
  execFileSync("git", ["-C", folder, ...args], { encoding: "utf8", env: { PATH: process.env.PATH } }).trim();

export function makeRepository(folder) {
  mkdirSync(folder);
  writeFileSync(join(folder, "README"), "Parts.\n");
  gitIn(folder, "init", "--quiet", "--initial-branch=main");
  gitIn(folder, "config", "user.name", "Harness");
  gitIn(folder, "config", "user.email", "harness@example.com");
  gitIn(folder, "add", ".");
  gitIn(folder, "commit", "--quiet", "--message=Start");
  gitIn(folder, "branch", BRANCH);
  return folder;
}

/** Tasks that `grammar work run --worktree` gives to a shell script, and lands in a git repository. */
export class Landings {
  added = [];
  /** Those that a server has said are completed. */
  completed = new Set();
  callers = [[(id) => this.keepQueued(`land-${id}`), 400]];

  constructor(rig) {
    this.rig = rig;
  }

  async prepare() {
    const { front, folder, repository, programEnv, ownerKey, moments, undo } = this.rig;
    // Git takes a lock file just before it moves the branch.
    const watcher = watch(join(repository, ".git/refs/heads/grammar"), (_, name) => {
      if (name?.startsWith("accepted")) moments.emit("landings", front.server);
    });
    undo.push(() => watcher.close());
    await this.keepQueued("land-n0");
    this.program = new Program(this.rig, {
      args: [...RUN, "--", "sh", "-c", WORKER],
      cwd: repository,
      env: {
        ...programEnv,
        GRAMMAR_DATA: join(folder, "runner"),
        GRAMMAR_URL: front.url,
        TERMINAL_KEY: ownerKey,
      },
      greeting: "Started 1 worker",
    });
  }

  get hasSucceeded() {
    return this.completed.size > 0;
  }

  async keepQueued(task_id) {
    const { client, landingsOn: machine } = this.rig;
    const waiting = absent(this.added, this.completed);
    for (const id of waiting) {
      const { result } = await client.call("WORK_GET", { task_id: id });
      if (result?.task.state === "completed") this.completed.add(id);
    }
    if (waiting.length >= QUEUED) return;
    const task = {
      task_id,
      objective: task_id,
      machine,
      acceptance: [{ command: `test -f parts/${task_id}` }],
    };
    if ((await client.post("/api/work/task", task)).ok) this.added.push(task_id);
  }

  /** The run finishes every task with no help. */
  async settle(all) {
    const left = () =>
      all("select task_id, state, reason from tasks where task_id like 'land-%' and state != 'completed'");
    const isIdle = async () => (await left()).length === 0;
    if (!(await within(QUEUED * RECOVERY_MS, isIdle, 200)))
      this.rig.problems.push(`The run did not finish ${JSON.stringify(await left())}: ${this.program.log}`);
  }

  async check({ receipts, all, none }) {
    const git = (...args) =>
      gitIn(this.rig.repository, ...args)
        .split("\n")
        .filter(Boolean);
    const format = "--format=%H %(trailers:key=Grammar-Task,key=Grammar-Receipt,valueonly,separator=%x20)";
    const commits = git("log", format, `main..${BRANCH}`).map((line) => line.split(" "));
    const landed = commits.map(([commit, task]) => `${task} ${commit}`);
    const tasks = await all(
      "select task_id, landing from tasks where task_id like 'land-%' and state = 'completed'",
    );
    const ids = tasks.map(({ task_id }) => task_id);
    const recorded = tasks.map(({ task_id, landing }) => `${task_id} ${JSON.parse(landing)?.commit}`);
    const completions = await all("select task from audit where action = 'task_completed'");
    none("Acknowledged tasks that did not land", absent(this.added, ids));
    none("Completed tasks whose commit is not on the branch", absent(recorded, landed));
    none("Commits on the branch that completed no task", absent(landed, recorded));
    none("Tasks that landed twice", repeated(commits.map(([, task]) => task)));
    none("Tasks completed twice", repeated(completions.map(({ task }) => task)));
    none(
      "Landed work that the branch has lost",
      absent(
        ids,
        git("ls-tree", "-r", "--name-only", BRANCH).map((path) => basename(path)),
      ),
    );
    none("Landings left under way", await all("select task_id from landings_under_way"));
    none("Changes to the owner's checkout", git("status", "--porcelain"));
    const cutShort = inState(receipts, "WORK_SUBMIT", "interrupted").filter(({ task }) =>
      task?.startsWith("land-"),
    );
    const interrupted = new Set(cutShort.map(({ id }) => id));
    return {
      landed: commits.length,
      interrupted: interrupted.size,
      recoveredFromBranch: commits.filter(([, , receipt]) => interrupted.has(receipt)).length,
      runnerKills: this.program.kills,
    };
  }
}
