import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { SqliteConnection } from "../../src/hosts/node/sqlite/connection.js";
import { startServer } from "../support/server.js";
import { onPostgres } from "../support/storage.js";

test.skipIf(onPostgres)(
  "while another program holds SQLite's lock, reads go on and a write waits",
  async () => {
    const server = await startServer();
    const other = new SqliteConnection(join(server.storage.data, "grammar.db"));
    onTestFinished(() => other.close());
    other.exec("begin immediate");
    const write = server.dispatch({ key: "ECHO", args: ["late"] });
    for (let read = 0; read < 20; read++) expect((await server.get("/api/receipts")).receipts).toEqual([]);
    other.exec("commit");
    expect(await write).toMatchObject({ ok: true, result: "late" });
  },
);
