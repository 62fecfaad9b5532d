// The pages that make a task, from nothing or from another, and that revise one.
import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Effect, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { tabs, taskLink } from "../../../doors/web/parts.js";
import { differences } from "../../../doors/web/wording.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { dropsRepairs, SPEC_NAMES, type Spec } from "../spec.js";
import { isFinished } from "../store.js";
import { askAboutSuperseding, askAboutWork, guardOf, readTask } from "./actions.js";
import { taskFields, testFields } from "./task-form.js";
import { changesIn, editsOfLostTests, valuesOf } from "./task-values.js";

export const waysToAdd = (context: PageContext, current: "new" | "import"): Content =>
  tabs("Ways to add tasks", [
    { label: "One task", address: context.link(["work", "new"]), current: current === "new" },
    { label: "A file of tasks", address: context.link(["work", "import"]), current: current === "import" },
  ]);

const trailTo = (context: PageContext, id?: string): Screen["trail"] => [
  ["Work", context.link("work")],
  ...(id ? [[id, context.link(["work", "task", id])] as [string, string]] : []),
];

/** Another's task is shown without its hidden tests, so it cannot be copied or edited. */
async function ownTask(context: PageContext, id: string) {
  const { task } = await readTask(context, id);
  if (task.yours) return task;
  throw new GrammarError("scope_mismatch", `Someone else created ${id}.`, "Ask them, or the owner.");
}

export async function newTaskScreen(context: PageContext): Promise<Screen> {
  return {
    title: "New task",
    trail: trailTo(context),
    main: [
      (await context.mayCall("TASK_IMPORT")) && waysToAdd(context, "new"),
      actionForm({
        id: "new-task",
        action: "task-create",
        fields: await taskFields(context, undefined, true),
        buttons: button("Create task", { look: "primary" }),
      }),
    ],
  };
}

export async function copyScreen(context: PageContext): Promise<Screen> {
  const task = await ownTask(context, context.param("id"));
  const { task_id } = task;
  const replaces = context.query("replace") !== undefined;
  return {
    title: `${replaces ? "Replace" : "Duplicate"} ${task_id}`,
    lead: replaces
      ? html`The new task supersedes ${taskLink(context, task_id)}, and whatever waits for that will wait for the new one.`
      : html`A new task that starts from ${taskLink(context, task_id)}, which stays as it is.`,
    trail: trailTo(context, task_id),
    main: actionForm({
      id: `copy-${task_id}`,
      action: replaces ? "task-replace" : "task-create",
      fixed: { from: task_id, hash: task.hash, ...(replaces && { state_hash: task.state_hash }) },
      fields: await taskFields(context, task, true),
      buttons: button(replaces ? "Create and replace" : "Create task", { look: "primary" }),
    }),
  };
}

const specIn = (task: Spec): Partial<Spec> =>
  Object.fromEntries(SPEC_NAMES.map((name) => [name, task[name]]));

function create(context: PageContext, fields: Fields, from?: Spec) {
  const { changes, inFormsWords } = changesIn(fields, from);
  const spec = { objective: "", acceptance: [], ...(from && specIn(from)), ...changes };
  const own = { task_id: fields.optional("task_id"), red_first: fields.has("red_first") };
  return context.call("TASK_CREATE", { ...spec, ...own }).catch(inFormsWords);
}

export const createTask: Action = async (context, fields) => {
  const from = fields.optional("from");
  const { task, warnings } = await create(context, fields, from ? await ownTask(context, from) : undefined);
  return {
    goto: context.link(["work", "task", task.task_id]),
    notice: ["The task is created.", ...warnings].join(" "),
  };
};

export const replaceTask: Action = async (context, fields) => {
  const task_id = fields.text("from");
  const old = await readTask(context, task_id);
  // The row would refuse too, but only once the new task had been made.
  if (old.task.state_hash !== fields.text("state_hash"))
    throw new GrammarError("STALE", `${task_id} has changed since this page showed it.`, "Look again.");
  await askAboutSuperseding(context, fields, old, "will wait for the new task");
  const { task, warnings } = await create(context, fields, old.task);
  const by = task.task_id;
  try {
    const expected_dependents = old.task.dependents_hash;
    await context.call("TASK_SUPERSEDE", { ...guardOf(fields, task_id), by, expected_dependents });
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    return {
      goto: context.link(["work", "task", task_id], { by }),
      notice: `${by} is created, but does not replace this task yet. ${error.message}`,
    };
  }
  return {
    goto: context.link(["work", "task", by]),
    notice: [`It replaces ${task_id}.`, ...warnings].join(" "),
  };
};

