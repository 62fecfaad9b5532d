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
import { LAST_FIELDS, SPEC_FIELDS, type Spec, specOf, taskId, withDefaults } from "../spec.js";
import { isFinished, requireTask, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { validateSpec } from "../validation.js";
import { hashOf, isAuthor, type Task, taskView } from "../views.js";
import { AUTHORS_ONLY, EXAMPLE_TASK, refuseWorker } from "./common.js";

const EDITS = { ...AUTHORS_ONLY, effect: "write" } as const;

/** A token may change only its own tasks, because a task's tests run on its creator's authority. */
async function requireEditable(db: Database, caller: Caller, id: string): Promise<TaskRecord> {
  refuseWorker(caller);
  const task = await requireTask(db, id);
  if (!isAuthor(caller, task)) requireOwner(caller, `change ${id}, which someone else created`);
  if (isFinished(task))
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
    id: string,
    context: CallContext,
    work: (writer: TaskWriter, task: TaskRecord) => Promise<void>,
  ): Change<{ task: Task }> =>
    TaskWriter.change(ledger, async (writer) => {
      const task = await requireEditable(writer.db, context.caller, id);
      context.tieToTask(id);
      await work(writer, task);
      return { task: taskView(await requireTask(writer.db, id), true) };
    });

  return [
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
      },
      example: `${EXAMPLE_TASK}|Signing in works with an empty cache`,
      tests: ["the task.", "expect task.revision > `1`"],
      misfit: "invalid",
      routes: ["PATCH /api/work/task/:task_id", "POST /api/work/task/:task_id/revise"],
      largeBody: true,
      async run({ task_id, expected_hash, ...fields }, context) {
        const { caller, receipt } = context;
        const read = await requireEditable(ledger.store.db, caller, task_id);
        const spec = withDefaults({ ...specOf(read), ...fields });
        const {
          objective: _objective,
          detail: _detail,
          priority,
          max_attempts: _attempts,
          ...affectingTests
        } = fields;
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
        return editTask(task_id, context, async (writer, task) => {
          const current = { current_hash: hashOf(task), content: stringifyJson(specOf(task)) };
          for (const hash of [expected_hash ?? hashOf(read), hashOf(read)])
            requireUnchanged(`The task ${task_id}`, hash, current);
          if (isMoved) await refuseWhileLanding(writer.db, task_id);
          await reviseTask(writer, task, spec, receipt, { fingerprints, ...redefined });
          if (Object.keys(affectingTests).length > 0)
            await dropChildren(writer, task, "Its parent was revised.");
          // Its worker has the other computer's files.
          if (isMoved && task.lease_id) await writer.setState(task, "open");
          if (priority !== undefined) await passDownPriority(writer, task, receipt);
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
      },
      example: EXAMPLE_TASK,
      tests: ["the task.", "expect task.state == 'open'"],
      routes: ["POST /api/work/task/:task_id/retry"],
      async run({ task_id, adopt }, context) {
        const read = await requireEditable(ledger.store.db, context.caller, task_id);
        const definition = read.definition && (await takeDefinition(executors, specOf(read)));
        return editTask(task_id, context, async (writer, task) => {
          if (!adopt && (await findToken(writer.db, { id: task.creator }))?.refusal) {
            throw new GrammarError(
              "invalid",
              `The token that created ${task_id} has died.`,
              "Read its tests and capabilities, then retry it with adopt to lend them your authority.",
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
      key: "TASK_SUPERSEDE",
      what: "Close a task without completing it, perhaps in favour of another.",
      whenToUse: "a task is no longer wanted, or another replaces it.",
      args: {
        task_id: taskId,
        by: taskId.optional().describe("the task that its dependents should wait for instead"),
        reason: z.string().max(2000).optional().describe("why"),
      },
      example: `${EXAMPLE_TASK}||Signing in is being removed.`,
      tests: ["the task.", "expect task.state == 'superseded'"],
      effect: "destructive",
      routes: ["POST /api/work/task/:task_id/supersede"],
      run: ({ task_id, by, reason = null }, context) =>
        editTask(task_id, context, async (writer, task) => {
          await writer.setState(task, "superseded", { superseded_by: by ?? null, reason });
          if (by && (await requireTask(writer.db, by)).state === "superseded") {
            throw new GrammarError(
              "invalid",
              `${by} cannot replace it, being superseded too.`,
              "Name a task that can complete.",
            );
          }
          for (const id of await writer.dependentsOf(task_id)) {
            const dependent = await requireTask(writer.db, id);
            if (isFinished(dependent)) continue;
            if (by && isAuthor(context.caller, dependent))
              await reviseTask(writer, dependent, repointed(dependent, task_id, by), context.receipt);
            else
              await writer.setState(dependent, "needs_owner", {
                reason: `It depends on ${task_id}, which was superseded. Revise its depends_on, then retry it.`,
              });
          }
        }),
    }),
  ];
}

function repointed(task: TaskRecord, from: string, to: string): Spec {
  const spec = specOf(task);
  return withDefaults({
    ...spec,
    depends_on: spec.depends_on.map((id) => (id === from ? to : id)).filter((id) => id !== task.task_id),
  });
}
