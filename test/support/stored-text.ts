import { existsSync, readFileSync } from "node:fs";
import { databaseFileOf, runSql } from "./sql.js";

/** Everything that a server has stored, as one text to search. */
export async function storedText(storage) {
  if (!storage.databaseUrl) {
    const file = databaseFileOf(storage);
    return [file, ...[`${file}-wal`].filter(existsSync)].map((each) => readFileSync(each, "latin1")).join("");
  }
  const tables = await runSql(storage, "select tablename from pg_tables where schemaname = 'public'");
  const contents = await Promise.all(
    tables.map(({ tablename }) => runSql(storage, `select * from ${tablename}`)),
  );
  return contents.flat().flatMap(Object.values).join("\n");
}
