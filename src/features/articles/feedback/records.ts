import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { newId } from "../../../kernel/hash.js";
import { parseStored } from "../../../kernel/json.js";
import type { Database, Transaction } from "../../../kernel/store/store.js";
import { now } from "../../../util/time.js";
import { nextRevision } from "../editing/commit.js";
import { groupBy, inChunks } from "../queries.js";
import type { Rights } from "../rights.js";
import type { FeedbackRecord } from "../tables.js";
import type { Feedback, FeedbackState, Reply, Verdict } from "../views.js";

export type NewFeedback = Omit<FeedbackRecord, "id" | "seq" | "state" | "hidden" | "made_in_public" | "at">;

const ID_PREFIXES = { comment: "cmt", verdict: "vrd", proposal: "prp", reply: "rpl" };

export async function findRepeat(
  db: Database,
  fingerprint: string | null,
): Promise<FeedbackRecord | undefined> {
  if (fingerprint === null) return undefined;
  return db
    .selectFrom("block_feedback")
    .selectAll()
    .where("fingerprint", "=", fingerprint)
    .executeTakeFirst();
}

/** One voter's votes on a version, newest first. Only an older server stored more than one. */
export const standingVotes = (db: Database, vote: Pick<FeedbackRecord, "block_id" | "version" | "author">) =>
  db
    .selectFrom("block_feedback")
    .selectAll()
    .where("author", "=", vote.author)
    .where("block_id", "=", vote.block_id)
    .where("version", "=", vote.version)
    .where("type", "=", "verdict")
    .where("state", "<>", "replaced")
    .orderBy("seq", "desc");

/** Replaces the voter's earlier votes. One that says the same as this is left standing, and given. */
async function replaceVotes(db: Database, vote: NewFeedback): Promise<FeedbackRecord | undefined> {
  const earlier = await standingVotes(db, vote).execute();
  const compared = ["kind", "body", "actor", "public", "audience"] as const;
  const same = earlier.find((each) => compared.every((name) => each[name] === vote[name]));
  const ids = earlier.filter((each) => each !== same).map(({ id }) => id);
  if (ids.length > 0)
    await db.updateTable("block_feedback").set({ state: "replaced" }).where("id", "in", ids).execute();
  return same;
}

/** An article that has changed may have been withdrawn, or deleted and its slug taken by another. */
async function requireSameAudience(db: Database, audience: string, since: number): Promise<void> {
  const slugs = audience.split(" ").filter(Boolean);
  const unchanged = await inChunks(slugs, (some) =>
    db
      .selectFrom("articles")
      .select("slug")
      .where("slug", "in", some)
      .where("revision", "<=", since)
      .execute(),
  );
  if (unchanged.length < slugs.length) throw new Overtaken();
}

/** `since` is the revision from before the draft's audience was read, unless this transaction read it. */
export async function addFeedback(
  transaction: Transaction,
  draft: NewFeedback,
  { since, reader }: { since?: number; reader?: Rights } = {},
): Promise<Feedback> {
  const { db } = transaction;
  const seq = await nextRevision(db);
  const earlier = await (draft.type === "verdict"
    ? replaceVotes(db, draft)
    : findRepeat(db, draft.fingerprint));
  if (earlier)
    return { ...(await viewOf(db, earlier, reader)), repeated: true, first_receipt: earlier.receipt };
  if (since !== undefined) await requireSameAudience(db, draft.audience, since);
  const id = newId(ID_PREFIXES[draft.type]);
  const record: FeedbackRecord = {
    ...draft,
    id,
    seq,
    state: "open",
    hidden: 0,
    made_in_public: draft.public,
    at: now(),
  };
  await transaction.insert("block_feedback", [record]);
  return viewOf(db, record);
}

/** A comment, verdict or proposal that this reviewer has rights on. */
export async function requireFeedback(db: Database, id: string, rights: Rights): Promise<FeedbackRecord> {
  const record = await db.selectFrom("block_feedback").selectAll().where("id", "=", id).executeTakeFirst();
  if (record && record.type !== "reply" && rights.coversAny(record.audience)) return record;
  throw new GrammarError(
    "not_found",
    `There is no comment, verdict or proposal ${quoted(id)}.`,
    "Take its id from REVIEW_INBOX.",
  );
}

export async function viewOf(db: Database, record: FeedbackRecord, reader?: Rights): Promise<Feedback> {
  return (await viewsOf(db, [record.id], reader))[0] as Feedback;
}

/** In the order given. A `reader` gets only the replies that it may see. */
export async function viewsOf(db: Database, ids: string[], reader?: Rights): Promise<Feedback[]> {
  const records = await inChunks(ids, (some) =>
    db
      .selectFrom("block_feedback")
      .innerJoin("blocks", "blocks.block_id", "block_feedback.block_id")
      .selectAll("block_feedback")
      .select("current_version")
      .where("id", "in", some)
      .execute(),
  );
  const replies = await inChunks(ids, (some) =>
    db.selectFrom("block_feedback").selectAll().where("reply_to", "in", some).orderBy("seq").execute(),
  );
  const byId = groupBy(records, ({ id }) => id);
  const repliesTo = groupBy(
    replies.filter((reply) => reader?.sees(reply) ?? true),
    ({ reply_to }) => reply_to ?? "",
  );
  return ids
    .flatMap((id) => byId.get(id) ?? [])
    .map((record) => {
      const { type, block_id, version, content_hash, kind, article_slug, payload } = record;
      return {
        ...signed(record),
        type: type as Feedback["type"],
        block_id,
        version,
        content_hash,
        outdated: version !== record.current_version,
        ...(type === "verdict" && { verdict: kind as Verdict }),
        ...(payload !== null && {
          kind: kind ?? undefined,
          article_slug: article_slug ?? undefined,
          ...(record.audience !== article_slug && { article_deleted: true }),
          payload: parseStored<Feedback["payload"]>(payload),
        }),
        state: stateOf(record),
        public: record.public === 1,
        replies: (repliesTo.get(record.id) ?? []).map((reply) => ({
          ...signed(reply),
          ...(reply.kind !== null && { decision: reply.kind }),
        })),
      };
    });
}

export const stateOf = ({ hidden, state }: FeedbackRecord): FeedbackState => (hidden ? "hidden" : state);

const signed = ({ id, body, actor, verified, at }: FeedbackRecord): Reply => ({
  id,
  body,
  actor,
  verified: verified === 1,
  at,
});
