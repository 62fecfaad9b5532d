import { type Command, Option } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted, table } from "../../../doors/cli/text.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { TASK_STATES } from "../tables.js";
import { addWorkAdd } from "./add.js";
import { describeTask, paragraphs, section, taskTable } from "./describe.js";
import { addWorkerCommands } from "./lease.js";

type ListOptions = Partial<Record<"state" | "limit" | "cursor", string>>;

export function addWork(program: Command): void {
  const work = program
    .command("work")
    .description("create, watch and do tasks that only their tests can complete")
    .addHelpText(
      "after",
      examples(
        "grammar work add 'Make the tests pass' --command 'npm test' --protect test",
        "grammar work list",
        "GRAMMAR_TOKEN=$(grammar token mint pfx:WORK_) grammar work lease",
      ),
    );
  addWorkAdd(work);
  work
    .command("list")
    .description("list tasks, oldest first")
    .addOption(new Option("--state <state>", "only this state").choices(TASK_STATES))
    .option("--limit <count>", "how many (default: 100)")
    .option("--cursor <next>", "go on from an earlier page")
    .addHelpText("after", examples("grammar work list --state needs_owner"))
    .action(action(list));
  work
    .command("show")
    .description("show a task: why it waits, its tests' results, its children and its receipts")
    .argument("<id>", "the task's id")
    .addHelpText("after", examples("grammar work show fix-login"))
    .action(action(show));
  work
    .command("retry")
    .description("queue a task again with fresh attempts, ending its lease and dropping its repairs")
    .argument("<id>", "the task's id")
    .option("--adopt", "run its tests and lend its capabilities on your authority, in place of its creator's")
    .addHelpText("after", examples("grammar work retry fix-login"))
    .action(action(retry));
  work
    .command("supersede")
    .description("close a task without completing it")
    .argument("<id>", "the task's id")
    .option("--by <id>", "the task that its dependents should wait for instead")
    .option("--reason <text>", "why")
    .addHelpText("after", examples("grammar work supersede fix-login --by new-login --reason 'Rewritten'"))
    .action(action(supersede));
  work
    .command("recheck")
    .description("run completed tasks' tests again, and fail if any has regressed")
    .argument("[id]", "only this task")
    .addHelpText("after", examples("grammar work recheck"))
    .action(action(recheck));
  addWorkerCommands(work);
}

async function list({ client, output, options }: Context<ListOptions>): Promise<void> {
  const { state, limit, cursor } = options;
  const page = await client.call("WORK_LIST", { state, limit, cursor });
  output.result(page, () => taskTable(page.tasks) || "No tasks were found.");
  if (!output.json && page.next !== null)
    output.note(`${page.tasks.length} of ${page.total}. For newer ones, add --cursor ${page.next}.`);
}

async function show({ client, output }: Context, id: string): Promise<void> {
  const answer = await client.call("WORK_GET", { task_id: id });
  const receipts = answer.receipts.map(({ id, at, key, actor, state }) =>
    [id, at, key, actor, state].map((cell) => cell ?? ""),
  );
  output.result(answer, () =>
    paragraphs(
      describeTask(answer.task),
      section("Children", taskTable(answer.children)),
      section("Receipts", table(receipts)),
    ),
  );
}

async function retry(
  { client, output, options: { adopt } }: Context<{ adopt?: boolean }>,
  id: string,
): Promise<void> {
  const answer = await client.call("TASK_RETRY", { task_id: id, adopt });
  output.result(answer, () => `${id} is back in the queue, with fresh attempts.`);
}

async function supersede(
  { client, output, options: { by, reason } }: Context<{ by?: string; reason?: string }>,
  id: string,
): Promise<void> {
  const answer = await client.call("TASK_SUPERSEDE", { task_id: id, by, reason });
  output.result(answer, () => `${id} is superseded${by ? ` by ${by}` : ""}.`);
}

async function recheck({ client, output, commandLine }: Context, task_id: string | undefined): Promise<void> {
  const all: Omit<RowResult<"TASK_RECHECK">, "next"> = {
    checked: 0,
    regressions: [],
    unchecked: [],
    replaced: [],
    protected_changed: [],
  };
  let cursor: number | undefined;
  do {
    const page = await output.during("Running the tests", client.call("TASK_RECHECK", { task_id, cursor }));
    all.checked += page.checked;
    all.regressions.push(...page.regressions);
    all.unchecked.push(...page.unchecked);
    all.replaced.push(...page.replaced);
    all.protected_changed.push(...page.protected_changed);
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
  const { checked, regressions, unchecked, replaced, protected_changed } = all;
  const [first] = regressions;
  output.report(
    all,
    () =>
      [
        `Checked ${counted(checked, "completed task")}.`,
        ...regressions.map(
          (found) => `${found.task_id} has regressed. Its repair: ${found.failure_tasks.join(", ")}`,
        ),
        ...unchecked.map(
          (id) => `${id} was not checked, because its tests could not run or belong to another workspace.`,
        ),
        ...replaced.map((id) => `${id} was not checked, because a later task replaces it.`),
        ...protected_changed.map(
          (found) => `${found.task_id} protects files that have changed: ${found.paths.join(", ")}`,
        ),
      ].join("\n"),
    first &&
      new GrammarError(
        "invalid",
        `${counted(regressions.length, "task")} regressed.`,
        `The repairs are in the queue. See what failed with \`${commandLine("work", "show", first.task_id)}\`.`,
        { ran: true },
      ),
  );
}
