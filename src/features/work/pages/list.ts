import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, empty, pager, table, tabs, taskLink, time } from "../../../doors/web/parts.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { RowArguments, RowResult } from "../../../kernel/capability.js";
import { counted } from "../../../util/wording.js";
import { isFinished } from "../store.js";
import { TASK_STATES, type TaskState } from "../tables.js";
import type { TaskSummary } from "../views.js";
import { recheckForm } from "./actions.js";

const CARDS = 5;
const PAGE = 50;
/** Each view counts every task, and some hosts bill each row that is read. */
const MOST_LIVE = 1000;

const STATES: Record<TaskState, { label: string; whenEmpty: string }> = {
  open: { label: "Open", whenEmpty: "Nothing waits for a worker." },
  leased: { label: "Leased", whenEmpty: "No worker holds a task." },
  repair_required: { label: "Repair required", whenEmpty: "Nothing waits for a repair." },
  needs_owner: { label: "Needs owner", whenEmpty: "Nothing waits for the owner." },
  completed: { label: "Completed", whenEmpty: "Nothing has passed its tests yet." },
  superseded: { label: "Superseded", whenEmpty: "Nothing was set aside." },
};

const IN_BOARD_ORDER = new Set<TaskState>(["needs_owner", ...TASK_STATES]);

/** Ids that the server made differ most at the end, so that part is kept. */
const shortId = (id: string): string => id.replace(/^task_\w{20,}(\w{6})$/, "task_…$1");

const orderOf = (state: TaskState) => ({ latest: isFinished({ state }), queued: state === "open" });

type Column = RowResult<"WORK_LIST"> & { state: TaskState };

export async function workScreen(context: PageContext): Promise<Screen> {
  const [state, waits_for, needed_by, machine] = ["state", "waits_for", "needed_by", "machine"].map(
    context.query,
  );
  const isList = Boolean(state ?? waits_for ?? needed_by ?? machine);
  const columns: Column[] = [];
  for (const state of IN_BOARD_ORDER) {
    const wanted = isList ? { state, limit: 1 } : { state, limit: CARDS, ...orderOf(state) };
    columns.push({ state, ...(await context.read("WORK_LIST", wanted)) });
  }
  const views = tabs("Tasks by state", [
    { label: "Board", address: context.link("work"), current: !isList },
    ...columns.map((column) => ({
      label: `${STATES[column.state].label} ${column.total.toLocaleString("en")}`,
      address: context.link("work", { state: column.state }),
      current: column.state === state,
    })),
  ]);
  const related = waits_for ?? needed_by;
  return {
    title: "Work",
    costly: columns.reduce((sum, { total }) => sum + total, 0) > MOST_LIVE,
    lead: related
      ? html`${waits_for ? "Tasks that wait for" : "The dependencies of"} ${taskLink(context, related)}.`
      : machine
        ? `The unfinished tasks of ${machine}.`
        : "Workers lease tasks, and only a task’s tests can complete it.",
    tools: html`<a class="button" href="${context.link(["work", "report"])}">Report</a><a class="button primary" href="${context.link(["work", "new"])}">New task</a>`,
    main: isList
      ? [views, await list(context, { state, waits_for, needed_by, machine })]
      : board(context, columns, views),
  };
}

function board(context: PageContext, columns: Column[], views: Html): Content {
  if (columns.every(({ total }) => total === 0))
    return html`<div class="card">${empty(
      "No tasks yet",
      html`A task has a test that shows when it is done, and any agent can lease it. <a class="shortcut" href="${context.link(["work", "new"])}">Create one</a>`,
    )}</div>`;
  return html`${views}<div class="board">${columns.map(
    ({ state, total, tasks }) => html`<section class="state-column" aria-label="${STATES[state].label}">
<h2>${STATES[state].label} ${badge(total.toLocaleString("en"), total > 0 && state === "needs_owner" ? "wait" : "plain")}</h2>
${total === 0 && html`<p class="quiet">${STATES[state].whenEmpty}</p>`}${tasks.map(
  (task) =>
    html`<article>${objectiveLink(context, task)}<p class="quiet"><span class="key">${shortId(task.task_id)}</span> · ${
      isFinished(task) ? time(task.updated_at) : statusOf(task, isNext(task, tasks))
    }</p></article>`,
)}${total > tasks.length && html`<a href="${context.link("work", { state })}">All ${total.toLocaleString("en")}</a>`}</section>`,
  )}</div>`;
}

async function list(
  context: PageContext,
  filter: Pick<RowArguments<"WORK_LIST">, "state" | "waits_for" | "needed_by" | "machine">,
): Promise<Html> {
  const state = TASK_STATES.find((each) => each === filter.state);
  const { tasks, total, next } = await context.read("WORK_LIST", {
    ...filter,
    ...(state && orderOf(state)),
    unfinished: filter.machine !== undefined,
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  // It stays when none is left, since it says which of them failed.
  const recheck = state === "completed" && card("Recheck", recheckForm());
  if (total === 0)
    return html`<div class="card">${empty(state ? STATES[state].whenEmpty : "No such tasks.")}</div>${recheck}`;
  return html`<div class="card">${table("Tasks", tasks, [
    {
      label: "Task",
      look: ["wide"],
      cell: (task) =>
        html`${objectiveLink(context, task)}<p class="quiet"><span class="key">${task.task_id}</span>${!isFinished(task) && ` · ${statusOf(task)}`}</p>`,
    },
    { label: "State", cell: (task) => badge(task.state) },
    { label: "Priority", look: ["number", "minor"], cell: (task) => String(task.priority) },
    { label: "Changed", look: ["minor"], cell: (task) => time(task.updated_at) },
  ])}${pager(context, next, counted(total, "task"))}</div>${recheck}`;
}

export const objectiveLink = (context: PageContext, task: TaskSummary): Html =>
  taskLink(context, task.task_id, openingOf(task.objective, 120) || task.task_id);

/** Each computer has a queue of its own. */
const isNext = (task: TaskSummary, queue: TaskSummary[]): boolean =>
  task === queue.find(({ machine }) => machine === task.machine);

export function statusOf(task: TaskSummary, isNext = false): string {
  const { state, ready, agent, reason, attempts, parent_task, machine } = task;
  if (state === "leased") return `held by ${agent ?? "a worker"}`;
  if (state === "needs_owner") return openingOf(reason ?? "waits for the owner", 100);
  if (state === "repair_required") return counted(attempts, "failed attempt");
  if (isFinished(task)) return openingOf(reason ?? "", 100);
  if (ready) return `${isNext ? "next" : "ready"}${machine ? ` on ${machine}` : ""}`;
  return parent_task ? "waits for its parent" : "waits for a dependency";
}
