import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { counted, secondsOf } from "../../../doors/cli/text.js";
import type { RowArguments } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json, JsonObject } from "../../../kernel/json.js";
import { argsOf } from "../spec.js";
import { taskTable } from "./describe.js";

type AddOptions = { testFlags?: TestFlag[]; redFirst?: boolean } & Partial<
  Record<"file" | "id" | "detail" | "priority" | "maxAttempts" | "setup" | "machine", string> &
    Record<"dependsOn" | "capability" | "evidence" | "protect" | "unprotect" | "replaces", string[]>
>;

/** Only for names that cannot hold a comma. */
const commaSeparated = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(",").map((name) => name.trim()),
];

export function addWorkAdd(work: Command): void {
  /**
   * @reference command work add
   * It prints the task's id. `--command`, `--call` and `--url` may be repeated, and options such as `--expect` belong
   * to the test before them.
   */
  const command = work
    .command("add")
    .description("create a task with its tests, or all the tasks of a file")
    .argument("[objective-or-file]", "what must be true when it is done, or a YAML or JSON file of tasks");
  addTestFlags(command);
  command
    .option("--id <id>", "a name for the task (default: the server makes one)")
    .option("--detail <text>", "all else that a worker should know")
    .option("--priority <number>", "1 is leased before 5, the default")
    .option("--depends-on <id>", "a task that must complete first; may be repeated", commaSeparated)
    .option("--capability <key>", "a row or scope that the lease token reaches; may be repeated", repeated)
    .option("--evidence <name>", "evidence that a submission must have; may be repeated", commaSeparated)
    .option("--protect <path>", "a workspace file or folder that must not change; may be repeated", repeated)
    .option(
      "--unprotect <path>",
      "a file in which it may change what defines its tests; may be repeated",
      repeated,
    )
    .option(
      "--replaces <id>",
      "an earlier task whose tests need no longer pass; may be repeated",
      commaSeparated,
    )
    .option("--setup <command>", "a command that runs before the tests, such as npm ci")
    .option("--machine <name>", "the joined machine that has its files, and runs its commands")
    .option("--max-attempts <count>", "failures before it needs the owner (default: 5)")
    .option("--red-first", "refuse the task if its tests pass already")
    .option("--file <file>", "create this file's tasks, all or none")
    .addHelpText(
      "after",
      `
Each --command, --call or --url adds a test, and the test options after it belong to it.
Standard output is the new task's id. A file has the fields of TASK_CREATE:

  - id: parser
    objective: Dates with a zone are parsed
    acceptance: {command: npm test}
    protected: test
  - objective: The notes mention zones
    depends_on: parser
    acceptance: {call: OBJECT_READ, args: [NOTES.md], expect: contains "zone"}
${examples(
  "grammar work add 'Make the tests pass' --command 'npm test' --protect test --red-first",
  `grammar work add 'Write the notes' --call OBJECT_READ --args NOTES.md --expect 'contains "1.0"'`,
  "grammar work add plan.yaml",
)}`,
    )
    .action(action(add));
}

async function add(context: Context<AddOptions>, word: string | undefined): Promise<void> {
  const { options } = context;
  const { file, machine, testFlags = [] } = options;
  const fields = {
    task_id: options.id,
    detail: options.detail,
    priority: options.priority,
    depends_on: options.dependsOn,
    capabilities: options.capability,
    evidence_required: options.evidence,
    protected: options.protect,
    unprotected: options.unprotect,
    replaces: options.replaces,
    max_attempts: options.maxAttempts,
    setup: options.setup,
    red_first: options.redFirst,
  } satisfies Partial<RowArguments<"TASK_CREATE">>;
  const hasFlags = testFlags.length > 0 || Object.values(fields).some((value) => value !== undefined);
  if (file !== undefined) {
    if (word === undefined && !hasFlags) return addFile(context, file);
    throw badUsage(
      "A file's tasks take no objective or options from the command line, apart from --machine.",
      "Put them in the file.",
    );
  }
  if (word === undefined)
    throw badUsage("An objective or a file is needed.", "See `grammar work add --help`.");
  // An objective may well name a file, but it always comes with a test.
  if (!hasFlags && (existsSync(resolve(context.cwd, word)) || /^\S+\.(?:ya?ml|json)$/i.test(word)))
    return addFile(context, word);
  const acceptance = testsOf(testFlags);
  if (acceptance.length > 0) return addOne(context, { objective: word, acceptance, ...fields, machine });
  throw badUsage(
    "A task needs a test, or nothing could complete it.",
    "Add --command, --call or --url. A file of tasks is given alone, with no task options.",
  );
}

