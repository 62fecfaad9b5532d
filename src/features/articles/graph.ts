import type { Database } from "../../kernel/store/store.js";
import { CONSTITUTION } from "./guide.js";
import { findArticle, groupBy, inChunks, reachedOf, readable, summaryOf } from "./queries.js";
import { type Rights, shownTo } from "./rights.js";
import type { Graph, GraphBlock, Sharer, Verdict } from "./views.js";

type Tally = Pick<GraphBlock, "comment_count" | "verdicts">;

/** Counts the comments on any version of a block or of those merged into it, and the verdicts on the given one. */
export async function talliesOf(
  db: Database,
  ids: string[],
  rights: Rights,
): Promise<(id: string, version: number) => Tally> {
  const columns = ["block_id", "type", "kind", "version"] as const;
  const counts = await inChunks(ids, (some) =>
    db
      .selectFrom("block_feedback")
      .select([...columns, db.fn.countAll<number>().as("count")])
      .where("block_id", "in", some)
      .where("type", "in", ["comment", "verdict"])
      .where(shownTo(rights))
      .groupBy(columns)
      .execute(),
  );
  const inherited = await inChunks(ids, (some) =>
    db
      .selectFrom("block_origins as origins")
      .innerJoin("block_feedback as said", "said.block_id", "origins.origin_id")
      .select(["origins.block_id", "type", "kind", "version"])
      .select(db.fn.countAll<number>().as("count"))
      .where("origins.block_id", "in", some)
      .whereRef("said.seq", "<", "origins.revision")
      .where("type", "=", "comment")
      .where(shownTo(rights))
      .groupBy(["origins.block_id", "type", "kind", "version"])
      .execute(),
  );
  const byBlock = groupBy([...counts, ...inherited], ({ block_id }) => block_id);
  return (id, current) => {
    const tally = { comment_count: 0, verdicts: { positive: 0, negative: 0, edit: 0, delete: 0 } };
    for (const { type, kind, version, count } of byBlock.get(id) ?? []) {
      if (type === "comment") tally.comment_count += count;
      else if (version === current) tally.verdicts[kind as Verdict] += count;
    }
    return tally;
  };
}

export async function graphOf(db: Database, slug: string, rights: Rights, baseUrl: string): Promise<Graph> {
  const article = readable(await findArticle(db, slug), slug, rights);
  const tally = await talliesOf(
    db,
    article.entries.map(({ id }) => id),
    rights,
  );
  const elsewhere = await db
    .selectFrom("article_blocks as here")
    .innerJoin("article_blocks as there", "there.block_id", "here.block_id")
    .innerJoin("articles", "articles.slug", "there.slug")
    .select(["here.block_id", "articles.slug", "title", "public"])
    .where("here.slug", "=", slug)
    .where("there.slug", "!=", slug)
    .orderBy("articles.slug")
    .execute();
  const known = elsewhere.filter((holder) => rights.reads(holder));
  const others = groupBy(known, ({ block_id }) => block_id);
  const sharers = new Map<string, Sharer>();
  for (const holder of known)
    sharers.set(holder.slug, { ...reachedOf(holder), blocks: (sharers.get(holder.slug)?.blocks ?? 0) + 1 });
  const { block_count: _count, ...summary } = summaryOf(article);
  return {
    ...summary,
    blocks: article.entries.map(({ id, ...entry }, position) => ({
      block_id: id,
      position,
      ...entry,
      reference_count: 1 + (others.get(id)?.length ?? 0),
      ...tally(id, entry.current_version),
    })),
    shared_with: [...sharers.values()],
    procedure: { div_constitution: CONSTITUTION, calls: `${baseUrl}/api/blocks` },
  };
}