export async function editScreen(context: PageContext): Promise<Screen> {
  const task = await ownTask(context, context.param("id"));
  const { task_id, hash, revision } = task;
  const screen = { title: `Edit ${task_id}`, trail: trailTo(context, task_id) };
  if (isFinished(task))
    return {
      ...screen,
      main: html`<p class="notice">It is ${task.state}, and can no longer change. <a href="${context.link(["work", "task", task_id, "copy"])}">Duplicate it</a> to make a new task.</p>`,
    };
  const isStuck = task.state === "needs_owner";
  return {
    ...screen,
    lead: "It keeps its id, so whatever waits for it goes on waiting. Earlier revisions are kept.",
    main: actionForm({
      id: `edit-${task_id}`,
      action: "task-revise",
      fixed: { task_id, hash, revision: String(revision) },
      fields: await taskFields(context, task, false),
      buttons: [
        isStuck && button("Save and retry", { look: "primary", choice: "retry", needs: "TASK_RETRY" }),
        button("Save", isStuck ? {} : { look: "primary" }),
      ],
    }),
  };
}

/** What differs between two revisions, a field to a line. */
export function revisionChanges(before: Spec, after: Spec): Content {
  const [old, fresh] = [valuesOf(before), valuesOf(after)];
  const names = Object.keys({ ...old, ...fresh }).filter((name) => (old[name] ?? "") !== (fresh[name] ?? ""));
  const text = (values: Record<string, string>): string =>
    names
      .map(
        (name) =>
          `${name.replace(/^(\w+)-(\d+)$/, "test $2, $1").replaceAll("_", " ")}: ${values[name] ?? ""}`,
      )
      .join("\n");
  return names.length > 0 && differences(text(old), text(fresh));
}

/** Saves nothing. The page moves on to the other's revision, with what was typed laid over it. */
function showConflict(fields: Fields, { task, revisions }: RowResult<"WORK_GET">): Effect {
  const shown = revisions.find(({ revision }) => String(revision) === fields.text("revision"));
  const base = shown && "acceptance" in shown ? shown : task;
  const edits = [...editsOfLostTests(fields, base, task)].map(([tag, values]) =>
    testFields("Your version of a test", tag, [], values),
  );
  const message =
    "Someone revised this task first, as shown below. Save again to add your changes to theirs.";
  const show = [
    revisionChanges(base, task),
    edits.length > 0 &&
      html`<p class="notice">They changed or removed a test that you edited. Saving adds your version beside theirs, so remove any that you do not want.</p>${edits}`,
  ];
  return { problem: { message }, show, refresh: true };
}

export const reviseTask: Action = async (context, fields) => {
  const task_id = fields.text("task_id");
  const read = await readTask(context, task_id);
  const { task } = read;
  if (task.hash !== fields.text("hash")) return showConflict(fields, read);
  const { changes, inFormsWords } = changesIn(fields, task);
  const isRetried = fields.text("choice") === "retry" && task.state === "needs_owner";
  const isChanged = Object.keys(changes).length > 0;
  askAboutWork(context, fields, read, {
    question: "Save, and stop this work?",
    agree: "Save",
    endsLease: isRetried || changes.machine !== undefined,
    dropsRepairs: isRetried || dropsRepairs(changes),
  });
  const guard = { task_id, expected_hash: task.hash, expected_state_hash: task.state_hash };
  try {
    if (isChanged) await context.call("TASK_REVISE", { ...changes, ...guard }).catch(inFormsWords);
  } catch (error) {
    // A plain refusal would bring the page up to date, and lose an edit of a test that has just gone.
    if (error instanceof GrammarError && error.code === "STALE") {
      const latest = await readTask(context, task_id);
      if (latest.task.hash !== task.hash) return showConflict(fields, latest);
    }
    throw error;
  }
  const goto = context.link(["work", "task", task_id]);
  if (!isRetried) return { goto, notice: isChanged ? "Saved." : "Nothing was changed." };
  const { state, state_hash } = (await readTask(context, task_id)).task;
  if (state !== "needs_owner") return { goto, notice: "Saved. It had been retried already." };
  try {
    await context.call("TASK_RETRY", { task_id, expected_state_hash: state_hash });
    return { goto, notice: "Saved, and back in the queue." };
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    return { goto, notice: `Saved, but not retried. ${error.message}` };
  }
};
