import { existsSync, readFileSync } from "node:fs";
import { databaseFileOf, runSql } from "./sql.js";
import { onWorkerd } from "./workerd/running.js";

/** Everything that a server has stored, as one text to search. */
export async function storedText(storage) {
  if (!storage.databaseUrl) {
    const file = databaseFileOf(storage);
    return [file, ...[`${file}-wal`].filter(existsSync)].map((each) => readFileSync(each, "latin1")).join("");
  }
  return textOfRows(storage, "select tablename from pg_tables where schemaname = 'public'");
}

/** The same after a deletion. A Durable Object cannot erase what it has deleted, so there only its rows count. */
export const keptText = (storage) =>
  onWorkerd
    ? textOfRows(
        storage,
        "select name as tablename from sqlite_master where type = 'table' and name not glob '_cf_*'",
      )
    : storedText(storage);

async function textOfRows(storage, tablesSql) {
  const tables = await runSql(storage, tablesSql);
  const contents = await Promise.all(
    tables.map(({ tablename }) => runSql(storage, `select * from ${tablename}`)),
  );
  return contents.flat().flatMap(Object.values).join("\n");
}
