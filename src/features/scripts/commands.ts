import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import { action, type Context, examples } from "../../doors/cli/command.js";
import { askOwner } from "../../doors/cli/confirmation.js";
import { readBytes, textIn } from "../../doors/cli/data-file.js";
import { badArguments } from "../../doors/cli/pairs.js";
import { deliverResult, type ResultOptions } from "../../doors/cli/result.js";
import { counted, indented, numberedCode, shown, table } from "../../doors/cli/text.js";
import type { RowResult } from "../../kernel/capability.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, listOr, objectOr, stringsOf, textOf, tryParseJson } from "../../kernel/json.js";
import { parseDocBlock } from "../../kernel/syntax/doc-block.js";
import { linesOfCode } from "../../util/code-lines.js";
import { toLf } from "../../util/lines.js";

type RunOptions = ResultOptions & { input?: string };
type SaveOptions = {
  what: string;
  whenToUse?: string;
  provider?: string;
  ontology?: string;
  dryRun?: boolean;
};

const LINES_AROUND = 2;

export function addScript(program: Command): void {
  const script = program
    .command("script")
    .description("run JavaScript that calls rows, and save it as a row")
    .addHelpText(
      "after",
      examples("grammar script run report.js", "grammar script save inv_… REPORT --what 'Sum up the week.'"),
    );
  script
    .command("run")
    .description("run a script and print what it returns")
    .argument(
      "[file]",
      "the body of an async function that sees input and call(key, args); - is standard input",
    )
    .option("--input <json>", "an object, which the script sees as input")
    .option("--select <jmespath>", "print only this part of the result")
    .option("-o, --output <file>", "save the result")
    .addHelpText(
      "after",
      examples(
        `grammar script run report.js --input '{"days": 7}'`,
        `echo 'return call("ECHO", ["hi"])' | grammar script run`,
      ),
    )
    .action(action(run));
  script
    .command("save")
    .description("save a script that worked as a row, after showing it")
    .argument("<receipt>", "the receipt of its run")
    .argument("<key>", "the new row's key")
    .requiredOption("--what <text>", "what it does, in one sentence")
    .option("--when-to-use <text>", "when a model should choose it")
    .option("--provider <name>", "whose system it touches (default: as the rows that it called)")
    .option("--ontology <name>", "the job (default: as those rows)")
    .option("--dry-run", "show the row and save nothing")
    .addHelpText(
      "after",
      examples("grammar script save inv_… OPEN_TICKETS --what 'Count the open tickets.' --dry-run"),
    )
    .action(action(save));
}

async function run(context: Context<RunOptions>, file: string | undefined): Promise<void> {
  const { client, output, options } = context;
  const input = tryParseJson(options.input ?? "{}");
  if (!isJsonObject(input))
    throw badArguments("--input is not a JSON object.", `Write it as --input '{"name": "value"}'.`);
  const code = await readScript(context, file);
  const running = client.dispatch({ key: "SCRIPT_RUN", args: { code, input }, select: options.select });
  const answer = await output.during("Running the script", running).catch((error: unknown) => {
    if (output.json || !(error instanceof GrammarError)) throw error;
    output.note(describeStop(code, error));
    throw error.withDetails({ calls: undefined, logs: undefined, line: undefined, column: undefined });
  });
  await deliverResult(context, answer);
  if (!output.json) output.note(`receipt ${answer.receipt}, ${answer.ms} ms`);
}

async function readScript(context: Context, file: string | undefined): Promise<string> {
  if (file === undefined && context.stdin.isTTY)
    throw badArguments("No script was given.", "Name a file, or pipe the code to standard input.");
  const isPiped = file === undefined || file === "-";
  const name = isPiped ? "Standard input" : file;
  const code = textIn(
    isPiped ? await buffer(context.stdin) : await readBytes(file, context.cwd, "JavaScript"),
    name,
  );
  if (code.trim() === "")
    throw badArguments(
      `${name} is empty.`,
      'Write the body of a function, such as: return call("ECHO", ["hi"])',
    );
  // JavaScript reads all three line ends alike, even inside a template, but its errors do not count them alike.
  return toLf(code);
}

/** What a script that failed or paused had done, and where it stood. */
function describeStop(code: string, { details: { line, calls, logs } }: GrammarError): string {
  const made = listOr(calls)
    .map(objectOr)
    .map(({ key, state, receipt, count }) =>
      [key, state, receipt, count && `and ${Number(count) - 1} before it`].map((cell) => textOf(cell ?? "")),
    );
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [title, ...indented(lines), ""] : [];
  return [
    ...section("It logged:", stringsOf(logs)),
    ...section("Calls already made:", made.length > 0 ? [table(made)] : []),
    ...(typeof line === "number" ? [numberedCode(code, line, LINES_AROUND), ""] : []),
  ]
    .map((text) => `${text}\n`)
    .join("");
}

async function save(context: Context<SaveOptions>, receipt: string, key: string): Promise<void> {
  const { client, output, options, commandLine } = context;
  const { what, whenToUse: when_to_use, provider, ontology } = options;
  const args = { receipt, key, what, when_to_use, provider, ontology };
  const plan = await client.call("SCRIPT_SAVE", { ...args, dry_run: true });
  if (options.dryRun) return output.result(plan, () => `${describeRow(plan)}\n\nNothing was saved.`);
  if (!output.json || output.stderr.isTTY) output.note(`${describeRow(plan)}\n\n`);
  await askOwner(context, `script:${receipt}`);
  const saved = await client.call("SCRIPT_SAVE", args);
  const force = saved.row.effect === "read" ? [] : ["--force"];
  const test = `${commandLine("test", saved.row.key, ...force)}${force.length > 0 ? ", which really runs it" : ""}`;
  output.result(saved, () => `Saved ${saved.row.key}. Test it with ${test}.`);
}

/** What matters most comes last, so that long code cannot push it off the screen. */
function describeRow({ row, actor, actor_name, called, warnings }: RowResult<"SCRIPT_SAVE">): string {
  const { text, verbatim } = parseDocBlock(row.content);
  const calls = called.map(({ key, effect, calls }) => `${key} (${effect}, ${counted(calls, "call")})`);
  const facts = table([
    ["row", row.key],
    [
      "code",
      `the ${counted(linesOfCode(verbatim).length, "line")} above, ${counted(verbatim.length, "character")}`,
    ],
    ["written by", shown(actor_name ? `${actor_name} (${actor})` : actor)],
    ["it called", calls.join(", ") || "no row"],
    ["effect", row.effect],
    ["provider", shown(row.provider)],
    ["ontology", shown(row.ontology)],
  ]);
  const reach =
    row.effect === "read"
      ? "It will run as whoever calls it, you included, and can only read."
      : "It will run as whoever calls it, you included, and can call any row that they can.";
  return [
    linesOfCode(text).join("\n"),
    numberedCode(verbatim),
    facts,
    shown([reach, ...warnings].join("\n")),
  ].join("\n\n");
}
