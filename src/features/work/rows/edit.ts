import { z } from "zod";
import { findToken } from "../../../kernel/authority/tokens.js";
import { type Caller, requireOwner } from "../../../kernel/caller.js";
import { type Change, capability } from "../../../kernel/capability.js";
import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { takeDefinition } from "../definition/workspace.js";
import { dropChildren, passDownPriority, refuseDeadDependencies, reviseTask } from "../graph.js";
import { refuseWhileLanding } from "../landing/state.js";
import { leaseScope } from "../leases.js";
import { checkMachine } from "../machines.js";
import { checkPaths, fingerprintsOf } from "../protected.js";
import { dropsRepairs, LAST_FIELDS, SPEC_FIELDS, specOf, taskId, withDefaults } from "../spec.js";
import { isFinished, repairsOf, requireTask, TaskWriter } from "../store.js";
import { supersede } from "../supersede.js";
import type { TaskRecord } from "../tables.js";
import { validateSpec } from "../validation.js";
import { hashOf, isAuthor, stateHashOf, type Task, taskView } from "../views.js";
import { AUTHORS_ONLY, EXAMPLE_TASK, refuseWorker } from "./common.js";

const EDITS = { ...AUTHORS_ONLY, effect: "write" } as const;

interface Edit {
  task_id: string;
  expected_state_hash?: string;
  /** A task that was superseded with no successor can still give its dependents one. */
  isHandingOver?: boolean;
}

const stateHash = z
  .string()
  .optional()
  .describe("the state_hash that you last read; if the task has moved on since, nothing changes");

async function requireStateHash(db: Database, id: string, expected: string | undefined): Promise<void> {
  if (expected === undefined) return;
  const task = await requireTask(db, id);
  const state_hash = stateHashOf(task, await repairsOf(db, id));
  if (state_hash === expected) return;
  throw new GrammarError(
    "STALE",
    `${id} has changed since you read it, and is now ${task.state}.`,
    "Read it again with WORK_GET, and decide afresh.",
    { state: task.state, state_hash },
  );
}

/** A token may change only its own tasks, because a task's tests run on its creator's authority. */
async function requireEditable(
  db: Database,
  caller: Caller,
  { task_id: id, expected_state_hash, isHandingOver }: Edit,
): Promise<TaskRecord> {
  refuseWorker(caller);
  const task = await requireTask(db, id);
  if (!isAuthor(caller, task)) requireOwner(caller, `change ${id}, which someone else created`);
  await requireStateHash(db, id, expected_state_hash);
  if (isFinished(task) && !(isHandingOver && task.state === "superseded" && !task.superseded_by))
    throw new GrammarError(
      "invalid",
      `${id} is ${task.state}, and can no longer change.`,
      "Create a new task.",
    );
  return task;
}

