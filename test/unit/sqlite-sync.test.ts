import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { writeDatabase } from "../../src/hosts/node/backup/draft.js";
import { openSqlite } from "../../src/hosts/node/sqlite/store.js";
import { temporaryFolder } from "../support/storage.js";

const flagsOf = async ({ db }) => [
  ...(await sql`pragma fullfsync`.execute(db)).rows,
  ...(await sql`pragma checkpoint_fullfsync`.execute(db)).rows,
];

test("every connection that can write asks for a full sync", async () => {
  const folder = temporaryFolder();
  const store = await openSqlite(join(folder, "grammar.db"));
  const flags = [
    await store.transaction(flagsOf),
    await flagsOf(store),
    await writeDatabase(join(folder, "backup.db"), { replace: false }, flagsOf),
  ];
  await store.close();
  expect(flags).toEqual(Array(3).fill([{ fullfsync: 1 }, { checkpoint_fullfsync: 1 }]));
});
