import type { Command } from "commander";
import { action, type Context, examples } from "../command.js";
import { type Filters, queryOf, withFilters } from "../directory.js";

type Found = Record<"key" | "what" | "args" | "ex" | "effect" | "test_state", string>;

export function addSearch(program: Command): void {
  withFilters(program.command("search"))
    .description("find the rows that do a job, best first")
    .argument("<words...>", "a few words about the job")
    .option("--limit <count>", "how many rows (default: 5)")
    .addHelpText(
      "after",
      examples("grammar search run a sql query", "grammar search list issues --provider github --limit 10"),
    )
    .action(action(search));
}

async function search(
  { client, output, options }: Context<Filters & { limit?: string }>,
  words: string[],
): Promise<void> {
  const answer = await client.get<{ rows: Found[] }>("/api/directory/search", {
    q: words.join(" "),
    limit: options.limit,
    ...queryOf(options),
  });
  output.result(
    answer,
    () => answer.rows.map(describe).join("\n\n") || "No row matches. Try other words, or fewer filters.",
  );
}

const describe = ({ key, what, args, ex, effect, test_state }: Found): string =>
  [`${key} (${effect}, ${test_state})`, what, `ARGS: ${args}`, ex && `EX: ${ex}`]
    .filter(Boolean)
    .join("\n  ");
