import type { Command } from "commander";
import { action, type Context, examples, repeated } from "../../../doors/cli/command.js";
import { asGiven, badArguments, namedValues } from "../../../doors/cli/pairs.js";
import { secondsOf } from "../../../doors/cli/text.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type JsonObject } from "../../../kernel/json.js";
import { describeResults, describeTask, paragraphs, section } from "./describe.js";

type Held<Options = object> = Context<Options & { leaseToken?: string }>;
type FailOptions = Record<"class" | "layer" | "invariant", string> & { note?: string };

export function addWorkerCommands(work: Command): void {
  const onLease = (name: string, description: string, ...lines: string[]): Command =>
    work
      .command(name)
      .description(description)
      .argument("<id>", "the leased task's id")
      .option("--lease-token <token>", "from the lease (default: GRAMMAR_LEASE_TOKEN, or else GRAMMAR_TOKEN)")
      .addHelpText("after", examples(...lines));
  /**
   * @reference command work lease
   * It prints the task and a lease token, which reaches the task's capabilities. With no task ready it still succeeds,
   * and `--json` has `task: null`. For a task `notes` that lends `OBJECT_READ` and asks for the evidence `summary`:
   *
   * <!-- not run: needs that task, and its lease token -->
   * ```sh
   * export GRAMMAR_TOKEN=$(grammar token mint pfx:WORK_)
   * grammar work lease --agent ada
   * export GRAMMAR_LEASE_TOKEN=gt_…    # as printed
   * GRAMMAR_TOKEN=$GRAMMAR_LEASE_TOKEN grammar call OBJECT_READ NOTES.md
   * grammar work submit notes --evidence summary=Done
   * unset GRAMMAR_TOKEN                # be the owner again
   * ```
   */
  work
    .command("lease")
    .description("take the next task, which the server chooses")
    .option("--agent <name>", "your name, for the record")
    .option("--ttl <time>", "how long the lease lasts without a heartbeat (default: 15m)", secondsOf)
    .addHelpText(
      "after",
      `
With no task ready, the command still succeeds, and --json has a task of null.
${examples("grammar work lease --agent ada --ttl 30m")}`,
    )
    .action(action(lease));
  onLease("heartbeat", "extend a lease", "grammar work heartbeat fix-login")
    .option("--ttl <time>", "how long from now (default: the lease's own)", secondsOf)
    .action(action(heartbeat));
  onLease(
    "release",
    "give a task back, without counting an attempt",
    "grammar work release fix-login",
  ).action(action(release));
  /**
   * @reference command work submit
   * A refusal exits with 1, and under `--json` also has `accepted`, `state`, `results` and `failure_task`. An
   * `--evidence` pair wins over a file, which may also be YAML.
   */
  onLease(
    "submit",
    "hand in a task, and fail unless the server's tests accept it",
    "grammar work submit fix-login --evidence commit=4f2a9c1 --evidence count:=3",
    "grammar work submit fix-login --evidence evidence.json",
  )
    .option("--evidence <name=value>", "text, name:=JSON, or a JSON file of names; may be repeated", repeated)
    .action(action(submit));
  onLease(
    "fail",
    "report why a task cannot be done, which opens a child task",
    "grammar work fail fix-login --class missing_dependency --layer build --invariant 'npm ci succeeds'",
  )
    .requiredOption("--class <kind>", "the kind of failure")
    .requiredOption("--layer <name>", "the part that let it happen")
    .requiredOption("--invariant <text>", "what should have been true")
    .option("--note <text>", "what the next worker should know")
    .action(action(fail));
}

async function lease(context: Context<{ agent?: string; ttl?: number }>): Promise<void> {
  const { client, output, options, commandLine } = context;
  const { agent, ttl } = options;
  const answer = await client.call("WORK_LEASE", { agent, ttl });
  output.result(answer, () => {
    if (!answer.task && answer.machines_away)
      return `The tasks that are ready wait for ${answer.machines_away.join(", ")} to connect. Try again later.`;
    if (!answer.task)
      return `No task is ready.${answer.others_working ? " Others are working, so try again later." : ""}`;
    const { task, lease_token } = answer;
    const evidence = task.evidence_required.flatMap((name) => ["--evidence", `${name}=…`]);
    const steps = [
      `export GRAMMAR_LEASE_TOKEN=${lease_token}`,
      ...(task.capabilities.length > 0
        ? [`GRAMMAR_TOKEN=$GRAMMAR_LEASE_TOKEN ${commandLine("call", "KEY")}   # to use a capability`]
        : []),
      commandLine("work", "submit", task.task_id, ...evidence),
    ];
    return paragraphs(describeTask(task), section("Next", steps.join("\n")));
  });
}

