// How a task stands, and how it came to.
import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { badge, listing, taskLink, time } from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { counted } from "../../../util/wording.js";
import type { TaskEvent } from "../events.js";
import type { TaskDetail } from "../views.js";

const MOST_LINKS = 5;

const EVENTS: Record<TaskEvent["event"], string> = {
  created: "Created",
  leased: "Leased",
  submitted: "Submitted",
  gave_up: "A failure was reported",
  released: "Given back",
  lease_ended: "The lease was ended",
  lease_expired: "The lease expired",
  revised: "Revised",
  retried: "Retried",
  repair_required: "Set to wait for its repairs",
  needs_owner: "Set to wait for the owner",
  completed: "Completed",
  superseded: "Superseded",
};

export const outcomeBadge = (outcome: string): Content =>
  outcome === "failed" ? badge("no verdict", "wait") : badge(outcome);

export async function eventList(context: PageContext, events: TaskEvent[]): Promise<Content> {
  const nameOf = await namesOf(
    context,
    events.map(({ actor }) => actor),
  );
  return listing(
    events.map(({ event, at, actor, receipt, outcome }) => ({
      title: html`${receipt ? html`<a class="among-words" href="${context.link(["receipts", receipt])}">${EVENTS[event]}</a>` : EVENTS[event]} ${actor && html`<span class="quiet">by <bdi>${nameOf(actor)}</bdi></span>`} ${outcome && outcomeBadge(outcome)}`,
      aside: time(at),
    })),
  );
}

const links = (context: PageContext, ids: string[]): Content => [
  ids.slice(0, MOST_LINKS).map((id, index) => html`${index > 0 && ", "}${taskLink(context, id)}`),
  ids.length > MOST_LINKS && ` and ${ids.length - MOST_LINKS} more`,
];

function stateInWords(context: PageContext, task: TaskDetail): Content {
  const { state, blocked_by, parent_task, superseded_by, lease_expires_at, completed_at, machine } = task;
  if (completed_at) return html`Its tests passed, and it was completed ${time(completed_at)}.`;
  if (superseded_by) return html`${taskLink(context, superseded_by)} replaces it.`;
  if (state === "superseded") return "It was closed without completing.";
  if (state === "needs_owner") return `It waits for ${task.yours ? "you" : "the owner"}.`;
  if (lease_expires_at)
    return html`<bdi>${task.agent}</bdi> holds it. Unless it is renewed, the lease ends ${time(lease_expires_at)}.`;
  if (state === "repair_required") return "It waits for its repairs.";
  if (blocked_by.length > 0) return html`It waits for ${links(context, blocked_by)}.`;
  if (task.ready) return `It is ready for a worker${machine ? ` on ${machine}` : ""}.`;
  return html`It waits until ${links(context, [parent_task ?? ""])}, which it repairs, is let go.`;
}

/** The state of the last submission of an unfinished task, if that has given no verdict. */
export const unjudged = ({ submission, state }: TaskDetail): string | undefined =>
  state !== "completed" && submission && submission.state !== "ok" ? submission.state : undefined;

function submissionInWords(task: TaskDetail): Content {
  const state = unjudged(task);
  if (state === "running") return "The work was submitted, and its tests are running.";
  if (state === "interrupted") return "The last submission was interrupted, which counts as no attempt.";
  if (state) return "The last submission ended with no verdict, which counts as no attempt.";
  const { attempts, max_attempts } = task;
  const isOver = task.state === "completed" || task.state === "needs_owner";
  return attempts > 0 && !isOver && `${counted(attempts, "attempt")} of ${max_attempts} failed.`;
}

export const standing = (context: PageContext, task: TaskDetail): Content =>
  html`<p><strong>${stateInWords(context, task)}</strong> ${task.reason && html`<span class="words">${task.reason}</span>`} ${submissionInWords(task)}</p>`;
