// What a task's author can do to it. Each form names the state that it was shown with.
import { html } from "hono/html";
import { type Question, requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext } from "../../../doors/web/page.js";
import { taskLink } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { RowResult } from "../../../kernel/capability.js";
import { counted, numeral } from "../../../util/wording.js";
import { isFinished } from "../store.js";
import type { TaskDetail, TaskSummary } from "../views.js";

const MOST_NAMED = 100;

type Read = RowResult<"WORK_GET">;

export const readTask = (context: PageContext, task_id: string, events = 0): Promise<Read> =>
  context.read("WORK_GET", { task_id, receipts: 0, events });

const shownOf = ({ task_id, state_hash }: TaskDetail) => ({ task_id, state_hash });

export const guardOf = (fields: Fields, task_id = fields.text("task_id")) => ({
  task_id,
  expected_state_hash: fields.text("state_hash"),
});

const hasMoved = (fields: Fields, { task }: Read): boolean => task.state_hash !== fields.text("state_hash");

const MOVED_ON = {
  message:
    "The task has moved on since this page showed it, so nothing was done. The page now shows how it stands.",
};

const named = (context: PageContext, { task_id, objective }: TaskSummary): Content =>
  taskLink(context, task_id, openingOf(objective, 80));

/** The lease and the repairs that would end. Agreement is to one state, so a newer lease is asked about afresh. */
function workOf(
  context: PageContext,
  { task, open_repairs }: Read,
  { endsLease = true, dropsRepairs = true } = {},
): Question["items"] {
  const lease = endsLease && task.state === "leased" ? [html`<bdi>${task.agent}</bdi> loses the lease.`] : [];
  const repairs = (dropsRepairs ? open_repairs : []).map(
    (repair) =>
      html`${named(context, repair)} is dropped${repair.state === "leased" && html`, and <bdi>${repair.agent}</bdi> loses its lease`}.`,
  );
  return [...lease, ...repairs].map((label) => ({ id: task.state_hash, label }));
}

export function askAboutWork(
  context: PageContext,
  fields: Fields,
  read: Read,
  {
    question,
    agree,
    ...ends
  }: { question: string; agree: string; endsLease?: boolean; dropsRepairs?: boolean },
): void {
  // Repairs of a task that waits for the owner wait too, so dropping them stops nobody.
  const isIdle =
    read.task.state === "needs_owner" && read.open_repairs.every(({ state }) => state !== "leased");
  if (!isIdle)
    requireAgreement(fields, { question, agree, danger: true, items: workOf(context, read, ends) });
}

/** `fate` says what becomes of each task that waits for it. */
export async function askAboutSuperseding(context: PageContext, fields: Fields, read: Read, fate: string) {
  const { task } = read;
  const { task_id } = task;
  const { tasks, total } = await context.read("WORK_LIST", {
    waits_for: task_id,
    unfinished: true,
    limit: MOST_NAMED,
  });
  const more = total - tasks.length;
  const isClosed = isFinished(task);
  requireAgreement(fields, {
    question: isClosed ? `Change the tasks that wait for ${task_id}?` : `Supersede ${task_id}?`,
    detail:
      context.kind === "token" &&
      total > 0 &&
      "Any that someone else created will wait for the owner instead.",
    items: [
      ...(isClosed ? [] : [{ id: task.state_hash, label: "It is closed for good, without completing." }]),
      ...workOf(context, read),
      ...tasks.map((each) => ({ id: each.task_id, label: html`${named(context, each)} ${fate}.` })),
      ...(more > 0 ? [{ id: `${task.dependents_hash}`, label: `${numeral(more)} more ${fate}.` }] : []),
    ],
    agree: isClosed ? "Change them" : "Supersede it",
    danger: !isClosed,
  });
}

export const retryForm = (task: TaskDetail): Content =>
  actionForm({
    id: `retry-${task.task_id}`,
    action: "task-retry",
    fixed: shownOf(task),
    fields: [
      html`<p class="quiet">A retry queues it with fresh attempts, and drops its repairs.</p>`,
      checkbox("adopt", "Adopt it: run its tests on my authority"),
    ],
    buttons: button("Retry", task.state === "needs_owner" ? { look: "primary" } : {}),
  });

export const retryTask: Action = async (context, fields) => {
  const read = await readTask(context, fields.text("task_id"));
  if (!hasMoved(fields, read))
    askAboutWork(context, fields, read, { question: "Start it afresh?", agree: "Retry it" });
  await context.call("TASK_RETRY", { ...guardOf(fields), adopt: fields.has("adopt") }).catch(
    reword({
      STALE: MOVED_ON,
      depends_on: {
        message:
          "It depends on a task that was superseded. Edit its dependencies, or give that task a replacement.",
      },
    }),
  );
  return { notice: "The task is back in the queue.", refresh: true };
};

