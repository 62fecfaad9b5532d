import { html } from "hono/html";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  card,
  code,
  facts,
  pager,
  receiptLink,
  region,
  rowLink,
  table,
  tabs,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import { textOf } from "../../../kernel/json.js";
import type { AuditEntry } from "../../../kernel/store/schema.js";
import { counted } from "../../../util/wording.js";
import { type AcceptanceTest, checksOf, hiddenInvariant, keyOf, type ShownResult } from "../spec.js";
import { isFinished } from "../store.js";
import type { TaskDetail, TaskSummary } from "../views.js";
import { objectiveLink } from "./list.js";

const RELATED = 10;
const ENTRIES = 50;
const HEADING_CHARS = 160;

export async function taskScreen(context: PageContext): Promise<Screen> {
  const task_id = context.param("id");
  const { task, children } = await context.read("WORK_GET", {
    task_id,
  });
  const isAudit = context.query("view") === "audit";
  const here = ["work", "task", task_id];
  const views = tabs("This task", [
    { label: "Summary", address: context.link(here), current: !isAudit },
    ...((await context.mayCall("AUDIT_LIST"))
      ? [{ label: "Audit trail", address: context.link(here, { view: "audit" }), current: isAudit }]
      : []),
  ]);
  const body = isAudit ? await auditTrail(context, task_id) : await summary(context, task, children);
  return {
    title: task_id,
    heading: html`${openingOf(task.objective, HEADING_CHARS)} ${badge(task.state)}`,
    lead: html`<span class="key">${task_id}</span>`,
    trail: [["Work", context.link("work")]],
    tools: html`<a class="button" href="${context.link("receipts", { task: task_id })}">Its receipts</a>`,
    main: html`${views}<div class="columns aside">${region("story", body)}<div>${region("standing", [
      details(context, task),
      landing(task),
    ])}${region("steering", authorForms(task))}</div></div>`,
  };
}

async function summary(context: PageContext, task: TaskDetail, children: TaskSummary[]): Promise<Content> {
  const { task_id, reason, objective, detail, evidence } = task;
  const isCut = openingOf(objective, HEADING_CHARS) !== objective;
  const given = Object.entries(evidence ?? {});
  return [
    reason !== null && html`<p class="notice">${reason}</p>`,
    isCut && card("Objective", html`<p class="words">${objective}</p>`),
    detail !== "" && card("Detail", html`<p class="words">${detail}</p>`),
    testsCard(context, task),
    children.length > 0 && card("Failures and their repairs", taskTable(context, "Repairs", children)),
    given.length > 0 &&
      card(
        "Evidence",
        given.map(([name, value]) => html`<h3>${name}</h3>${code(value ?? null)}`),
      ),
    await related(context, "Depends on", { needed_by: task_id }).catch(ifOutOfReach),
    await related(context, "Needed by", { waits_for: task_id }).catch(ifOutOfReach),
  ];
}

async function related(
  context: PageContext,
  title: string,
  filter: { needed_by: string } | { waits_for: string },
): Promise<Content> {
  const { tasks, total } = await context.read("WORK_LIST", { ...filter, limit: RELATED });
  const all =
    total > RELATED && html`<a href="${context.link("work", filter)}">All ${total.toLocaleString("en")}</a>`;
  return total > 0 && card(title, taskTable(context, title, tasks), all);
}

const taskTable = (context: PageContext, caption: string, tasks: TaskSummary[]): Html =>
  table(caption, tasks, [
    {
      label: "Task",
      look: ["wide"],
      cell: (task) =>
        html`${objectiveLink(context, task)}${task.failure && html`<p class="quiet">${task.failure.failure_class} in ${task.failure.layer}</p>`}`,
    },
    { label: "State", cell: (task) => badge(task.state) },
  ]);

const keys = (names: string[]): Content =>
  names.length > 0 && names.map((name) => html`<div class="key">${name}</div>`);

const details = (context: PageContext, task: TaskDetail): Html =>
  card(
    "Details",
    facts({
      Priority: String(task.priority),
      Failures: `${task.attempts} of ${task.max_attempts} allowed`,
      Machine: task.machine,
      Worker: task.agent,
      "Lease ends": task.lease_expires_at && time(task.lease_expires_at),
      Repairs: task.parent_task && taskLink(context, task.parent_task),
      "Replaced by": task.superseded_by && taskLink(context, task.superseded_by),
      Submission: task.submission && receiptLink(context, task.submission.receipt),
      Created: time(task.created_at),
      Completed: task.completed_at && time(task.completed_at),
      Revision: task.revision > 1 && String(task.revision),
      "May call": keys(task.capabilities),
      Evidence: keys(task.evidence_required),
      Protected: keys(task.protected),
      Unprotected: keys(task.unprotected ?? []),
      "Replaces the tests of":
        Boolean(task.replaces?.length) &&
        task.replaces?.map((id) => html`<div>${taskLink(context, id)}</div>`),
    }),
  );

const landing = ({ landing }: TaskDetail): Content =>
  landing !== null &&
  card(
    "Landing",
    facts({
      Branch: keys([landing.branch]),
      Commit: html`<span class="key" title="${landing.commit}">${landing.commit.slice(0, 12)}</span>`,
      Change: `${counted(landing.files, "file")}, +${landing.insertions} −${landing.deletions}`,
      Landed: time(landing.at),
    }),
  );

