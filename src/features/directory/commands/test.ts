import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { counted } from "../../../doors/cli/text.js";
import type { RowResult } from "../../../kernel/capability.js";
import { type ErrorCode, GrammarError } from "../../../kernel/errors.js";
import type { TestState } from "../../../kernel/row.js";
import type { FullView } from "../views.js";
import { type Filters, normalKey, queryOf, usersRows, withFilters } from "./rows.js";

type TestContext = Context<Filters & { force?: boolean }>;
type Lacking = { key: string; vault_names: string[] };
type Tested = RowResult<"DIR_TEST">;
/** A test that was refused has an `error` and no receipt. */
type Outcome = Pick<Tested, "key" | "test_state" | "failures"> & Partial<Tested> & { error?: ErrorCode };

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
A test really calls the row. The command fails unless every row that it tests is green.
With no keys or filters, it skips rows that need a secret or a login which the vault lacks.
${examples("grammar test ECHO", "grammar test --provider github", "grammar test SLACK_POST --force")}`,
    )
    .action(action(test));
}

async function test(context: TestContext, named: string[]): Promise<void> {
  const { output } = context;
  const { keys, skipped } = await rowsToTest(context, named);
  if (!output.json) for (const row of skipped) output.print(describeSkipped(row));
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
    red > 0
      ? "Read a red row's answer with `grammar receipt ID`, mend it with `grammar edit KEY`, and test again."
      : "Give each untested row what its line asks for, and test again.",
    { ran: green + red > 0 },
  );
  output.report(
    { green, red, untested, results, skipped },
    () => summaryOf(green, red, untested, skipped.length),
    green < keys.length ? failure : undefined,
  );
}

function summaryOf(green: number, red: number, untested: number, skipped: number): string {
  const counts = `${green} green, ${red} red${untested > 0 ? `, ${untested} untested` : ""}`;
  if (skipped === 0) return `${counts}.`;
  const outcome = green + red + untested > 0 ? `${counts}, ${skipped} skipped` : "Nothing was tested";
  return `${outcome}. To test a skipped row, first give it its secret with \`grammar vault set\` or \`grammar login\`.`;
}

async function rowsToTest(
  context: TestContext,
  named: string[],
): Promise<{ keys: string[]; skipped: Lacking[] }> {
  const isFiltered = Object.values(queryOf(context.options)).some(Boolean);
  if (named.length > 0) {
    if (isFiltered)
      throw new GrammarError("bad_request", "Both keys and filters were given.", "Give one or the other.");
    return { keys: [...new Set(named.map((key) => key.toUpperCase()))], skipped: [] };
  }
  const rows: FullView[] = [];
  for await (const row of usersRows(context)) if (row.enabled && row.effect === "read") rows.push(row);
  if (rows.length === 0)
    throw new GrammarError(
      "not_found",
      "No enabled read row matches.",
      "Check the filters, or name the rows to test.",
    );
  const skipped = isFiltered
    ? []
    : rows.flatMap(({ key, needs }) => (needs?.length ? { key, vault_names: needs } : []));
  const skippedKeys = new Set(skipped.map(({ key }) => key));
  return { keys: rows.map(({ key }) => key).filter((key) => !skippedKeys.has(key)), skipped };
}

async function testRow({ client, options, commandLine }: TestContext, key: string): Promise<Outcome> {
  try {
    return await client.call("DIR_TEST", { key: normalKey(key), force: options.force });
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

const describeSkipped = ({ key, vault_names }: Lacking): string =>
  `skipped  ${key}: the vault has no ${vault_names.join(" or ")}`;
