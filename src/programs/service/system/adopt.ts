// What the server's own user does to an account's data, before anything serves it.
import type { Context } from "../../../doors/cli/command.js";
import { moveServersTasks } from "../../../features/work/move.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { openSqlite } from "../../../hosts/node/sqlite/store.js";
import { isJsonObject } from "../../../kernel/json.js";
import { Ledger } from "../../../kernel/ledger/ledger.js";
import { startsProcess } from "../../../kernel/machines/placement.js";
import { Row } from "../../../kernel/rows/row.js";
import { confinementOf } from "../../../kernel/syntax/mcp-server.js";
import { chooseMachine } from "../machine.js";

/** `unconfined` names what ran outside the sandbox, which a machine does only under --no-sandbox. */
export type Adopted = { machine: string; unconfined: string[] };

/** Replaces the vault key, which the account has seen, and leaves all that ran in the account running there. */
export async function adopt({ client, settings, output }: Context): Promise<void> {
  settings.startsNoPrograms = true;
  await client.call("VAULT_KEY_ROTATE");
  const { name: machine } = await chooseMachine(client, undefined);
  const store = await openSqlite(new DataFolder(settings.data).databaseFile);
  const unplaced = store.db.selectFrom("directory").selectAll().where("machine", "is", null);
  const rows = (await unplaced.execute()).map(Row.fromRecord).filter(({ plan }) => startsProcess(plan));
  for (const key of rows.map(({ definition }) => definition.key)) {
    // An MCP server's rows all move with the first.
    const row = await unplaced.where("key", "=", key).executeTakeFirst();
    if (row) await client.call("DIR_PATCH", { key, expected_hash: row.hash, machine });
  }
  await moveServersTasks(new Ledger(store, "adopt"), machine);
  await store.close();
  const unconfined = rows.flatMap(({ definition: { type, key, provider, server } }) =>
    ["container", "unconfined"].includes(confinementOf(server) ?? "") ||
    (isJsonObject(server) && server.sandbox === false)
      ? type === "mcp"
        ? provider
        : key
      : [],
  );
  output.printJson({ machine, unconfined: [...new Set(unconfined)] } satisfies Adopted);
}
