import { z } from "zod";
import { findToken } from "../../../kernel/authority/tokens/tokens.js";
import { type Caller, requireOwner } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import type { Database } from "../../../kernel/store/store.js";
import { Board, isFinished, requireTask } from "../board.js";
import { dropChildren, passDownPriority } from "../failures.js";
import { refuseDeadDependencies, reviseTask } from "../graph.js";
import { leaseScope } from "../leases.js";
import { AUTHORS_ONLY, EXAMPLE_TASK, type WorkParts } from "../parts.js";
import { fingerprintsOf } from "../protected.js";
import { SETUP_FIELD, SPEC_FIELDS, type Spec, specOf, taskId, withDefaults } from "../spec.js";
import type { TaskRecord } from "../tables.js";
import { refuseWorker, vetSpec } from "../vetting.js";
import { hashOf, isAuthor, type Task, taskView } from "../views.js";

const STEERS = { ...AUTHORS_ONLY, effect: "write" } as const;

/** A token steers only its own tasks: another's would run its tests on that other's authority. */
async function steerable(db: Database, caller: Caller, id: string): Promise<TaskRecord> {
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

export function taskSteering(parts: WorkParts) {
  const { ledger, host, authority } = parts;
  const steer = (
    id: string,
    context: CallContext,
    work: (board: Board, task: TaskRecord) => Promise<void>,
  ): Change<{ task: Task }> =>
    new Change((transaction) =>
      Board.change(ledger, transaction, async (board) => {
        const task = await steerable(board.db, context.caller, id);
        context.tieToTask(id);
        await work(board, task);
        return { task: taskView(await requireTask(board.db, id), true) };
      }),
    );

  return [
    capability({
      ...STEERS,
      key: "TASK_REVISE",
      what: "Change some of a task's fields. Earlier revisions are kept.",
      whenToUse: "a task's objective, tests, priority or dependencies are wrong.",
      args: {
        task_id: taskId,
        ...z.object(SPEC_FIELDS).partial().shape,
        expected_hash: z.string().optional().describe("the hash that you last read"),
        ...SETUP_FIELD,
      },
      example: `${EXAMPLE_TASK}|Signing in works with an empty cache`,
      tests: ["the task.", "expect task.revision > `1`"],
      misfit: "invalid",
      routes: ["PATCH /api/work/task/:task_id", "POST /api/work/task/:task_id/revise"],
      async run({ task_id, expected_hash, ...fields }, context) {
        const { caller, receipt } = context;
        const read = await steerable(ledger.store.db, caller, task_id);
        const spec = withDefaults({ ...specOf(read), ...fields });
        const {
          objective: _objective,
          detail: _detail,
          priority,
          max_attempts: _attempts,
          ...terms
        } = fields;
        // The task keeps its creator's authority, whoever revises it.
        await vetSpec(parts, await authority.callerNamed(read.creator), spec);
        const fingerprints = fields.protected
          ? await fingerprintsOf(host, spec.protected)
          : read.fingerprints;
        return steer(task_id, context, async (board, task) => {
          const current = { current_hash: hashOf(task), content: stringifyJson(specOf(task)) };
          for (const hash of [expected_hash ?? hashOf(read), hashOf(read)])
            requireUnchanged(`The task ${task_id}`, hash, current);
          await reviseTask(board, task, spec, receipt, { fingerprints });
          if (Object.keys(terms).length > 0) await dropChildren(board, task, "Its parent was revised.");
          if (priority !== undefined) await passDownPriority(board, task, receipt);
          const scope = JSON.stringify(leaseScope(spec).terms);
          if (task.lease_id)
            await board.db.updateTable("tokens").set({ scope }).where("id", "=", task.lease_id).execute();
        });
      },
    }),
    capability({
      ...STEERS,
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
      run: ({ task_id, adopt }, context) =>
        steer(task_id, context, async (board, task) => {
          if (!adopt && (await findToken(board.db, { id: task.creator }))?.refusal) {
            throw new GrammarError(
              "invalid",
              `The token that created ${task_id} has died.`,
              "Read its tests and capabilities, then retry it with adopt to lend them your authority.",
            );
          }
          await refuseDeadDependencies(board, specOf(task).depends_on);
          await dropChildren(board, task, "Its parent was retried.");
          const creator = adopt ? context.caller.actor : task.creator;
          await board.move(await requireTask(board.db, task_id), "open", {
            attempts: 0,
            lapses: 0,
            reason: null,
            creator,
          });
        }),
    }),
    capability({
      ...STEERS,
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
        steer(task_id, context, async (board, task) => {
          await board.move(task, "superseded", { superseded_by: by ?? null, reason });
          if (by && (await requireTask(board.db, by)).state === "superseded") {
            throw new GrammarError(
              "invalid",
              `${by} cannot replace it, being superseded too.`,
              "Name a task that can complete.",
            );
          }
          for (const id of await board.dependentsOf(task_id)) {
            const dependent = await requireTask(board.db, id);
            if (isFinished(dependent)) continue;
            if (by && isAuthor(context.caller, dependent))
              await reviseTask(board, dependent, repointed(dependent, task_id, by), context.receipt);
            else
              await board.move(dependent, "needs_owner", {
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
