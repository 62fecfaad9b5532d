import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { ChangeSize, Checkout, Repository } from "../../../kernel/host/executor.js";
import { type JsonObject, parseStored } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { Semaphore } from "../../../util/concurrency.js";
import { now } from "../../../util/time.js";
import { commandsIn } from "../definition/definition.js";
import { testMerge } from "../merge-tests.js";
import { differingPaths, protectedRefusal } from "../protected.js";
import { blocks, refusal, specOf, type TestResult } from "../spec.js";
import { isFinished, isOn, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import {
  activeLandings,
  finishLanding,
  recoverLandings,
  requireRepository,
  startLanding,
  type Target,
} from "./state.js";

/** A landing starts again if the branch moves while its tests run, which only another program can cause. */
const MAX_ROUNDS = 10;

/**
 * @reference format Task landing
 * A lease that names a `branch` (for a token, under `grammar/`) gets `git: {repository, folder, branch, tip, notice}`,
 * and submits a `commit`. A missing branch starts at `HEAD`, and `notice` says why one lacks your newer commits. For
 * one submission at a time, the server:
 *
 * 1. Squashes it onto a clone of the tip, so no refused attempt enters the history. It refuses `conflicts`, new links
 *    that leave the repository, and LFS files or submodule commits that you lack. A submodule that you have checked out
 *    is first fetched from its `origin`, and you must add a new one yourself.
 * 2. Refuses changes to files that this task protects, or that another unfinished task protects, unless that task
 *    depends on this one.
 * 3. Runs `setup` and the tests. Commands and `exec` rows run in the clone, where `setup` must fetch any submodules.
 * 4. Runs the command tests of tasks that landed before, except those that a task `replaces`. If their protected files
 *    changed, they must also pass with the tip's copies, unless this task has them in `unprotected`. A test that
 *    already fails on the tip is reported with `blocking: false`, and refuses nothing.
 * 5. Advances the branch by compare-and-swap, starting again if it has moved, and records `landing: {branch, commit,
 *    base, submitted, files, insertions, deletions, at, repository}`.
 *
 * A repair (the child task that a refusal opens) is held to all of its root task's tests, and completes that task too.
 * After a crash or a lost link to a machine, the task completes if its commit is on the branch, and otherwise can be
 * submitted again.
 */

export interface Submission {
  task: TaskRecord;
  /** The task whose tests are run: `task`, or the one that it repairs. Revising it ends its repairs, so `confirm` throws. */
  root: TaskRecord;
  target: Target;
  commit: string;
  evidence: JsonObject;
  context: CallContext;
  /** Throws unless the lease still holds the task as it was tested. */
  confirm(writer: TaskWriter): Promise<TaskRecord>;
}

type Site = { repository: Repository; path: string };

type TestedMerge = { results: TestResult[]; passed?: { commit: string; size: ChangeSize } };

/** Merges commits onto their branches, one at a time for each, so that none is tested against a tip that is about to move. */
export class Lander {
  private readonly locks = new Map<string, Semaphore>();

  constructor(private readonly services: Services) {}

  /** Gives the tests' results. If they all passed, the commit has landed and the task is completed. */
  land(submission: Submission): Promise<TestResult[]> {
    const { branch } = submission.target;
    const { machine } = submission.root;
    const name = JSON.stringify([machine, branch]);
    const lock = this.locks.get(name) ?? new Semaphore(1);
    this.locks.set(name, lock);
    return lock.run(submission.context.signal, async () => {
      const repository = requireRepository(await this.services.executors.on(machine));
      // One that was cut off may be on the branch, and its tests must then stay green.
      await recoverLandings(this.services, machine);
      const site = { repository, path: (await repository.place()).repository };
      for (let round = 0; round < MAX_ROUNDS; round++) {
        await TaskWriter.commit(this.services.ledger, submission.confirm);
        const base = await repository.requireTip(branch);
        const checkout = await repository.checkOut(base);
        const { results, passed } = await this.mergeAndTest(submission, repository, base, checkout).finally(
          () => checkout.remove(),
        );
        if (!passed || (await this.advance(submission, site, base, passed, results))) return results;
      }
      throw new GrammarError(
        "unavailable",
        `The branch ${branch} moved ${MAX_ROUNDS} times while the tests ran.`,
        "Submit again when nothing else is writing to it.",
      );
    });
  }

  private async mergeAndTest(
    { task, root, target, commit, evidence, context }: Submission,
    repository: Repository,
    base: string,
    checkout: Checkout,
  ): Promise<TestedMerge> {
    const { ledger, authority, directory, executors } = this.services;
    const spec = specOf(root);
    const { machine } = root;
    const fingerprint = async () => (spec.protected.length > 0 ? checkout.fingerprint(spec.protected) : {});
    const before = await fingerprint();
    const definition = await checkout.tracer.trace(commandsIn(spec));
    const merged = await checkout.merge(commit, messageOf(root, context.receipt));
    if ("conflicts" in merged) {
      const { conflicts } = merged;
      const message = `Merge ${target.branch} into your work, and resolve: ${conflicts.slice(0, 50).join(", ")}.`;
      return {
        results: [
          { ...refusal("conflict", "merge", `the change merges onto ${target.branch}`, message), conflicts },
        ],
      };
    }
    if ("unsafe" in merged) {
      const message = `${merged.unsafe.slice(0, 50).join("; ")}.`;
      return {
        results: [
          refusal("expectation", "merge", "the change needs nothing outside the repository", message),
        ],
      };
    }
    const own = differingPaths([before], await fingerprint());
    const changed = own.length > 0 ? own : await protectedByOthers(ledger.store.db, root, merged.altered);
    if (changed.length > 0) return { results: [protectedRefusal(changed)] };

    const creator = await authority.callerNamed(root.creator);
    const destination = { machine, branch: target.branch };
    const keepGreen = target.keep_green && merged.size.files > 0 ? destination : undefined;
    const results = await testMerge(
      this.services,
      {
        task: root,
        checkout,
        altered: merged.altered,
        definition,
        keepGreen,
        checkOutTip: () => repository.checkOut(base),
      },
      { directory, executors, context, creator, task: task.task_id, machine, evidence },
    );
    // Setting up and testing may add files beside the protected ones, but not change them.
    const tampered = differingPaths([before], await fingerprint()).filter((path) =>
      Object.hasOwn(before, path),
    );
    if (tampered.length > 0) return { results: [protectedRefusal(tampered)] };
    return { results, passed: results.some(blocks) ? undefined : merged };
  }

  private async advance(
    { root, target: { branch }, commit: submitted, evidence, context, confirm }: Submission,
    { repository, path }: Site,
    base: string,
    { commit, size }: NonNullable<TestedMerge["passed"]>,
    results: TestResult[],
  ): Promise<boolean> {
    const machine = root.machine ?? undefined;
    const { receipt } = context;
    const landing = { branch, commit, base, submitted, ...size, at: now(), repository: path };
    const outcome = { machine, repository: path, landing, evidence, results };
    context.signal.throwIfAborted();
    activeLandings(this.services.ledger).add(receipt);
    try {
      await TaskWriter.commit(this.services.ledger, async (writer) =>
        startLanding(writer, await confirm(writer), receipt, outcome),
      );
      const hasLanded = await repository.advance(branch, base, commit);
      await finishLanding(this.services, receipt, hasLanded);
      return hasLanded;
    } finally {
      activeLandings(this.services.ledger).delete(receipt);
    }
  }
}

const messageOf = ({ task_id, objective }: TaskRecord, receipt: string): string =>
  `${objective.replace(/[\s\p{Cc}]+/gu, " ")}\n\nGrammar-Task: ${task_id}\nGrammar-Receipt: ${receipt}\n`;

/** The altered files that an unfinished task protects. A task that waits for this one expects its changes. */
async function protectedByOthers(
  db: Database,
  { task_id, machine }: TaskRecord,
  altered: string[],
): Promise<string[]> {
  if (altered.length === 0) return [];
  const edges = await db.selectFrom("task_dependencies").selectAll().execute();
  const exempt = new Set([task_id]);
  const dependents = new Map<string, string[]>();
  for (const edge of edges)
    dependents.set(edge.depends_on, [...(dependents.get(edge.depends_on) ?? []), edge.task_id]);
  for (const id of exempt) for (const dependent of dependents.get(id) ?? []) exempt.add(dependent);
  const others = await db
    .selectFrom("tasks")
    .select(["task_id", "state", "fingerprints"])
    .where("parent_task", "is", null)
    .where("state", "!=", "completed")
    .where(isOn(machine))
    .where("fingerprints", "!=", "[{}]")
    .execute();
  const holders = new Map<string, string>();
  for (const other of others.filter((other) => !isFinished(other) && !exempt.has(other.task_id))) {
    const files = parseStored<JsonObject[]>(other.fingerprints).at(-1) ?? {};
    for (const path of altered) if (Object.hasOwn(files, path)) holders.set(path, other.task_id);
  }
  return [...holders].map(([path, holder]) => `${path} (protected by ${holder})`);
}
