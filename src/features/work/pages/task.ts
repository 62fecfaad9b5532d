import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  card,
  code,
  facts,
  receiptLink,
  rowLink,
  table,
  tabs,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { RowResult } from "../../../kernel/capability.js";
import { textOf } from "../../../kernel/json.js";
import { counted, numeral } from "../../../util/wording.js";
import {
  type AcceptanceTest,
  checksOf,
  defaultInvariant,
  hiddenInvariant,
  keyOf,
  type ShownResult,
} from "../spec.js";
import { isFinished } from "../store.js";
import type { TaskDetail, TaskSummary } from "../views.js";
import { readTask, recheckForm, releaseForm, retryForm, supersedeForm } from "./actions.js";
import { objectiveLink } from "./list.js";
import { eventList, outcomeBadge, standing, unjudged } from "./progress.js";
import { revisionChanges } from "./write.js";

const RELATED = 10;
const EVENTS = { summary: 6, history: 200 };
const REVISIONS = 20;
const HEADING_CHARS = 160;

type Read = RowResult<"WORK_GET">;

export async function taskScreen(context: PageContext): Promise<Screen> {
  const task_id = context.param("id");
  const view = context.query("view") === "history" ? "history" : "summary";
  const read = await readTask(context, task_id, EVENTS[view]);
  const { task } = read;
  const here = ["work", "task", task_id];
  const views = tabs("This task", [
    { label: "Summary", address: context.link(here), current: view === "summary" },
    { label: "History", address: context.link(here, { view: "history" }), current: view === "history" },
  ]);
  const dependents = await context
    .read("WORK_LIST", { waits_for: task_id, unfinished: true, limit: 1 })
    .catch(ifOutOfReach);
  const waiting = dependents?.total ?? 0;
  const linkTo = (page: string, label: string): Html =>
    html`<a class="button" href="${context.link([...here, page])}">${label}</a>`;
  return {
    title: task_id,
    heading: html`${openingOf(task.objective, HEADING_CHARS)} ${badge(task.state)}`,
    lead: html`<span class="key">${task_id}</span>`,
    trail: [["Work", context.link("work")]],
    tools: [
      task.yours && [!isFinished(task) && linkTo("edit", "Edit"), linkTo("copy", "Duplicate")],
      html`<a class="button" href="${context.link("receipts", { task: task_id })}">Its receipts</a>`,
    ],
    main: html`<div class="card standing" id="standing">${standing(context, task)}${task.yours && nextStep(context, task, waiting)}</div>
${views}<div class="columns aside"><div>${await (view === "history" ? history : summary)(context, read)}</div><div>${[
      details(context, task),
      landing(task),
      task.yours && !isFinished(task) && otherSteps(context, task, waiting),
    ]}</div></div>`,
  };
}

/** The one thing that an author most likely came to do. */
function nextStep(context: PageContext, task: TaskDetail, waiting: number): Content {
  if (task.state === "needs_owner") return retryForm(task);
  if (task.state === "leased") return releaseForm(task);
  if (task.state === "completed") return !task.parent_task && recheckForm(task.task_id);
  const blocksOthers = task.state === "superseded" && !task.superseded_by && waiting > 0;
  return (
    blocksOthers && [
      html`<p>${counted(waiting, "task")} cannot go on until it is replaced.</p>`,
      supersedeForm(context, task, waiting),
    ]
  );
}

function otherSteps(context: PageContext, task: TaskDetail, waiting: number): Html {
  const isTried = task.state !== "needs_owner" && (task.state !== "open" || task.attempts > 0);
  return card("Other actions", [
    isTried && html`<details><summary>Start afresh</summary>${retryForm(task)}</details>`,
    html`<details${context.query("by") && html` open`}><summary>Replace or close it</summary>${supersedeForm(context, task, waiting)}</details>`,
  ]);
}

