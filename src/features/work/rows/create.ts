import { z } from "zod";
import { jsonObject, parseArguments } from "../../../kernel/arguments.js";
import { type Change, capability } from "../../../kernel/capability.js";
import type { CallContext } from "../../../kernel/context.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Services } from "../../../services.js";
import { runSpec } from "../acceptance.js";
import { namesRequiredBy } from "../evidence.js";
import { addTasks, type NewTask } from "../graph.js";
import { checkMachine, defaultMachine } from "../machines.js";
import { checkPaths, emptyPathWarnings, fingerprintsOf } from "../protected.js";
import { LAST_FIELDS, SPEC_FIELDS, taskId, withDefaults } from "../spec.js";
import { requireTask, TaskWriter } from "../store.js";
import type { TaskRecord } from "../tables.js";
import { validateSpec } from "../validation.js";
import { summaryOf, taskView } from "../views.js";
import { AUTHORS_ONLY, refuseWorker } from "./common.js";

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
  const { ledger, executors, directory } = services;

  async function create<Result extends Json>(
    drafts: z.output<typeof newTask>[],
    context: CallContext,
    answer: (tasks: TaskRecord[], warnings: string[]) => Result,
  ): Promise<Change<Result>> {
    const { caller: creator } = context;
    refuseWorker(creator);
    const tasks: NewTask[] = [];
    const warnings = new Set<string>();
    // A plan's tasks mostly protect the same paths, which a machine then hashes once.
    const taken = new Map<string, string>();
    for (const { red_first, task_id, ...draft } of drafts) {
      const spec = withDefaults(draft);
      if (draft.machine === undefined) spec.machine = await defaultMachine(services, creator, spec);
      try {
        await checkMachine(services, creator, spec);
        await checkPaths(directory, creator, spec);
        for (const warning of await validateSpec(services, creator, spec)) warnings.add(warning);
        // A test that needs evidence cannot pass before there is any.
        const canPass = red_first && namesRequiredBy({ ...spec, evidence_required: [] }).length === 0;
        if (
          canPass &&
          (
            await runSpec(spec, {
              directory,
              executors,
              context,
              creator,
              machine: spec.machine ?? null,
              evidence: {},
            })
          ).every(({ passed }) => passed)
        ) {
          throw new GrammarError(
            "invalid",
            "The task's tests pass already, so they could not show that it was done.",
            "Write a test that fails now.",
            { ran: true },
          );
        }
        const paths = JSON.stringify([spec.machine, spec.protected]);
        const fingerprints = (!canPass && taken.get(paths)) || (await fingerprintsOf(executors, spec));
        taken.set(paths, fingerprints);
        for (const warning of emptyPathWarnings(spec, fingerprints)) warnings.add(warning);
        tasks.push({ task_id, spec, creator: creator.actor, fingerprints });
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
    /**
     * @reference row TASK_IMPORT
     * It takes up to 1,000 tasks, which may depend on each other in any order. A cycle is refused.
     */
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