const badUsage = (message: string, fix: string): GrammarError =>
  new GrammarError("bad_request", message, fix);

async function addOne({ client, output }: Context, fields: RowArguments<"TASK_CREATE">): Promise<void> {
  const answer = await output.during("Creating the task", client.call("TASK_CREATE", fields));
  output.result(answer, () => answer.task.task_id);
  if (!output.json) output.note(answer.warnings.join("\n"));
}

async function addFile({ client, output, cwd, options }: Context<AddOptions>, file: string): Promise<void> {
  const { readText } = await import("../../../doors/cli/data-file.js");
  const { placedInFile, tasksIn } = await import("../task-file.js");
  const sources = tasksIn(await readText(file, cwd), file);
  const tasks = sources.map(({ task }) => ({ machine: options.machine, ...task }));
  const answer = await output
    .during(`Creating ${counted(tasks.length, "task")}`, client.call("TASK_IMPORT", { tasks }))
    .catch((error: unknown) => {
      throw error instanceof GrammarError ? placedInFile(error, file, sources) : error;
    });
  output.result(answer, () => taskTable(answer.tasks));
  if (!output.json) output.note([...answer.warnings, `Created ${counted(tasks.length, "task")}.`].join("\n"));
}

/** A test's field, as one option gave it. */
type TestFlag = { flag: string; field: string; value: Json };

const KINDS = ["command", "call", "url"];

/** Their order says which test each belongs to, so they are gathered in one list, the option `testFlags`. */
function addTestFlags(command: Command): void {
  const add = (usage: string, help: string, read: (text: string) => Json = String, field?: string): void => {
    const option = new Option(usage, help);
    const flag = option.name();
    if (option.required) option.argParser(read);
    command.addOption(option).on(`option:${flag}`, () => {
      const given: TestFlag = { flag, field: field ?? flag, value: command.getOptionValue(flag) };
      command.setOptionValue("testFlags", [...(command.getOptionValue("testFlags") ?? []), given]);
    });
  };
  add("--command <line>", "a test: this exits with 0 in the workspace");
  add("--call <key>", "a test: this row succeeds");
  add("--url <url>", "a test: this address answers");
  add("--args <args>", "the call's arguments: a JSON list or object, or a body such as 'a|b'", argsOf);
  add("--expect <check>", "a check on the test's result; may be repeated");
  add("--invariant <text>", "what the test shows, in words");
  add("--layer <name>", "the part that is at fault if the test fails");
  add(
    "--timeout <time>",
    "how long the test may take, such as 90s",
    (text) => secondsOf(text) * 1000,
    "timeout_ms",
  );
  add("--hidden", "tell the worker only the test's invariant and verdict");
}

/** Each --command, --call or --url starts a test. Options before the first belong to the first. */
function testsOf(flags: TestFlag[]): JsonObject[] {
  const hasKind = (test: JsonObject): boolean => KINDS.some((kind) => kind in test);
  let test: JsonObject = {};
  const tests = [test];
  for (const { flag, field, value } of flags) {
    if (KINDS.includes(field) && hasKind(test)) {
      test = {};
      tests.push(test);
    }
    if (field === "expect") test.expect = [test.expect ?? [], value].flat();
    else if (field in test) {
      throw new GrammarError(
        "bad_request",
        `--${flag} is given twice for one test.`,
        "Put each test's options after its --command, --call or --url.",
      );
    } else test[field] = value;
  }
  return tests.filter(hasKind);
}
