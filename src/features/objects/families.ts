import type { Workspace } from "../../kernel/host/host.js";
import { type NameRange, type Names, pageOfNames } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import { hasHistory, latestContent } from "../../kernel/store/versions.js";
import { type Family, normalizeName, normalizePrefix, pageOfAll, requireKnownIfUnusual } from "./paths.js";
import { inStyleOf, mergeText } from "./text.js";

/** A stored object is the latest version in its history, so keeping a version is all of a write. */
export function storedFamily(db: Database): Family {
  return {
    prefix: "db",
    async open(given) {
      const name = normalizeName(given);
      await requireKnownIfUnusual(name, () => hasHistory(db, `db:${name}`));
      return {
        name,
        read: (db) => latestContent(db, `db:${name}`),
        prepare: async (_before, content) => ({ content, apply: async () => true }),
      };
    },
    list: (range) => pageOfKept(db, "db:", { ...range, start: normalizePrefix(range.start) }, "existing"),
    listDeleted: (range) =>
      pageOfKept(db, "db:", { ...range, start: normalizePrefix(range.start) }, "deleted"),
  };
}

/** A page of one family's names, by what their latest kept version is. */
export async function pageOfKept(
  db: Database,
  prefix: string,
  { start, after, limit }: NameRange,
  which: "existing" | "deleted",
): Promise<Names> {
  const kept = db
    .selectFrom("objects")
    .select("path as name")
    .where("version", ">", 0)
    .where("hash", which === "deleted" ? "is" : "is not", null);
  const { total, names } = await pageOfNames(db, kept, {
    start: prefix + start,
    after: prefix + after,
    limit,
  });
  return { total, names: names.map((path) => path.slice(prefix.length)) };
}

export function fileFamily(workspace: Workspace, db: Database): Family {
  return {
    prefix: "file",
    reachesOutside: true,
    async open(given) {
      const normalized = normalizeName(given);
      const name = workspace.realName(normalized);
      await requireKnownIfUnusual(
        normalized,
        async () => (await hasHistory(db, `file:${name}`)) || workspace.read(name) !== undefined,
      );
      return {
        name,
        read: async () => workspace.read(name),
        recover: () => workspace.recover(name),
        async prepare(before, after) {
          const content = after === undefined ? undefined : inStyleOf(before ?? "", after);
          const displaced: string[] = [];
          return {
            content,
            displaced,
            async apply({ afterCommit }) {
              const saves = workspace.replace(name, before, content);
              for (const save of saves || []) {
                displaced.push(save.content);
                afterCommit(save.discard);
              }
              return saves !== false;
            },
          };
        },
        merge: (base, mine, theirs) => mergeText(base, inStyleOf(base, mine), theirs),
      };
    },
    list: async (range, { signal }) =>
      pageOfAll(await workspace.list(normalizePrefix(range.start), signal), range),
    listDeleted: (range) =>
      pageOfKept(db, "file:", { ...range, start: normalizePrefix(range.start) }, "deleted"),
  };
}
