import type { Command } from "commander";
import { action, type Context, examples } from "../../../doors/cli/command.js";
import { offerMeaning } from "../../../doors/cli/search.js";
import { counted, indented, shown } from "../../../doors/cli/text.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Miss, Misses } from "../rows/misses.js";
import type { Hit, SearchAnswer } from "../search-answer.js";
import { type Filters, queryOf, withFilters } from "./rows.js";

type Options = Filters & { limit?: string; missed?: boolean; days?: string };

export function addSearch(program: Command): void {
  withFilters(program.command("search"))
    .description("find the rows that do a job, best first")
    .argument("[words...]", "a few words about the job")
    .option("--limit <count>", "how many rows (default: 5)")
    .option("--missed", "list the searches that found nothing, or led to no call")
    .option("--days <count>", "with --missed: how far back (default: 30)")
    .addHelpText(
      "after",
      examples(
        "grammar search run a sql query",
        "grammar search list issues --provider github --limit 10",
        "grammar search --missed",
      ),
    )
    .action(action(search));
}

async function listMissed({ client, output, options }: Context<Options>, words: string[]): Promise<void> {
  if (words.length > 0 || Object.values(queryOf(options)).some(Boolean))
    throw new GrammarError(
      "bad_arguments",
      "--missed takes no words and no filters.",
      "Run: grammar search --missed",
    );
  const { days, limit } = options;
  const answer = await client.call("DIR_MISSES", { days, limit });
  output.result(answer, () => describeMisses(answer));
}

async function search(context: Context<Options>, words: string[]): Promise<void> {
  const { client, output, options } = context;
  if (options.missed) return listMissed(context, words);
  if (words.length === 0)
    throw new GrammarError(
      "bad_arguments",
      "There are no words to search for.",
      "Give a few, as in: grammar search run a sql query",
    );
  const answer = await client.call("DIR_SEARCH", {
    q: words.join(" "),
    limit: options.limit,
    ...queryOf(options),
  });
  output.result(answer, () => describeAnswer(answer));
  if (answer.rows.length > 0 || output.json) return;
  // A token that may search need not reach this row.
  const embeddings = await client.call("DIR_EMBEDDINGS").catch(() => undefined);
  if (embeddings) output.note(offerMeaning(embeddings, context).join("\n"));
}

function describeAnswer({ rows, more }: SearchAnswer): string {
  if (rows.length === 0) return "No row matches. Try other words, or fewer filters.";
  const lines = more.map(({ key, what }) => `${key}: ${what}`);
  const rest = ["More, which `grammar show KEY` describes:", ...indented(lines)].join("\n");
  return [...rows.map(describe), ...(more.length > 0 ? [rest] : [])].join("\n\n");
}

const describe = ({ key, what, args, ex, effect, test_state, needs }: Hit): string =>
  [
    `${key} (${effect}, ${needs ? `needs ${needs.join(" and ")}` : test_state})`,
    what,
    `ARGS: ${args}`,
    ex && `EX: ${ex}`,
  ]
    .filter(Boolean)
    .join("\n  ");

function describeMisses({ misses, total, searches }: Misses): string {
  if (total === 0) return `No search has missed, of ${searches} with a receipt.`;
  const rest = total > misses.length ? [`${total - misses.length} more: raise --limit.`] : [];
  const advice = "Put the searcher's words in the right row's WHEN_TO_USE, with `grammar edit KEY`.";
  return [...misses.map(describeMiss), ...rest, advice].join("\n\n");
}

function describeMiss({ query, count, empty, actors, offered, last_at }: Miss): string {
  const details = [
    `Asked by ${actors.join(", ")}, last at ${last_at}`,
    ...(empty > 0 ? [`Found nothing ${counted(empty, "time")}`] : []),
    ...(offered.length > 0 ? [`Offered, and not called: ${offered.join(", ")}`] : []),
  ];
  return [shown(`${query} (${counted(count, "time")})`), ...indented(details)].join("\n");
}