async function summary(context: PageContext, { task, children, events = [] }: Read): Promise<Content> {
  const { task_id, objective, detail, evidence } = task;
  const isCut = openingOf(objective, HEADING_CHARS) !== objective;
  const given = Object.entries(evidence ?? {});
  return [
    isCut && card("Objective", html`<p class="words">${objective}</p>`),
    detail !== "" && card("Detail", html`<p class="words">${detail}</p>`),
    testsCard(context, task),
    events.length > 1 && card("Lately", await eventList(context, events)),
    children.length > 0 && card("Failures and their repairs", taskTable(context, "Repairs", children)),
    given.length > 0 &&
      card(
        "Evidence",
        given.map(([name, value]) => html`<h3>${name}</h3>${code(value ?? null)}`),
      ),
    task.depends_on.length > 0 &&
      (await related(context, "Depends on", { needed_by: task_id }).catch(ifOutOfReach)),
    await related(context, "Needed by", { waits_for: task_id }).catch(ifOutOfReach),
  ];
}

async function history(context: PageContext, { events = [], revisions }: Read): Promise<Content> {
  const specs = revisions.filter((revision) => "acceptance" in revision).slice(-REVISIONS - 1);
  const changes = specs.flatMap((after, index) => {
    const before = specs[index - 1];
    return before
      ? html`<h3>Revision ${after.revision}, ${time(after.at)}</h3>${revisionChanges(before, after)}`
      : [];
  });
  const extent = events.length < EVENTS.history ? "Newest first" : `The latest ${events.length}`;
  return [
    card("What happened", await eventList(context, events), html`<span class="quiet">${extent}</span>`),
    changes.length > 0 && card("Revisions", changes.reverse()),
  ];
}

async function related(
  context: PageContext,
  title: string,
  filter: { needed_by: string } | { waits_for: string },
): Promise<Content> {
  const { tasks, total } = await context.read("WORK_LIST", { ...filter, limit: RELATED });
  const all = total > RELATED && html`<a href="${context.link("work", filter)}">All ${numeral(total)}</a>`;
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
      "Last worker": task.state !== "leased" && task.agent,
      Repairs: task.parent_task && taskLink(context, task.parent_task),
      Submission: task.submission && receiptLink(context, task.submission.receipt),
      Created: time(task.created_at),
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

/**
 * Results come in the tests' order. But a submission may be refused before any test runs, and the results may be
 * of an earlier revision or of a parent's tests, so one that does not describe its test is shown apart.
 */
function isResultOf(test: AcceptanceTest, index: number, { invariant, layer }: ShownResult): boolean {
  if (test.hidden) return invariant === hiddenInvariant(test, index);
  const described = [...checksOf(test), defaultInvariant(test)];
  return (
    layer === (test.layer ?? keyOf(test)) &&
    (test.invariant ? [test.invariant] : described).includes(invariant)
  );
}

function testsCard(context: PageContext, task: TaskDetail): Html {
  const { acceptance, results, setup } = task;
  // The stored results are then those of an earlier submission.
  const pending = unjudged(task);
  const paired = acceptance.map((test, index) => {
    const result = results[index];
    return !pending && result && isResultOf(test, index, result) ? result : undefined;
  });
  const others = results.filter((result) => !paired.includes(result));
  const passed = paired.filter((result) => result?.passed).length;
  return card(
    "Tests",
    html`${setup && facts({ Setup: html`<code>${setup}</code>` })}<ul class="tests">${acceptance.map(
      (test, index) =>
        entry(
          context,
          test.invariant ?? `Test ${index + 1}`,
          paired[index],
          definition(context, test),
          pending && outcomeBadge(pending),
        ),
    )}</ul>${
      others.length > 0 &&
      html`<h3>${pending ? "Results of the run before" : "Other results of the last run"}</h3><ul class="tests">${others.map((result) => entry(context, result.invariant, result))}</ul>`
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

const entry = (
  context: PageContext,
  title: string,
  result: ShownResult | undefined,
  about?: Content,
  verdict?: Content,
): Html =>
  html`<li class="stack"><div class="row">${verdict || badge(result ? (result.status ?? (result.passed ? "passed" : "failed")) : "not run")}<strong>${title}</strong>${result?.blocking === false && html`<span class="quiet">Blocks nothing</span>`}${
    result?.receipt && receiptLink(context, result.receipt)
  }</div>${about}${result?.message && html`<p class="words">${result.message}</p>`}${result?.output && code(result.output)}</li>`;