export function editRows(services: Services) {
  const { ledger, executors, authority, directory } = services;
  const editTask = (
    edit: Edit,
    context: CallContext,
    work: (writer: TaskWriter, task: TaskRecord) => Promise<void>,
  ): Change<{ task: Task }> =>
    TaskWriter.change(ledger, async (writer) => {
      const task = await requireEditable(writer.db, context.caller, edit);
      context.tieToTask(task.task_id);
      await work(writer, task);
      return { task: taskView(await requireTask(writer.db, task.task_id), true) };
    });

  return [
    /**
     * @reference row TASK_REVISE
     * Naming any field but `objective`, `detail`, `priority` or `max_attempts` drops the task's repairs, and another
     * `machine` also ends its lease. Naming `protected` again takes the files as they are now.
     */
    capability({
      ...EDITS,
      key: "TASK_REVISE",
      what: "Change some of a task's fields. Earlier revisions are kept.",
      whenToUse: "a task's objective, tests, priority or dependencies are wrong.",
      args: {
        task_id: taskId,
        ...z.object(SPEC_FIELDS).partial().shape,
        expected_hash: z.string().optional().describe("the hash that you last read"),
        ...LAST_FIELDS,
        expected_state_hash: stateHash,
      },
      example: `${EXAMPLE_TASK}|Signing in works with an empty cache`,
      tests: ["the task.", "expect task.revision > `1`"],
      misfit: "invalid",
      routes: ["PATCH /api/work/task/:task_id", "POST /api/work/task/:task_id/revise"],
      largeBody: true,
      async run({ task_id, expected_hash, expected_state_hash, ...fields }, context) {
        const edit = { task_id, expected_state_hash };
        const { caller, receipt } = context;
        const read = await requireEditable(ledger.store.db, caller, edit);
        const spec = withDefaults({ ...specOf(read), ...fields });
        const isMoved = (spec.machine ?? null) !== read.machine;
        if (isMoved && read.parent_task)
          throw new GrammarError(
            "invalid",
            `${task_id} is a repair, which stays on the machine of its task.`,
            `Revise ${read.parent_task} instead.`,
            { argument: "machine" },
          );
        await checkMachine(services, caller, spec);
        if (fields.protected || fields.unprotected) await checkPaths(directory, caller, specOf(read), spec);
        else if (isMoved) await checkPaths(directory, caller, spec);
        // The task keeps its creator's authority, whoever revises it.
        await validateSpec(services, await authority.callerNamed(read.creator), spec);
        const fingerprints =
          fields.protected || isMoved ? await fingerprintsOf(executors, spec) : read.fingerprints;
        const isRedefined = read.definition !== null && (fields.acceptance ?? fields.setup) !== undefined;
        const redefined = isMoved
          ? { definition: null }
          : isRedefined && { definition: await takeDefinition(executors, spec) };
        return editTask(edit, context, async (writer, task) => {
          const current = { current_hash: hashOf(task), content: stringifyJson(specOf(task)) };
          for (const hash of [expected_hash ?? hashOf(read), hashOf(read)])
            requireUnchanged(`The task ${task_id}`, hash, current);
          if (isMoved) await refuseWhileLanding(writer.db, task_id);
          await reviseTask(writer, task, spec, receipt, { fingerprints, ...redefined });
          if (dropsRepairs(fields)) await dropChildren(writer, task, "Its parent was revised.");
          // Its worker has the other computer's files.
          if (isMoved && task.lease_id) await writer.setState(task, "open");
          if (fields.priority !== undefined) await passDownPriority(writer, task, receipt);
          const scope = JSON.stringify(leaseScope(spec).terms);
          if (task.lease_id)
            await writer.db.updateTable("tokens").set({ scope }).where("id", "=", task.lease_id).execute();
        });
      },
    }),
    capability({
      ...EDITS,
      key: "TASK_RETRY",
      what: "Put a task back in the queue with fresh attempts, ending its lease and dropping its repairs.",
      whenToUse: "a task needs the owner, and you have mended the cause.",
      args: {
        task_id: taskId,
        adopt: z
          .boolean()
          .default(false)
          .describe("run its tests and lend its capabilities on your authority from now on"),
        expected_state_hash: stateHash,
      },
      example: EXAMPLE_TASK,
      tests: ["the task.", "expect task.state == 'open'"],
      routes: ["POST /api/work/task/:task_id/retry"],
      async run({ adopt, ...edit }, context) {
        const { task_id } = edit;
        const read = await requireEditable(ledger.store.db, context.caller, edit);
        const definition = read.definition && (await takeDefinition(executors, specOf(read)));
        return editTask(edit, context, async (writer, task) => {
          if (!adopt && (await findToken(writer.db, { id: task.creator }))?.refusal) {
            throw new GrammarError(
              "invalid",
              `The token that created ${task_id} has died.`,
              "Read its tests and capabilities, then retry it with adopt to lend them your authority.",
              { argument: "adopt" },
            );
          }
          await refuseDeadDependencies(writer, specOf(task).depends_on);
          await dropChildren(writer, task, "Its parent was retried.");
          const creator = adopt ? context.caller.actor : task.creator;
          await writer.setState(await requireTask(writer.db, task_id), "open", {
            attempts: 0,
            lapses: 0,
            reason: null,
            creator,
            definition,
          });
        });
      },
    }),
    capability({
      ...EDITS,
      key: "TASK_RELEASE",
      what: "End a worker's lease on your task. Its attempts and repairs are kept.",
      whenToUse: "a worker is stuck or gone, and another should get the task now.",
      args: { task_id: taskId, expected_state_hash: stateHash },
      example: EXAMPLE_TASK,
      tests: ["the task.", "expect task.state != 'leased'"],
      tier: "deep",
      run: (edit, context) =>
        editTask(edit, context, async (writer, task) => {
          if (task.state !== "leased")
            throw new GrammarError(
              "invalid",
              `Nobody holds ${task.task_id}, which is ${task.state}.`,
              "There is no lease to end.",
            );
          await refuseWhileLanding(writer.db, task.task_id);
          await writer.setState(task, "open");
        }),
    }),
    /**
     * @reference row TASK_SUPERSEDE
     * With neither `by` nor `unblock`, its dependents need the owner until it is called again with one.
     */
    capability({
      ...EDITS,
      key: "TASK_SUPERSEDE",
      what: "Close a task without completing it, perhaps in favour of another.",
      whenToUse: "a task is no longer wanted, or another replaces it.",
      args: {
        task_id: taskId,
        by: taskId.optional().describe("the task that its dependents should wait for instead"),
        reason: z.string().max(2000).optional().meta({ description: "why", "x-rest": true }),
        unblock: z
          .boolean()
          .default(false)
          .describe("with no replacement, let its dependents go on without it"),
        expected_state_hash: stateHash,
        expected_dependents: z.string().optional().describe("the dependents_hash that you last read"),
      },
      example: `${EXAMPLE_TASK}||Signing in is being removed.`,
      tests: ["the task.", "expect task.state == 'superseded'"],
      effect: "destructive",
      routes: ["POST /api/work/task/:task_id/supersede"],
      run: ({ by, reason, unblock, expected_dependents, ...edit }, context) =>
        editTask({ ...edit, isHandingOver: unblock || by !== undefined }, context, (writer, task) =>
          supersede(writer, task, { by, reason, unblock, expected_dependents }, context),
        ),
    }),
  ];
}
