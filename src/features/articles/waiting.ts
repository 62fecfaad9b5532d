import { OWNER_ACTOR } from "../../kernel/caller.js";
import type { Database } from "../../kernel/store/store.js";
import { MOST_WAITING, type WaitingSource } from "../../kernel/waiting.js";

const NOUNS: Record<string, string> = { proposal: "suggestion" };

/** What the inbox shows, less the owner's own words. Anyone can add to it, so it is told of least often. */
export const openFeedback = (db: Database): WaitingSource => ({
  kind: "suggestions and comments",
  path: "inbox",
  noticeSeconds: 30 * 60,
  async list() {
    const items = await db
      .selectFrom("block_feedback")
      .select(["id", "type"])
      .where("state", "=", "open")
      .where("hidden", "=", 0)
      .where("type", "!=", "reply")
      // Anyone can sign as the owner, unverified.
      .where((item) => item.or([item("actor", "!=", OWNER_ACTOR), item("verified", "=", 0)]))
      .orderBy("seq", "desc")
      .limit(MOST_WAITING)
      .execute();
    return items.map(({ id, type }) => ({
      id,
      text: `A ${NOUNS[type] ?? type} on an article is waiting in your inbox.`,
      path: "inbox",
    }));
  },
});
