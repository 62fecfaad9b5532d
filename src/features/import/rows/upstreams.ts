import { Change, capability } from "../../../kernel/capability.js";
import { DirectoryWriter } from "../../../kernel/rows/writer.js";
import type { UpstreamHealth, UpstreamTarget } from "../../../runners/mcp/types.js";
import { MANAGING } from "../managing.js";
import type { Held } from "../mcp/entries.js";
import { LISTING, upstreamLister } from "../mcp/listing.js";
import { type SyncParts, upstreamName } from "../mcp/parts.js";
import { requireUpstream, sourceOf } from "../mcp/upstream.js";

export type ServerView = Omit<UpstreamTarget, "provider"> & UpstreamHealth & { name: string; rows: number };
export type UpstreamView = ServerView &
  Held & { held_count: number; pin: boolean; synced_at: string; sync_error: string | null };
/** `hand_written` has the servers that only rows written by hand name. */
export type UpstreamsView = {
  upstreams: UpstreamView[];
  hand_written: ServerView[];
  total: number;
  next: string | null;
};

export function upstreamCapabilities(parts: SyncParts) {
  const { directory, follower } = parts;
  const list = upstreamLister(parts);
  return [
    capability({
      ...MANAGING,
      key: "DIR_UPSTREAMS",
      what: "List the upstream MCP servers, with their health and held changes.",
      whenToUse: "an mcp row fails and the owner wants to know why. It contacts no server.",
      args: LISTING,
      example: "",
      tests: ["the imported servers, and those of hand-written rows.", "expect type(upstreams) == 'array'"],
      effect: "read",
      routes: ["GET /api/directory/upstreams"],
      access: "owner",
      run(wanted) {
        return list(wanted);
      },
    }),
    capability({
      ...MANAGING,
      key: "DIR_UPSTREAM_DELETE",
      what: "Remove an imported MCP server, with all of its rows.",
      whenToUse: "the owner no longer wants a server. Rows that were edited here go too.",
      args: { name: upstreamName },
      example: "notes",
      tests: ["the keys removed.", "expect type(removed) == 'array'"],
      effect: "destructive",
      routes: ["DELETE /api/directory/upstreams/:name"],
      access: "owner",
      run({ name }) {
        return new Change(async (transaction) => {
          const { db } = transaction;
          const writer = await DirectoryWriter.begin(directory, transaction);
          const removed: string[] = [];
          for (const { key, name: tool } of (await requireUpstream(db, name)).upstream.entries) {
            const current = await writer.current(key);
            // The key may since have gone to a row of another kind.
            if (current?.type !== "mcp" || current.target !== tool) continue;
            await writer.delete(key, current.hash);
            removed.push(key);
          }
          await db.deleteFrom("imported_rows").where("source", "=", sourceOf(name)).execute();
          await db.deleteFrom("upstreams").where("name", "=", name).execute();
          transaction.afterCommit(() => follower.failures.delete(name));
          return { name, removed: removed.sort() };
        });
      },
    }),
  ];
}
