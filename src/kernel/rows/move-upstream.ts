import { hashJson } from "../hash.js";
import { type JsonObject, parseStored, stringifyJson } from "../json.js";
import type { RowDefinition } from "../row.js";
import type { Database } from "../store/store.js";
import { type Base, withMachine } from "./merge.js";
import { Row } from "./row.js";

/** A row's definition, or its view, in which an unset field may be null or left out. */
type Placed = Pick<RowDefinition, "type" | "provider"> & {
  [Field in "server" | "auth" | "machine"]?: RowDefinition[Field] | null;
};

const reachOf = ({ provider, server = null, auth = null }: Placed): string =>
  hashJson([provider, server, auth]);

/** Whether both are rows of one MCP server, in one place. */
export const movesWith = (row: Placed, other: Placed): boolean =>
  other.type === "mcp" &&
  (other.machine ?? null) === (row.machine ?? null) &&
  reachOf(other) === reachOf(row);

/**
 * One MCP server is one process, so its rows move together. When a write moves one, this gives the others as they
 * should be, and has their import remember the move, so that it reads as no local edit and new tools follow it.
 */
export async function moveUpstream(
  db: Database,
  before: RowDefinition,
  after: RowDefinition,
): Promise<{ row: Row; expected: string }[]> {
  const { provider, server, auth, machine } = after;
  if (after.type !== "mcp" || before.machine === machine || reachOf(before) !== reachOf(after)) return [];
  const records = await db
    .selectFrom("directory")
    .selectAll()
    .where("type", "=", "mcp")
    .where("provider", "=", provider)
    .execute();
  const others = records.map(Row.fromRecord).filter(({ definition }) => movesWith(before, definition));

  const stored = await db
    .selectFrom("upstreams")
    .select("state")
    .where("name", "=", provider)
    .executeTakeFirst();
  const state = parseStored<JsonObject>(stored?.state ?? "{}");
  const isImported = hashJson([state.server ?? null, state.auth ?? null]) === hashJson([server, auth]);
  if (isImported && state.machine === before.machine) {
    const moved = { ...state, machine };
    await db
      .updateTable("upstreams")
      .set({ state: stringifyJson(moved), hash: hashJson(moved) })
      .where("name", "=", provider)
      .execute();
    const source = `mcp:${provider}`;
    const bases = await db.selectFrom("imported_rows").selectAll().where("source", "=", source).execute();
    for (const { key, part_hashes } of bases)
      await db
        .updateTable("imported_rows")
        .set({ part_hashes: stringifyJson(withMachine(parseStored<Base>(part_hashes), machine)) })
        .where("source", "=", source)
        .where("key", "=", key)
        .execute();
  }
  return others.map(({ definition, author, hash }) => ({
    row: new Row({ ...definition, machine }, author),
    expected: hash,
  }));
}
