import type { Database } from "./store.js";

/** Stores a value unless the name already has one, and says whether this caller's was the first. */
export async function setOnce(db: Database, name: string, value: string): Promise<boolean> {
  const inserted = await db
    .insertInto("settings")
    .values({ name, value })
    .onConflict((conflict) => conflict.doNothing())
    .returning("name")
    .executeTakeFirst();
  return inserted !== undefined;
}

export async function readSetting(db: Database, name: string): Promise<string | undefined> {
  return (await db.selectFrom("settings").select("value").where("name", "=", name).executeTakeFirst())?.value;
}
