import type { Command } from "commander";
import { type ErrorCode, GrammarError } from "../../core/errors.js";
import type { TestState } from "../../core/row.js";
import { action, type Context, examples } from "../command.js";
import { type Filters, queryOf, rowPath, usersRows, withFilters } from "../directory.js";
import { counted } from "../text.js";

type TestContext = Context<Filters & { force?: boolean }>;
type Outcome = {
  key: string;
  test_state: TestState;
  failures: string[];
  test_receipt?: string | null;
  error?: ErrorCode;
};

/** The next row would meet the same refusal. */
const ENDS_THE_RUN: ErrorCode[] = [
  "unauthorized",
  "token_expired",
  "revoked",
  "token_exhausted",
  "unavailable",
];

export function addTest(program: Command): void {
  withFilters(program.command("test"))
    .description("run rows' examples, and mark each green or red")
    .argument("[keys...]", "without keys: every enabled read row that is not the server's own")
    .option("--force", "also run the named rows that write or destroy")
    .addHelpText(
      "after",
      `
A test really calls the row. The command fails unless every row is green.
${examples("grammar test ECHO", "grammar test --provider github", "grammar test SLACK_POST --force")}`,
    )
    .action(action(test));
}

async function test(context: TestContext, named: string[]): Promise<void> {
  const { output } = context;
  const keys = await keysToTest(context, named);
  const results: Outcome[] = [];
  for (const key of keys) {
    const testing = testRow(context, key).catch((error: unknown) => {
      if (keys.length === 1 || !(error instanceof GrammarError) || ENDS_THE_RUN.includes(error.code))
        throw error;
      return notRun(key, error);
    });
    const label = `Testing ${key}, ${results.length + 1} of ${keys.length}`;
    output.progress(label);
    const outcome = await output.during(label, testing);
    results.push(outcome);
    if (!output.json) output.print(describe(outcome));
  }
  const count = (state: TestState): number => results.filter(({ test_state }) => test_state === state).length;
  const [green, red, untested] = [count("green"), count("red"), count("untested")];
  const failure = new GrammarError(
    "invalid",
    `Not green: ${red + untested} of ${counted(keys.length, "row")}.`,
    "Read a red row's answer with `grammar receipt ID`, mend it with `grammar edit KEY`, and test again.",
    { ran: green + red > 0 },
  );
  output.report(
    { green, red, untested, results },
    () => `${green} green, ${red} red${untested > 0 ? `, ${untested} untested` : ""}.`,
    green < keys.length ? failure : undefined,
  );
}

async function keysToTest(context: TestContext, named: string[]): Promise<string[]> {
  if (named.length > 0) {
    if (Object.values(queryOf(context.options)).some(Boolean)) {
      throw new GrammarError("bad_request", "Both keys and filters were given.", "Give one or the other.");
    }
    return [...new Set(named.map((key) => key.toUpperCase()))];
  }
  const keys: string[] = [];
  for await (const { key, enabled, effect } of usersRows(context))
    if (enabled && effect === "read") keys.push(key);
  if (keys.length > 0) return keys;
  throw new GrammarError(
    "not_found",
    "No enabled read row matches.",
    "Check the filters, or name the rows to test.",
  );
}

async function testRow({ client, options, commandLine }: TestContext, key: string): Promise<Outcome> {
  try {
    return await client.request<Outcome>("POST", `${rowPath(key)}/test`, { force: options.force });
  } catch (error) {
    if (!(error instanceof GrammarError) || error.details.argument !== "force") throw error;
    const fix = `If that is what you want: ${commandLine("test", key, "--force")}`;
    throw new GrammarError(error.code, error.message, fix, error.details);
  }
}

const notRun = (key: string, { code, message, fix }: GrammarError): Outcome => ({
  key,
  test_state: "untested",
  error: code,
  failures: [`${message} ${fix}`],
});

const describe = ({ key, test_state, failures, test_receipt }: Outcome): string =>
  [
    `${test_state.padEnd(8)} ${key}${test_state === "red" && test_receipt ? `, receipt ${test_receipt}` : ""}`,
    ...failures,
  ].join("\n           ");
