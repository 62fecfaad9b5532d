import type { Command } from "commander";
import type { Context } from "../../../doors/cli/command.js";
import type { JsonObject } from "../../../kernel/json.js";
import { isReservedKey, ROW_TYPES, TEST_STATES, TIERS } from "../../../kernel/row.js";
import type { FullView } from "../views.js";

export type Filters = {
  type?: string;
  ontology?: string;
  provider?: string;
  tier?: string;
  testState?: string;
};

export const withFilters = (command: Command): Command =>
  command
    .option("--provider <name>", "only this provider's rows")
    .option("--ontology <job>", "only rows that do this job")
    .option("--tier <tier>", `only this tier: ${TIERS.join(", ")}`)
    .option("--type <type>", `only this kind of row: ${ROW_TYPES.join(", ")}`)
    .option("--test-state <state>", `only this test state: ${TEST_STATES.join(", ")}`);

export const queryOf = ({ type, ontology, provider, tier, testState }: Filters) => ({
  type,
  ontology,
  provider,
  tier,
  test_state: testState,
});

/** Upper case also keeps a key such as `search` from matching another route. */
export const normalKey = (key: string): string => key.trim().toUpperCase();

/** Only the owner is told a row's author. */
const isServersOwn = ({ author, key }: FullView): boolean =>
  author ? author === "server" : isReservedKey(key);

/** Every row that passes the filters, except the server's own. */
export async function* usersRows(
  { client, output, options }: Context<Filters>,
  with_output?: true,
): AsyncGenerator<FullView & { output_schema?: JsonObject }> {
  let cursor: string | undefined;
  let read = 0;
  do {
    const { rows, total, next } = await client.call("DIR_LIST", { ...queryOf(options), cursor, with_output });
    read += rows.length;
    output.progress(`Reading rows: ${read} of ${total}`);
    yield* rows.filter((row) => "content" in row).filter((row) => !isServersOwn(row));
    cursor = next ?? undefined;
  } while (cursor);
}
