import { describeResults, describeTest, paragraphs, section } from "../../features/work/commands/describe.js";
import { blocks, type ShownResult } from "../../features/work/spec.js";
import type { Task } from "../../features/work/views.js";

/** What an attempt should know of the ones before it. */
export interface Feedback {
  results: ShownResult[];
  conflicts: string[];
  evidenceProblem?: string;
  /** Why the last attempt ended before it could be judged. */
  cutShort?: string;
}

export function promptFor(task: Task, feedback: Feedback, evidenceFile: string, inWorktree: boolean): string {
  const wanted = task.evidence_required;
  const failed = feedback.results.filter(blocks);
  return `${paragraphs(
    `Do the task ${task.task_id} in the current folder. Nobody is there to answer questions.`,
    section("Objective", task.objective),
    section("Detail", task.detail),
    section(
      "It is done when the server has seen these tests pass",
      task.acceptance.map(describeTest).join("\n"),
    ),
    section("Setup, which the server runs before the tests and you may need to run too", task.setup ?? ""),
    section("Protected paths, any change to which gets the work refused", task.protected.join("\n")),
    task.acceptance.some(({ command }) => command)
      ? "Do not change what defines those commands where it exists already: their package scripts or make targets, the scripts that they run, install hooks, or the test runner's configuration. That gets the work refused. You may add dependencies, other scripts and other targets."
      : "",
    section("You may change it in these paths", task.unprotected?.join("\n") ?? ""),
    inWorktree ? "The tests of tasks that landed before this one must keep passing." : "",
    section("This task replaces the tests of these tasks, which may fail", task.replaces?.join("\n") ?? ""),
    section("Tools that you may call through the grammar MCP server", task.capabilities.join("\n")),
    wanted.length > 0
      ? `Evidence: write one JSON object with the names ${wanted.join(", ")} to ${evidenceFile} (GRAMMAR_EVIDENCE_FILE). Each attempt needs its own.`
      : "",
    section("The last submission was refused", describeResults(failed)),
    wanted.length > 0 ? (feedback.evidenceProblem ?? "") : "",
    section(
      "Your work conflicts with newer work, which has been merged in. Resolve the conflicts in",
      feedback.conflicts.join("\n"),
    ),
    feedback.cutShort
      ? `The last attempt was cut short, and its changes are still here. ${feedback.cutShort}`
      : "",
    `When you have finished, exit with status 0. The runner then ${inWorktree ? "commits all that you leave in this git repository and submits it" : "submits the work"}, so do not do that yourself. The task is also in the JSON file that GRAMMAR_TASK_FILE names.`,
  )}\n`;
}
