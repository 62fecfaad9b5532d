import type { Compilable, CompiledQuery } from "kysely";
import type { Database } from "./store.js";

/**
 * For the few queries that every call makes, where building the text costs more than running it.
 * It is built once for each kind of database, and each run gives all of its parameters, in order.
 */
export function prepared<Row>(
  build: (db: Database) => Compilable<Row>,
): (db: Database, ...parameters: unknown[]) => Promise<Row[]> {
  const compiled = new WeakMap<object, CompiledQuery<Row>>();
  return async (db, ...parameters) => {
    const executor = db.getExecutor();
    const query = compiled.get(executor.adapter) ?? build(db).compile();
    compiled.set(executor.adapter, query);
    return (await executor.executeQuery({ ...query, parameters })).rows as Row[];
  };
}
