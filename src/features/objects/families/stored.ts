import type { PathFamily } from "../../../kernel/path-family.js";
import { pageOfNames } from "../../../kernel/store/paging.js";
import type { Database } from "../../../kernel/store/store.js";
import { hasHistory, latestContent } from "../../../kernel/store/versions.js";
import { requireMeant, tidyName, tidyStart } from "../names.js";

/** A stored object is the latest version in its history, so keeping a version is all of a write. */
export function storedFamily(db: Database): PathFamily {
  return {
    prefix: "db",
    async open(given) {
      const name = tidyName(given);
      await requireMeant(name, () => hasHistory(db, `db:${name}`));
      return {
        name,
        read: (db) => latestContent(db, `db:${name}`),
        prepare: async (_before, content) => ({ content, apply: async () => true }),
      };
    },
    async list({ start, after, limit }) {
      const existing = db.selectFrom("objects").select("path as name").where("hash", "is not", null);
      const range = { start: `db:${tidyStart(start)}`, after: `db:${after}`, limit };
      const { total, names } = await pageOfNames(db, existing, range);
      return { total, names: names.map((path) => path.slice("db:".length)) };
    },
  };
}
