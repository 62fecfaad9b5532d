import { z } from "zod";
import { jsonObject, parseArguments } from "../../../kernel/arguments.js";
import { findToken } from "../../../kernel/authority/tokens.js";
import { type Caller, requireOwner } from "../../../kernel/caller.js";
import { type Change, capability } from "../../../kernel/capability.js";
import { requireUnchanged } from "../../../kernel/compare-and-swap.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type Json, stringifyJson } from "../../../kernel/json.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Database } from "../../../kernel/store/store.js";
import type { Services } from "../../../services.js";
import { runSpec } from "../acceptance.js";
import { takeDefinition } from "../definition/workspace.js";
import { namesRequiredBy } from "../evidence.js";
import {
  addTasks,
  dropChildren,
  type NewTask,
  passDownPriority,
  refuseDeadDependencies,
  reviseTask,
} from "../graph.js";
import { leaseScope } from "../leases.js";
import { fingerprintsOf } from "../protected.js";
import { LAST_FIELDS, SPEC_FIELDS, type Spec, specOf, taskId, withDefaults } from "../spec.js";
import { isFinished, requireTask, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { validateSpec } from "../validation.js";
import { hashOf, isAuthor, summaryOf, type Task, taskView } from "../views.js";
import { AUTHORS_ONLY, EXAMPLE_TASK, refuseWorker } from "./common.js";

const NEW_TASK = {
  ...SPEC_FIELDS,
  red_first: z.boolean().optional().describe("run the tests now, and refuse the task if they pass already"),
  task_id: taskId.optional().describe("a name for it; by default the server makes one"),
  ...LAST_FIELDS,
};
const newTask = z.strictObject(NEW_TASK);

/** Only `red_first` runs anything, and its tests have receipts of their own. */
const CREATES = { ...AUTHORS_ONLY, effect: "write", misfit: "invalid", timeoutMs: MAX_TIMEOUT_MS } as const;

export function createRows(services: Services) {
  const { ledger, host, directory } = services;

  async function create<Result extends Json>(
    drafts: z.output<typeof newTask>[],
    context: CallContext,
    answer: (tasks: TaskRecord[], warnings: string[]) => Result,
  ): Promise<Change<Result>> {
    const { caller: creator } = context;
    refuseWorker(creator);
    const tasks: NewTask[] = [];
    const warnings = new Set<string>();
    for (const { red_first, task_id, ...draft } of drafts) {
      const spec = withDefaults(draft);
      try {
        for (const warning of await validateSpec(services, creator, spec)) warnings.add(warning);
        // A test that needs evidence cannot pass before there is any.
        const canPass = red_first && namesRequiredBy({ ...spec, evidence_required: [] }).length === 0;
        if (
          canPass &&
          (await runSpec(spec, { directory, context, creator, evidence: {} })).every(({ passed }) => passed)
        ) {
          throw new GrammarError(
            "invalid",
            "The task's tests pass already, so they could not show that it was done.",
            "Write a test that fails now.",
            { ran: true },
          );
        }
        tasks.push({
          task_id,
          spec,
          creator: creator.actor,
          fingerprints: await fingerprintsOf(host, spec.protected),
        });
      } catch (error) {
        if (!(error instanceof GrammarError) || drafts.length === 1) throw error;
        throw new GrammarError(
          error.code,
          `${task_id ?? `tasks[${tasks.length}]`}: ${error.message}`,
          error.fix,
          error.details,
        );
      }
    }
    return TaskWriter.change(ledger, async (writer) => {
      const added: TaskRecord[] = [];
      for (const id of await addTasks(writer, tasks, context.receipt))
        added.push(await requireTask(writer.db, id));
      if (added[0] && added.length === 1) context.tieToTask(added[0].task_id);
      return answer(added, [...warnings]);
    });
  }

  return [
    capability({
      ...CREATES,
      key: "TASK_CREATE",
      what: "Create a task, with the tests that decide when it is done.",
      whenToUse: "there is work for an agent, and you can say how the server should check it.",
      args: NEW_TASK,
      example: 'Publish the notes|[{"call":"OBJECT_READ","args":["db:notes"],"expect":"contains \\"1.0\\""}]',
      tests: ["the task.", "expect task.state == 'open'"],
      routes: ["POST /api/work/task"],
      largeBody: true,
      run: (draft, context) =>
        create([draft], context, ([task], warnings) => ({
          task: taskView(task as TaskRecord, true),
          warnings,
        })),
    }),
    capability({
      ...CREATES,
      key: "TASK_IMPORT",
      what: "Create many tasks at once, all or nothing.",
      whenToUse:
        "a plan has several tasks. Give each a task_id, and they can depend on each other in any order.",
      args: {
        tasks: z
          .array(jsonObject)
          .min(1)
          .max(1000)
          .describe("the tasks, each with the fields of TASK_CREATE"),
      },
      example:
        '[{"task_id":"first","objective":"Say hello","acceptance":[{"call":"ECHO","args":["$evidence.word"]}]}]',
      tests: ["the tasks.", "expect total > `0`"],
      routes: ["POST /api/work/tasks"],
      largeBody: true,
      run: ({ tasks }, context) =>
        create(
          tasks.map((task, index) => parseArguments(newTask, task, "invalid", `tasks[${index}].`)),
          context,
          (added, warnings) => ({ total: added.length, tasks: added.map(summaryOf), warnings }),
        ),
    }),
  ];
}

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
  const { ledger, host, authority } = services;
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
        // The task keeps its creator's authority, whoever revises it.
        await validateSpec(services, await authority.callerNamed(read.creator), spec);
        const fingerprints = fields.protected
          ? await fingerprintsOf(host, spec.protected)
          : read.fingerprints;
        const isRedefined = read.definition !== null && (fields.acceptance ?? fields.setup) !== undefined;
        const redefined = isRedefined ? { definition: await takeDefinition(host, spec) } : {};
        return editTask(task_id, context, async (writer, task) => {
          const current = { current_hash: hashOf(task), content: stringifyJson(specOf(task)) };
          for (const hash of [expected_hash ?? hashOf(read), hashOf(read)])
            requireUnchanged(`The task ${task_id}`, hash, current);
          await reviseTask(writer, task, spec, receipt, { fingerprints, ...redefined });
          if (Object.keys(affectingTests).length > 0)
            await dropChildren(writer, task, "Its parent was revised.");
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
        const definition = read.definition && (await takeDefinition(host, specOf(read)));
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
