import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { runSql } from "./storage.js";

/** Everything that a server has stored, as one text to search. */
export async function storedText(storage) {
  if (!storage.databaseUrl) {
    const files = readdirSync(storage.data).filter((name) => name.startsWith("grammar.db"));
    return files.map((name) => readFileSync(join(storage.data, name), "latin1")).join("");
  }
  const tables = await runSql(storage, "select tablename from pg_tables where schemaname = 'public'");
  const contents = await Promise.all(
    tables.map(({ tablename }) => runSql(storage, `select * from ${tablename}`)),
  );
  return contents.flat().flatMap(Object.values).join("\n");
}
