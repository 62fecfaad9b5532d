import { sql } from "kysely";
import type { PathFamily } from "../../capability/path-family.js";
import type { Database } from "../../store/store.js";
import { tidyName, tidyStart } from "../names.js";
import { latestContent } from "../versions.js";

/** A stored object is the latest version in its history, so keeping a version is all of a write. */
export function storedFamily(db: Database): PathFamily {
  return {
    prefix: "db",
    async open(given) {
      const name = tidyName(given);
      return {
        name,
        read: (db) => latestContent(db, `db:${name}`),
        prepare: async (_before, content) => ({ content, apply: async () => true }),
      };
    },
    async list(given) {
      const start = `db:${tidyStart(given)}`;
      const found = await db
        .selectFrom("objects")
        .select("path")
        .where("hash", "is not", null)
        .where(sql<string>`substr(path, 1, length(${start}))`, "=", start)
        .execute();
      return found.map(({ path }) => path.slice("db:".length));
    },
  };
}