export const releaseForm = (task: TaskDetail): Content =>
  actionForm({
    id: `release-${task.task_id}`,
    action: "task-release",
    fixed: shownOf(task),
    inline: true,
    buttons: button("End the lease"),
  });

export const releaseTask: Action = async (context, fields) => {
  const read = await readTask(context, fields.text("task_id"));
  if (!hasMoved(fields, read))
    askAboutWork(context, fields, read, {
      question: "Let another worker have it?",
      agree: "End it",
      dropsRepairs: false,
    });
  await context.call("TASK_RELEASE", guardOf(fields)).catch(reword({ STALE: MOVED_ON }));
  return { notice: "The lease has ended, and counts as no attempt.", refresh: true };
};

/** For a task that is superseded already, it only settles what its dependents wait for. */
export function supersedeForm(context: PageContext, task: TaskDetail, waiting: number): Content {
  const { task_id } = task;
  const isClosed = isFinished(task);
  const replacement = context.link(["work", "task", task_id, "copy"], { replace: 1 });
  return actionForm({
    id: `supersede-${task_id}`,
    action: "task-supersede",
    fixed: shownOf(task),
    fields: [
      !isClosed && input("reason", "Why (optional)"),
      input("by", isClosed ? "Replaced by" : "Replaced by (optional)", {
        value: context.query("by"),
        hint: html`The id of a task${waiting > 0 && ` that ${counted(waiting, "task")} will wait for instead`}. <a class="shortcut" href="${replacement}">Write the replacement</a>`,
      }),
      waiting > 0 && checkbox("unblock", "With no replacement, let them go on without it"),
    ],
    buttons: isClosed ? button("Continue", { look: "primary" }) : button("Supersede", { look: "danger" }),
  });
}

export const supersedeTask: Action = async (context, fields) => {
  const read = await readTask(context, fields.text("task_id"));
  const [by, unblock] = [fields.optional("by"), fields.has("unblock")];
  const isClosed = isFinished(read.task);
  if (!hasMoved(fields, read)) {
    if (isClosed && !by && !unblock) throw refusal("Name a task, or let them go on without one.", "by");
    if (by === read.task.task_id) throw refusal("A task cannot replace itself.", "by");
    if (by)
      await readTask(context, by).catch(reword({ not_found: { field: "by" }, task_id: { field: "by" } }));
    const fate = by
      ? `will wait for ${by}`
      : unblock
        ? "will go on without it"
        : "will stop, and wait for you";
    await askAboutSuperseding(context, fields, read, fate);
  }
  const [reason, expected_dependents] = [fields.optional("reason"), read.task.dependents_hash];
  await context
    .call("TASK_SUPERSEDE", { ...guardOf(fields), by, unblock, reason, expected_dependents })
    .catch(reword({ STALE: MOVED_ON, by: { field: "by" } }));
  return { notice: isClosed ? "They no longer wait for it." : "The task is superseded.", refresh: true };
};

/** Without a task, it is for all that are completed. */
export const recheckForm = (task_id = ""): Content =>
  actionForm({
    id: `recheck-${task_id}`,
    action: "task-recheck",
    fixed: { task_id },
    inline: Boolean(task_id),
    fields:
      !task_id &&
      html`<p class="quiet">Later work may have broken these. A task that fails now gets a repair.</p>`,
    buttons: button(task_id ? "Run its tests again" : "Run all their tests again"),
  });

export const recheckTasks: Action = async (context, fields) => {
  const task_id = fields.optional("task_id");
  const { checked, regressions, unchecked, replaced, protected_changed, next } = await context.call(
    "TASK_RECHECK",
    { task_id, limit: 10_000 },
  );
  const findings: [id: string, finding: string][] = [
    ...regressions.map(({ task_id }): [string, string] => [
      task_id,
      "fails now, and has a repair in the queue",
    ]),
    ...unchecked.map((id): [string, string] => [
      id,
      "was not checked, because its tests could not run or belong to another workspace",
    ]),
    ...replaced.map((id): [string, string] => [
      id,
      "was not checked, because a later task replaces its tests",
    ]),
    ...protected_changed.map(({ task_id, paths }): [string, string] => [
      task_id,
      `protects files that have changed: ${paths.join(", ")}`,
    ]),
  ];
  const done = { refresh: true, repeatable: true };
  if (task_id)
    return {
      ...done,
      notice: findings.map(([, finding]) => `It ${finding}.`).join(" ") || "Its tests still pass.",
    };
  return {
    ...done,
    show: html`<p><strong>${numeral(checked - regressions.length)} of ${counted(checked, "task")} still passed.</strong>${next !== null && " Only the oldest 10,000 were checked."}</p>${findings.map(([id, finding]) => html`<p>${taskLink(context, id)} ${finding}.</p>`)}`,
  };
};
