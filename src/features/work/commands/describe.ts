import { table } from "../../../doors/cli/text.js";
import { stringifyJson, textOf } from "../../../kernel/json.js";
import { type AcceptanceTest, checksOf, type ShownResult } from "../spec.js";
import type { Task, TaskDetail, TaskSummary } from "../views.js";

/** A lease gives less of its task than WORK_GET does. */
type ShownTask = Task & Partial<TaskDetail>;

const MAX_OBJECTIVE_CHARS = 100;

const indented = (text: string): string => text.trimEnd().replace(/^(?=.)/gm, "  ");

export const section = (title: string, body: string): string => body && `${title}:\n${indented(body)}`;

export const paragraphs = (...texts: string[]): string => texts.filter(Boolean).join("\n\n");

export function taskTable(tasks: TaskSummary[]): string {
  const lines = tasks.map(({ task_id, state, ready, priority, objective }) => {
    const line = objective.replace(/\s+/g, " ");
    return [
      task_id,
      state === "open" && !ready ? "open (waiting)" : state,
      String(priority),
      line.length > MAX_OBJECTIVE_CHARS ? `${line.slice(0, MAX_OBJECTIVE_CHARS)}…` : line,
    ];
  });
  return lines.length > 0 ? table([["ID", "STATE", "PRIORITY", "OBJECTIVE"], ...lines]) : "";
}

export function describeResults(results: ShownResult[]): string {
  const lines = results.flatMap(
    ({ passed, status, invariant, failure_class, hidden, blocking, message, output }) => {
      const verdict = passed ? "PASSED" : status === "could_not_run" ? "COULD NOT RUN" : "FAILED";
      const notes = [failure_class, hidden && "hidden", blocking === false && "blocks nothing"]
        .filter(Boolean)
        .join(", ");
      const said = [message, output].flatMap((text) => (text ? indented(text) : []));
      return [`${verdict}  ${invariant}${notes && ` (${notes})`}`, ...said];
    },
  );
  return lines.join("\n");
}

export function describeTest(test: AcceptanceTest): string {
  const { command, url, call, args, invariant, hidden } = test;
  const called = call && `call ${call} ${args === undefined ? "" : textOf(args)}`.trim();
  const action = command ? `run ${command}` : url ? `fetch ${url}` : called;
  const checks = checksOf(test).map((check) => `expect ${check}`);
  return [action, ...checks, invariant, hidden && "hidden"].filter(Boolean).join("; ");
}

export function waitOf({
  state,
  ready,
  blocked_by = [],
  parent_task,
  submission,
  machine,
}: ShownTask): string | undefined {
  if (state === "completed" || state === "superseded") return undefined;
  if (state === "needs_owner") return "the owner, to retry or supersede it";
  if (blocked_by.length > 0) return `${blocked_by.join(", ")} to complete`;
  if (state === "repair_required") return "its children to complete";
  if (state === "leased") return submission?.state === "running" ? "its tests, which are running" : undefined;
  return ready
    ? `a worker${machine ? ` on ${machine}` : ""}`
    : `its parent ${parent_task}, which is leased or needs the owner`;
}

export function describeTask(task: ShownTask): string {
  const { failure, submission, landing } = task;
  const facts = {
    task: task.task_id,
    state: task.state,
    "waits for": waitOf(task),
    reason: task.reason,
    "superseded by": task.superseded_by,
    lease: task.lease_expires_at && `${task.agent}, until ${task.lease_expires_at}`,
    completed: task.completed_at,
    landed:
      landing &&
      (landing.files === 0 ? `no change, on ${landing.branch}` : `${landing.commit} on ${landing.branch}`),
    machine: task.machine,
    setup: task.setup,
    priority: String(task.priority),
    "failed attempts": `${task.attempts} of ${task.max_attempts}`,
    repairs: task.parent_task,
    failure: failure && `${failure.failure_class} in ${failure.layer}: ${failure.invariant}`,
    "depends on": task.depends_on.join(", "),
    capabilities: task.capabilities.join(", "),
    protected: task.protected.join(", "),
    unprotected: task.unprotected?.join(", "),
    replaces: task.replaces?.join(", "),
    "evidence required": task.evidence_required.join(", "),
    "last submission": submission && `${submission.receipt} (${submission.state})`,
    "last evidence": task.evidence && stringifyJson(task.evidence).replace(/^\{\}$/, ""),
  };
  return paragraphs(
    table(Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    section("Objective", task.objective),
    section("Detail", task.detail),
    section("Tests", task.acceptance.map(describeTest).join("\n")),
    section("Last results", describeResults(task.results)),
  );
}
