import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import {
  badge,
  card,
  code,
  facts,
  pager,
  receiptLink,
  region,
  table,
  tabs,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import type { PageContext, Screen } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { AuditEntry } from "../../../kernel/store/schema.js";
import { counted } from "../../../util/wording.js";
import { objectiveLink } from "./board.js";
import { steering } from "./steering.js";
import { testsCard } from "./tests.js";
import type { Task, TaskList, TaskSummary } from "./views.js";

const RELATED = 10;
const ENTRIES = 50;
const HEADING_CHARS = 160;

export async function taskScreen(context: PageContext): Promise<Screen> {
  const task_id = context.param("id");
  const { task, children } = await context.readUntyped<{ task: Task; children: TaskSummary[] }>("WORK_GET", {
    task_id,
  });
  const isAudit = context.query("view") === "audit";
  const here = ["work", "task", task_id];
  const views = tabs("This task", [
    { label: "Summary", address: context.link(here), current: !isAudit },
    { label: "Audit trail", address: context.link(here, { view: "audit" }), current: isAudit },
  ]);
  const story = isAudit ? await auditTrail(context, task_id) : await summary(context, task, children);
  return {
    title: task_id,
    heading: html`${openingOf(task.objective, HEADING_CHARS)} ${badge(task.state)}`,
    lead: html`<span class="key">${task_id}</span>`,
    trail: [["Work", context.link("work")]],
    tools: html`<a class="button" href="${context.link("receipts", { task: task_id })}">Its receipts</a>`,
    main: html`${views}<div class="columns aside">${region("story", story, "live")}<div>${region(
      "standing",
      [details(context, task), landing(task)],
      "live",
    )}${region("steering", steering(task), "live")}</div></div>`,
  };
}

async function summary(context: PageContext, task: Task, children: TaskSummary[]): Promise<Content> {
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
    await related(context, "Depends on", { needed_by: task_id }),
    await related(context, "Needed by", { waits_for: task_id }),
  ];
}

async function related(
  context: PageContext,
  title: string,
  filter: Record<string, string>,
): Promise<Content> {
  const { tasks, total } = await context.readUntyped<TaskList>("WORK_LIST", { ...filter, limit: RELATED });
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

const details = (context: PageContext, task: Task): Html =>
  card(
    "Details",
    facts({
      Priority: String(task.priority),
      Failures: `${task.attempts} of ${task.max_attempts} allowed`,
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
    }),
  );

const landing = ({ landing }: Task): Content =>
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
  const { entries, total, next } = await context.readUntyped<{
    entries: AuditEntry[];
    total: number;
    next: number | null;
  }>("AUDIT_LIST", { task, limit: ENTRIES, cursor: context.query("cursor") });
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
