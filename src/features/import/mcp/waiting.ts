import type { Database } from "../../../kernel/store/store.js";
import { MOST_WAITING, type Waiting, type WaitingSource } from "../../../kernel/waiting.js";
import { counted } from "../../../util/wording.js";
import { findUpstream, heldIn } from "./upstream.js";

export function heldChanges(db: Database): WaitingSource {
  /** By the hash of an upstream's state, which holds every tool's schema and is too large to read each time. */
  let known = new Map<string, Waiting[]>();

  async function heldBy(name: string): Promise<Waiting[]> {
    const stored = await findUpstream(db, name);
    if (!stored) return [];
    const { held, held_hash } = heldIn(stored.upstream);
    const text = `The MCP server ${name} has ${counted(held.length, "change")} waiting for your approval.`;
    return held_hash
      ? [{ id: `${name} ${held_hash}`, text, path: `upstreams/${encodeURIComponent(name)}` }]
      : [];
  }

  return {
    kind: "servers with held changes",
    path: "upstreams?holding=true",
    noticeSeconds: 10 * 60,
    async list() {
      const current = new Map<string, Waiting[]>();
      for (const { name, hash } of await db
        .selectFrom("upstreams")
        .select(["name", "hash"])
        .orderBy("synced_at", "desc")
        .execute())
        current.set(hash, known.get(hash) ?? (await heldBy(name)));
      known = current;
      return [...current.values()].flat().slice(0, MOST_WAITING);
    },
  };
}
