// What the server's own user does to an account's data, before anything serves it.
import type { Context } from "../../../doors/cli/command.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { SqliteConnection } from "../../../hosts/node/sqlite/connection.js";
import { isJsonObject } from "../../../kernel/json.js";
import { startsProcess } from "../../../kernel/machines/placement.js";
import { Row } from "../../../kernel/rows/row.js";
import type { DirectoryRecord } from "../../../kernel/store/schema.js";
import { confinementOf } from "../../../kernel/syntax/mcp-server.js";
import { chooseMachine } from "../machine.js";

/** `unconfined` names what ran outside the sandbox, which a machine does only under --no-sandbox. */
export type Adopted = { machine: string; unconfined: string[] };

/** Replaces the vault key, which the account has seen, and leaves all that ran in the account running there. */
export async function adopt({ client, settings, output }: Context): Promise<void> {
  settings.startsNoPrograms = true;
  await client.call("VAULT_KEY_ROTATE");
  const { name: machine } = await chooseMachine(client, undefined);
  const database = new SqliteConnection(new DataFolder(settings.data).databaseFile);
  const records = database.all<DirectoryRecord>("select * from directory where machine is null");
  const rows = records.map(Row.fromRecord).filter(({ plan }) => startsProcess(plan));
  for (const {
    definition: { key },
  } of rows) {
    // An MCP server's rows all move with the first.
    const [row] = database.all<DirectoryRecord>(
      "select hash from directory where key = ? and machine is null",
      [key],
    );
    if (row) await client.call("DIR_PATCH", { key, expected_hash: row.hash, machine });
  }
  // The files are the same ones, so this is no revision, which would take protected files afresh and end leases.
  database
    .prepare("update tasks set machine = ?, spec = json_set(spec, '$.machine', ?) where machine is null")
    .run([machine, machine]);
  database.close();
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
