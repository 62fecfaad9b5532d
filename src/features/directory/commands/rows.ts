import type { Command } from "commander";
import { segment } from "../../../client/client.js";
import type { Context } from "../../../doors/cli/command.js";
import {
  isReservedKey,
  ROW_TYPES,
  type RowDefinition,
  TEST_STATES,
  type TestState,
  TIERS,
} from "../../../kernel/row.js";

/** A row as the server shows it. Only the owner is told its `author`. */
export type ShownRow = RowDefinition & {
  hash: string;
  author?: string;
  test_state: TestState;
  needs?: string[];
  tested_at: string | null;
  invocation_curl: string;
};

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

export const rowPath = (key: string): string => `/api/directory/${segment(key.trim().toUpperCase())}`;

const isServersOwn = ({ author, key }: ShownRow): boolean =>
  author ? author === "server" : isReservedKey(key);

/** Every row that passes the filters, but for the server's own. */
export async function* usersRows({ client, output, options }: Context<Filters>): AsyncGenerator<ShownRow> {
  let cursor: string | undefined;
  let read = 0;
  do {
    const { rows, total, next } = await client.get<{ rows: ShownRow[]; total: number; next: string | null }>(
      "/api/directory",
      { ...queryOf(options), cursor },
    );
    read += rows.length;
    output.progress(`Reading rows: ${read} of ${total}`);
    yield* rows.filter((row) => !isServersOwn(row));
    cursor = next ?? undefined;
  } while (cursor);
}
