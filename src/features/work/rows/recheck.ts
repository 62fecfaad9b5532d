import { z } from "zod";
import { tokenOf } from "../../../kernel/authority/token-caller.js";
import { capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type JsonObject, parseStored, stringifyJson } from "../../../kernel/json.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Services } from "../../../services.js";
import { runSpec, type TestRun } from "../acceptance.js";
import { findingsOf, openChildren } from "../graph.js";
import { destinationOf, replacedOn } from "../keep-green.js";
import { type Landing, landingOf } from "../landing/state.js";
import { isMachineAway } from "../machines.js";
import { changedPaths, fingerprintsOf } from "../protected.js";
import { type Spec, specOf, type TestResult, taskId } from "../spec.js";
import { requireTask, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { wasAcceptedElsewhere } from "../workspaces.js";
import { AUTHORS_ONLY, refuseWorker } from "./common.js";

export function recheckRow(services: Services) {
  const { ledger, store, authority, directory, executors } = services;

  /** Work that landed is on its branch, and may never have been in the workspace. */
  async function runOnBranch(landing: Landing, spec: Spec, run: TestRun): Promise<TestResult[] | undefined> {
    const { repository } = await executors.on(run.machine);
    const tip = await repository?.tip(landing.branch).catch(() => undefined);
    if (!repository || !tip) return undefined;
    const isElsewhere = landing.repository !== (await repository.place()).repository;
    // A repository that has only moved still has the commit.
    if (isElsewhere && !(await repository.obtain(landing.commit, run.task ?? ""))) return undefined;
    const checkout = await repository.checkOut(tip);
    return runSpec(spec, { ...run, cwd: checkout.folder }).finally(() => checkout.remove());
  }

  /** Its protected files that have changed since, or undefined if its files are not here. */
  async function changedSince(task: TaskRecord): Promise<string[] | undefined> {
    if (task.landing) return [];
    return (await wasAcceptedElsewhere(services, task)) ? undefined : changedPaths(executors, task);
  }

  /** Gives the children that a regression opened, or undefined when the tests could not run. */
  async function recheck(checked: TaskRecord, context: CallContext): Promise<string[] | undefined> {
    const { task_id } = checked;
    const spec = specOf(checked);
    const creator = await authority.callerNamed(checked.creator);
    if (tokenOf(creator)?.refusal) return undefined;
    const evidence = parseStored<JsonObject>(checked.evidence ?? "{}");
    const run = { directory, executors, context, creator, task: task_id, machine: checked.machine, evidence };
    const landing = landingOf(checked);
    const results = landing ? await runOnBranch(landing, spec, run) : await runSpec(spec, run);
    if (!results) return undefined;
    const findings = findingsOf(spec, results);
    if (findings.length === 0) return [];
    if (!results.some(({ status }) => status === "failed")) return undefined;
    // Later tasks may rightly have changed these files, or may have broken them, so the repair allows either.
    const fingerprints = await fingerprintsOf(executors, spec, checked.fingerprints);
    return TaskWriter.commit(ledger, async (writer) => {
      const task = await requireTask(writer.db, task_id);
      if (task.completed_at !== checked.completed_at) return [];
      await writer.update(task, { results: stringifyJson(results), fingerprints, attempts: 0 });
      const children = await openChildren(writer, task, findings, context.receipt);
      await writer.setState(task, "open");
      return children;
    });
  }

  /**
   * @reference row TASK_RECHECK
   * Landed work is tested on its branch's tip. A task that has regressed becomes `repair_required`. Changed files are
   * listed as `protected_changed`. A task is `unchecked` if its tests could not run, or if it was accepted in another
   * workspace or repository than its computer has now. A task is tested in any workspace if it only fetches URLs, if it
   * only calls rows and was accepted with no workspace, or if version 0.1.0 accepted it without landing.
   */
  return capability({
    ...AUTHORS_ONLY,
    key: "TASK_RECHECK",
    what: "Run completed tasks' tests again. Each regression becomes a child task.",
    whenToUse: "later work may have broken what was done before.",
    args: {
      task_id: taskId.optional().describe("only this task"),
      limit: z.int().min(1).max(10_000).default(1000).describe("how many tasks"),
      cursor: z.int().optional().describe("the next of the previous run"),
    },
    example: "",
    tests: ["how many were checked, and the regressions.", "expect type(regressions) == 'array'"],
    effect: "write",
    reachesOutside: true,
    timeoutMs: MAX_TIMEOUT_MS,
    routes: ["POST /api/work/recheck"],
    async run({ task_id, limit, cursor = 0 }, context) {
      const { caller } = context;
      refuseWorker(caller);
      // A repair's tests are among its parent's.
      let completed = store.db
        .selectFrom("tasks")
        .where("state", "=", "completed")
        .where("parent_task", "is", null);
      if (task_id) {
        const { state } = await requireTask(store.db, task_id);
        if (state !== "completed")
          throw new GrammarError(
            "invalid",
            `${task_id} is ${state}, not completed.`,
            "Recheck it once it has completed.",
          );
        completed = completed.where("task_id", "=", task_id);
      }
      if (caller.kind !== "owner") completed = completed.where("creator", "=", caller.actor);
      const tasks = await completed
        .selectAll()
        .where("seq", ">=", cursor)
        .orderBy("seq")
        .limit(limit + 1)
        .execute();
      const regressions: { task_id: string; failure_task?: string; failure_tasks: string[] }[] = [];
      const unchecked: string[] = [];
      const protected_changed: { task_id: string; paths: string[] }[] = [];
      const replaced: string[] = [];
      const replacedByDestination = new Map<string, Set<string>>();
      for (const task of tasks.slice(0, limit)) {
        const destination = destinationOf(task);
        const name = JSON.stringify(destination);
        if (!replacedByDestination.has(name))
          replacedByDestination.set(name, await replacedOn(store.db, destination));
        if (replacedByDestination.get(name)?.has(task.task_id)) {
          replaced.push(task.task_id);
          continue;
        }
        // A machine that is away or removed leaves the other computers' tasks to be checked.
        const skip = (error: unknown): undefined => {
          context.signal.throwIfAborted();
          if (!(task.machine ? error instanceof GrammarError : isMachineAway(error))) throw error;
        };
        const paths = await changedSince(task).catch(skip);
        if (paths?.length) protected_changed.push({ task_id: task.task_id, paths });
        const children = paths && (await recheck(task, context).catch(skip));
        if (!children) unchecked.push(task.task_id);
        else if (children.length > 0)
          regressions.push({ task_id: task.task_id, failure_task: children[0], failure_tasks: children });
      }
      return {
        checked: Math.min(tasks.length, limit) - unchecked.length - replaced.length,
        regressions,
        unchecked,
        replaced,
        protected_changed,
        next: tasks[limit]?.seq ?? null,
      };
    },
  });
}
