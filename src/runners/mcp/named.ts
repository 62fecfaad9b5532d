import { parseStored } from "../../kernel/json.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { upstreamId } from "./target.js";

/** Gives the ids of the upstreams that enabled rows name, read again only when the directory has changed. */
export function namedUpstreams({ catalog, store }: Directory): () => Promise<Set<string>> {
  let known: { rows: unknown; ids: Set<string> } | undefined;
  return async () => {
    const rows = await catalog.all();
    if (known?.rows === rows) return known.ids;
    const records = await store.db
      .selectFrom("directory")
      .select(["server", "auth"])
      .distinct()
      .where("type", "=", "mcp")
      .where("enabled", "=", 1)
      .execute();
    known = {
      rows,
      ids: new Set(
        records.map(({ server, auth }) => upstreamId({ server: parseStored(server ?? "null"), auth })),
      ),
    };
    return known.ids;
  };
}
