import { tokenOf } from "../../kernel/authority/token-caller.js";
import { canonicalJson } from "../../kernel/hash.js";
import { type JsonObject, parseStored } from "../../kernel/json.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { runSpec, type TestRun } from "./acceptance.js";
import { isUnder, workspacePath } from "./definition/files.js";
import { namesRequiredBy } from "./evidence.js";
import { landingOf, requireRepository } from "./landing/state.js";
import { type AcceptanceTest, blocks, checksOf, hiddenInvariant, specOf, type TestResult } from "./spec.js";
import { isOn } from "./store.js";
import type { TaskRecord } from "./tables.js";

/** Where work is accepted: on a branch, or with none in the workspace. */
export type Destination = { machine: string | null; branch?: string };

export const destinationOf = (task: TaskRecord): Destination => ({
  machine: task.machine,
  branch: landingOf(task)?.branch,
});

/** The tasks whose work was accepted there, oldest first. */
async function acceptedOn(db: Database, { machine, branch }: Destination): Promise<TaskRecord[]> {
  const tasks = await db
    .selectFrom("tasks")
    .selectAll()
    .where("parent_task", "is", null)
    .where((column) => (branch ? column("landing", "is not", null) : column("state", "=", "completed")))
    .where(isOn(machine))
    .orderBy("seq")
    .execute();
  return tasks.filter((task) => landingOf(task)?.branch === branch);
}

/** A computer may have had other repositories. One at another path is this one if work there began on a commit of this. */
async function landedHere(
  { executors }: Services,
  tasks: TaskRecord[],
  machine: string | null,
): Promise<TaskRecord[]> {
  const repository = requireRepository(await executors.on(machine));
  const isHere = new Map([[(await repository.place()).repository, true]]);
  const here: TaskRecord[] = [];
  for (const task of tasks) {
    const { base = "", repository: origin = base } = landingOf(task) ?? {};
    if (!isHere.has(origin)) isHere.set(origin, await repository.obtain(base, task.task_id));
    if (isHere.get(origin)) here.push(task);
  }
  return here;
}

const replacedBy = (tasks: TaskRecord[]): Set<string> =>
  new Set(tasks.flatMap((task) => specOf(task).replaces ?? []));

/** The tasks whose tests no longer count there. */
export const replacedOn = async (db: Database, destination: Destination): Promise<Set<string>> =>
  replacedBy(await acceptedOn(db, destination));

/** A checkout, with the setup commands that have run in it, so that each runs once. */
export class TestFolder {
  private readonly setups = new Map<string | undefined, TestResult | undefined>([[undefined, undefined]]);

  constructor(private readonly cwd: string) {}

  /** Gives its failure, if it failed. */
  async setUp(setup: string | undefined, run: TestRun): Promise<TestResult | undefined> {
    if (!this.setups.has(setup))
      this.setups.set(setup, (await runSpec({ setup, acceptance: [] }, { ...run, cwd: this.cwd }))[0]);
    return this.setups.get(setup);
  }

  async failureOf(
    test: AcceptanceTest,
    setup: string | undefined,
    run: TestRun,
  ): Promise<TestResult | undefined> {
    const failedSetup = await this.setUp(setup, run);
    return (
      failedSetup ??
      (await runSpec({ acceptance: [test] }, { ...run, cwd: this.cwd })).find(({ passed }) => !passed)
    );
  }
}

/** Tests with the same identity give the same result in one folder. */
function identityOf(test: AcceptanceTest, task: TaskRecord): string {
  const isOwn =
    /EVIDENCE|GRAMMAR_TASK_ID/.test(test.command ?? "") || namesRequiredBy(specOf(task)).length > 0;
  return canonicalJson([test.command?.trim() ?? null, checksOf(test), isOwn && task.task_id]);
}

/** A task's work, merged onto a branch. */
interface MergedWork {
  task: TaskRecord;
  destination: Destination;
  /** The files of the tip that it changes or deletes. */
  altered: string[];
  merged: TestFolder;
  /** Puts paths in `merged` back as they are on the tip. */
  restore(paths: string[]): Promise<void>;
  openTip(): Promise<TestFolder>;
}

