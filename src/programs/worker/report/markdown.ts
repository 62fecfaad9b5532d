import { counted, shellWord } from "../../../doors/cli/text.js";
import { paragraphs } from "../../../features/work/commands/describe.js";
import { blocks, type ShownResult } from "../../../features/work/spec.js";
import type { Report, RunSummary, Section, TaskReport } from "./gather.js";
import type { Attempt } from "./history.js";
import { describeAcceptance, describeAttempt, describeUsage } from "./history.js";
import { code, codeBlock, duration, inline, lengthOfTime, listItem } from "./text.js";

const MAX_OUTPUT_LINES = 20;
const MAX_FILES = 20;
const MAX_OBJECTIVE_CHARS = 200;

const TITLES: Record<Section, string> = {
  needs_owner: "Needs the owner",
  accepted: "Accepted",
  unfinished: "Not finished",
  superseded: "Superseded",
  not_started: "Not started",
};

const ENDINGS: Record<RunSummary["outcome"], string> = {
  running: "is still running",
  finished: "finished",
  interrupted: "was interrupted",
  stopped: "stopped early",
  killed: "was killed",
};

export function reportInMarkdown(report: Report): string {
  const sections = (Object.keys(TITLES) as Section[]).filter((name) => report[name].length > 0);
  const totals = sections.map((name) => `${TITLES[name]}: ${report[name].length}.`);
  const unknown = report.unknown_tasks.map(code).join(", ");
  return paragraphs(
    "# Work report",
    totals.join(" ") || "There were no tasks.",
    unknown && `This server does not know ${unknown}. Ask the server that the run used.`,
    report.runs.map(describeRun).join("\n"),
    ...sections.flatMap((name) => [`## ${TITLES[name]}`, ...report[name].map(describeTask)]),
  );
}

function describeRun({
  id,
  outcome,
  reason,
  command,
  branch,
  started_at,
  last_event_at,
  notes,
  usage,
}: RunSummary): string {
  const lasted =
    outcome !== "running" && started_at && last_event_at && ` after ${duration(started_at, last_event_at)}`;
  const sentences = [
    `Run ${code(id)} ${ENDINGS[outcome]}${lasted || ""}.`,
    reason && inline(reason),
    command &&
      `It ran ${code(command.map(shellWord).join(" "))}${branch ? ` for the branch ${code(branch)}` : ""}.`,
    usage && `It used ${inline(describeUsage(usage))}.`,
  ];
  const noted = [...new Set(notes)].map((note) => listItem("-", `Note: ${inline(note)}`));
  return listItem("-", [sentences.filter(Boolean).join(" "), ...noted].join("\n"));
}

const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

function describeTask(task: TaskReport): string {
  const { task_id, objective, state, reason, waits_for, landing, tests, attempts, kept_branches, next } =
    task;
  const title =
    objective.length > MAX_OBJECTIVE_CHARS ? `${objective.slice(0, MAX_OBJECTIVE_CHARS)}…` : objective;
  const facts = [
    state === "completed" && `${capitalized(describeAcceptance(landing))}.`,
    describeFiles(task),
    attempts.some(({ ended_at }) => ended_at) &&
      `Worked for ${lengthOfTime(task.seconds)}${task.usage ? `, and used ${inline(describeUsage(task.usage))}` : ""}.`,
    ...tests.map(
      ({ passed, status, invariant, receipt }) =>
        `${passed ? "Passed" : status === "could_not_run" ? "Could not run before this task either" : "Already failing before this task"}: ${inline(invariant)}${receipt ? ` (receipt ${code(receipt)})` : ""}`,
    ),
    reason && `Reason: ${inline(reason)}`,
    waits_for && `Waits for ${inline(waits_for)}.`,
    state === "leased" && !waits_for && "A worker holds its lease.",
    ...kept_branches.map((branch) => `Its work was kept on the branch ${code(branch)}.`),
    next.length > 0 && `Next: ${next.map(code).join(", or ")}`,
  ];
  return paragraphs(
    `### ${code(task_id)}: ${inline(title)}`,
    facts.flatMap((fact) => (fact ? listItem("-", fact) : [])).join("\n"),
    attempts.length > 0 ? `${counted(attempts.length, "attempt")}:` : "",
    attempts
      .map((attempt, index) => listItem(`${index + 1}.`, ...attemptBlocks(attempt, task_id)))
      .join("\n"),
  );
}

function describeFiles({ files = [] }: TaskReport): string {
  const more = files.length > MAX_FILES ? ` and ${files.length - MAX_FILES} more` : "";
  return files.length > 0 ? `Changed ${files.slice(0, MAX_FILES).map(code).join(", ")}${more}.` : "";
}

function attemptBlocks(attempt: Attempt, root: string): string[] {
  const failed = attempt.results.filter(blocks);
  const lines = [
    `${capitalized(inline(describeAttempt(attempt))).replace(/\.$/, "")}.`,
    attempt.task_id !== root && `This was the repair ${code(attempt.task_id)}.`,
    ...failed.map(({ receipt }) => receipt && `Receipt: ${code(receipt)}.`),
    `Transcript: ${code(attempt.transcript)}`,
  ];
  return [lines.filter(Boolean).join(" "), ...failed.map(outputOf)];
}

/** The end of the output, where test runners put their verdict. The receipt has it all. */
function outputOf({ failure_class, message, output }: ShownResult): string {
  if (failure_class === "protected_changed" || failure_class === "conflict") return "";
  const said = [message, output?.trimEnd().split("\n").slice(-MAX_OUTPUT_LINES).join("\n")].filter(Boolean);
  return said.length > 0 ? codeBlock(said.join("\n")) : "";
}