async function auditTrail(context: PageContext, task: string): Promise<Html> {
  const { entries, total, next } = await context.read("AUDIT_LIST", {
    task,
    limit: ENTRIES,
    cursor: context.query("cursor"),
  });
  const nameOf = await namesOf(
    context,
    entries.map(({ actor }) => actor),
  );
  const happening = ({ action, subject, receipt }: AuditEntry): Content => {
    const words = `${action.replaceAll("_", " ")}${subject && subject !== task ? ` ${subject}` : ""}`;
    return receipt ? html`<a href="${context.link(["receipts", receipt])}">${words}</a>` : words;
  };
  return card("Audit trail", [
    table("Entries, oldest first", entries, [
      { label: "Entry", look: ["number", "minor"], cell: ({ seq }) => String(seq) },
      {
        label: "What",
        look: ["wide"],
        cell: (entry) =>
          html`${happening(entry)} ${entry.state && badge(entry.state === "running" ? "started" : entry.state)}<p class="quiet">${nameOf(entry.actor)}</p>`,
      },
      { label: "When", cell: ({ at }) => time(at) },
    ]),
    pager(context, next, `${total.toLocaleString("en")} in all, oldest first`),
  ]);
}

/**
 * Results come in the tests' order. But a submission may be refused before any test runs, and the results may be
 * of an earlier revision or of a parent's tests, so one that does not describe its test is shown apart.
 */
function isResultOf(test: AcceptanceTest, index: number, { invariant, layer }: ShownResult): boolean {
  if (test.hidden) return invariant === hiddenInvariant(test, index);
  const checks = checksOf(test);
  const described = [...checks, checks.join(" and ") || `${test.command ?? test.url ?? test.call} succeeds`];
  return (
    layer === (test.layer ?? keyOf(test)) &&
    (test.invariant ? [test.invariant] : described).includes(invariant)
  );
}

function testsCard(context: PageContext, { acceptance, results, setup }: TaskDetail): Html {
  const paired = acceptance.map((test, index) => {
    const result = results[index];
    return result && isResultOf(test, index, result) ? result : undefined;
  });
  const others = results.filter((result) => !paired.includes(result));
  const passed = paired.filter((result) => result?.passed).length;
  return card(
    "Tests",
    html`${setup && facts({ Setup: html`<code>${setup}</code>` })}<ul class="tests">${acceptance.map(
      (test, index) =>
        entry(context, test.invariant ?? `Test ${index + 1}`, paired[index], definition(context, test)),
    )}</ul>${
      others.length > 0 &&
      html`<h3>Other results of the last run</h3><ul class="tests">${others.map((result) => entry(context, result.invariant, result))}</ul>`
    }`,
    paired.some(Boolean) &&
      html`<span class="quiet">${passed} of ${acceptance.length} passed in the last run</span>`,
  );
}

const definition = (context: PageContext, test: AcceptanceTest): Html =>
  facts({
    Command: test.command && html`<code class="words">${test.command}</code>`,
    Fetches: test.url && html`<code>${test.url}</code>`,
    Calls: test.call && html`${rowLink(context, test.call)} <code>${textOf(test.args ?? "")}</code>`,
    Expects:
      checksOf(test).length > 0 && checksOf(test).map((check) => html`<div><code>${check}</code></div>`),
    Hidden: test.hidden && "Workers see only whether it passed.",
  });

const entry = (context: PageContext, title: string, result: ShownResult | undefined, about?: Content): Html =>
  html`<li class="stack"><div class="row">${badge(result?.status ?? "not run")}<strong>${title}</strong>${result?.blocking === false && html`<span class="quiet">Blocks nothing</span>`}${
    result?.receipt && receiptLink(context, result.receipt)
  }</div>${about}${result?.message && html`<p class="words">${result.message}</p>`}${result?.output && code(result.output)}</li>`;

function authorForms(task: TaskDetail): Content {
  if (isFinished(task) || !task.yours) return false;
  const fixed = { task_id: task.task_id };
  const endsWork = task.state === "leased" || task.state === "repair_required";
  const retry = actionForm({
    id: "retry",
    action: "task-retry",
    fixed,
    fields: [
      html`<p class="quiet">Puts it back in the queue with fresh attempts. Any lease ends, and its repairs are dropped.</p>`,
      checkbox("adopt", "Adopt it: run its tests on my authority"),
    ],
    buttons: button("Retry", endsWork ? { confirm: "Drop the work under way?" } : { look: "primary" }),
  });
  const supersede = actionForm({
    id: "supersede",
    action: "task-supersede",
    fixed,
    fields: [
      input("reason", "Why (optional)"),
      input("by", "Replaced by (optional)", {
        hint: "The id of a task for its dependents to wait for instead.",
      }),
    ],
    buttons: button("Supersede", { look: "danger", confirm: "Close it for good?" }),
  });
  const isUntried = task.state === "open" && task.attempts === 0;
  return [!isUntried && card("Retry", retry), card("Close without completing", supersede)];
}

export const retryTask: Action = async (context, fields) => {
  await context.call("TASK_RETRY", { task_id: fields.text("task_id"), adopt: fields.has("adopt") });
  return { notice: "The task is back in the queue.", refresh: true };
};

export const supersedeTask: Action = async (context, fields) => {
  await context.call("TASK_SUPERSEDE", {
    task_id: fields.text("task_id"),
    by: fields.optional("by"),
    reason: fields.optional("reason"),
  });
  return { notice: "The task is superseded.", refresh: true };
};