/**
 * Runs the command tests of the tasks that landed on the branch before, and gives those that fail. Where the work
 * alters what such a task protected, they run again with the tip's files, so that emptying a test gains nothing.
 */
export async function regressions(services: Services, run: TestRun, work: MergedWork): Promise<TestResult[]> {
  const { task, destination } = work;
  const onBranch = await acceptedOn(services.ledger.store.db, destination);
  const accepted = await landedHere(services, onBranch, destination.machine);
  const replaced = replacedBy([...accepted, task]);
  const earlier = accepted.filter(({ task_id, state }) => state === "completed" && !replaced.has(task_id));
  const own = specOf(task).acceptance.map((test) => identityOf(test, task));
  const failures = await failuresOf(earlier, new Set(own), services, run, work);
  if (failures.some(blocks)) return failures;

  const open = (specOf(task).unprotected ?? []).map(workspacePath);
  const altered = work.altered.filter((file) => !open.some((path) => isUnder(path, file)));
  const alteredPathsOf = (other: TaskRecord): string[] =>
    specOf(other)
      .protected.map(workspacePath)
      .filter((path) => altered.some((file) => isUnder(path, file)));
  const affected = earlier.filter((other) => alteredPathsOf(other).length > 0);
  // With the whole workspace put back, there would be no work left to test.
  const paths = [...new Set(affected.flatMap(alteredPathsOf))].filter(Boolean);
  if (paths.length === 0) return failures;
  await work.restore(paths);
  const note = `It ran with ${paths.slice(0, 50).join(", ")} as on ${destination.branch}, since an earlier task protects that.`;
  const again = (await failuresOf(affected, new Set(), services, run, work)).filter(blocks);
  return [...failures, ...again.map((failure) => ({ ...failure, message: `${failure.message} ${note}` }))];
}

/** Runs each test that is not yet `seen`. One that fails on the tip as well is not this work's doing, and blocks nothing. */
async function failuresOf(
  tasks: TaskRecord[],
  seen: Set<string>,
  { authority }: Services,
  ownRun: TestRun,
  { destination: { branch }, merged, openTip }: MergedWork,
): Promise<TestResult[]> {
  const failures: TestResult[] = [];
  for (const other of tasks) {
    const { task_id } = other;
    const { acceptance, setup } = specOf(other);
    const creator = await authority.callerNamed(other.creator);
    const run = {
      ...ownRun,
      creator,
      task: task_id,
      evidence: parseStored<JsonObject>(other.evidence ?? "{}"),
    };
    for (const [index, written] of acceptance.entries()) {
      const identity = identityOf(written, other);
      if (!written.command || seen.has(identity)) continue;
      if (tokenOf(creator)?.refusal) {
        failures.push(unchecked(task_id));
        break;
      }
      seen.add(identity);
      const test = written.hidden ? { ...written, invariant: hiddenInvariant(written, index) } : written;
      const failure = await merged.failureOf(test, setup, run);
      if (!failure) continue;
      const invariant = `${task_id} stays done: ${failure.invariant}`;
      if (failures.some((each) => each.invariant === invariant && each.receipt === failure.receipt)) continue;
      const failsOnTip = await (await openTip()).failureOf(test, setup, run);
      const advice = failsOnTip
        ? `It fails on ${branch} without this change too.`
        : `It passes on ${branch}, so keep it passing. If this task is meant to end that, the owner can name ${task_id} in its \`replaces\`.`;
      const message = [failure.message, advice].filter(Boolean).join(" ");
      failures.push({ ...failure, invariant, message, blocking: failsOnTip ? false : undefined });
    }
  }
  return failures;
}

const unchecked = (id: string): TestResult => ({
  passed: false,
  status: "could_not_run",
  blocking: false,
  layer: "authority",
  invariant: `${id} stays done`,
  message: "Its tests cannot run, because the token that created it has died.",
});