/** Makes a call on a held task. With no lease token among its arguments, the server uses the credential. */
async function withLease<Answer>(
  { options, env }: Held,
  task_id: string,
  call: (held: { task_id: string; lease_token?: string }) => Promise<Answer>,
): Promise<Answer> {
  const lease_token = (options.leaseToken ?? env.GRAMMAR_LEASE_TOKEN)?.trim() || undefined;
  try {
    return await call({ task_id, lease_token });
  } catch (error) {
    if (lease_token || !(error instanceof GrammarError) || error.details.argument !== "lease_token")
      throw error;
    throw badArguments(
      "The lease token is missing.",
      "Give the one that `grammar work lease` printed, in --lease-token or GRAMMAR_LEASE_TOKEN.",
    );
  }
}

async function heartbeat(context: Held<{ ttl?: number }>, id: string): Promise<void> {
  const { ttl } = context.options;
  const answer = await withLease(context, id, (held) =>
    context.client.call("WORK_HEARTBEAT", { ...held, ttl }),
  );
  context.output.result(answer, () => `The lease on ${id} lasts until ${answer.lease_expires_at}.`);
}

async function release(context: Held, id: string): Promise<void> {
  const answer = await withLease(context, id, (held) => context.client.call("WORK_RELEASE", held));
  context.output.result(answer, () => `Released ${id}, which is now ${answer.state}.`);
}

async function fail(context: Held<FailOptions>, id: string): Promise<void> {
  const { class: failure_class, layer, invariant, note } = context.options;

  const answer = await withLease(context, id, (held) =>
    context.client.call("WORK_FAIL", { ...held, failure_class, layer, invariant, note }),
  );
  const child = answer.failure_task ? ` The failure is the task ${answer.failure_task}.` : "";
  context.output.result(answer, () => `${id} is now ${answer.state}.${child}`);
}

async function submit(context: Held<{ evidence?: string[] }>, id: string): Promise<void> {
  const { client, output, options } = context;
  const evidence = await evidenceOf(context.cwd, options.evidence ?? []);
  const submitted = withLease(context, id, (held) => client.call("WORK_SUBMIT", { ...held, evidence }));
  const { ok: _ok, ...answer } = await output.during("Running the tests", submitted);
  const { accepted, state, results, failure_tasks } = answer;
  const outcome = accepted
    ? [`Accepted: ${id} is completed.`]
    : failure_tasks.map((child) => `Child task: ${child}`);
  const next =
    state === "leased"
      ? "You still hold the lease. Mend the work and submit again, or report why you cannot with `grammar work fail`."
      : `The task is now ${state}, and your lease has ended. Lease another.`;
  output.report(
    answer,
    () => [describeResults(results), ...outcome].join("\n"),
    accepted
      ? undefined
      : new GrammarError("invalid", `The submission of ${id} was refused.`, next, { ran: true }),
  );
}

/** A word with no = is a file. Pairs win over files. */
async function evidenceOf(cwd: string, words: string[]): Promise<JsonObject> {
  const isPair = (word: string): boolean => word.includes("=");
  const entries: [string, JsonObject[string]][] = [];
  for (const file of words.filter((word) => !isPair(word))) {
    const { readText } = await import("../../../doors/cli/data-file.js");
    const { itemsIn } = await import("../../../kernel/syntax/data-items.js");
    const [first, ...others] = itemsIn(await readText(file, cwd), file);
    if (!isJsonObject(first?.item) || others.length > 0)
      throw badArguments(`${file} does not hold one object.`, 'Write it like {"commit": "4f2a9c1"}.');
    entries.push(...Object.entries(first.item));
  }
  for (const [name, given] of namedValues("--evidence", words.filter(isPair)))
    entries.push([name, asGiven(given)]);
  return Object.fromEntries(entries);
}
