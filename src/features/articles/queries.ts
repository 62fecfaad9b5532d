import type { SelectQueryBuilder } from "kysely";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Piece } from "../../kernel/host/markdown.js";
import { countOf } from "../../kernel/store/queries.js";
import type { Database } from "../../kernel/store/store.js";
import type { Rights } from "./rights.js";
import type { ArticleRecord, BlockRecord } from "./tables.js";
import type { ArticleSummary, Holder, Page, Reached } from "./views.js";

const IDS_PER_QUERY = 2000;

export type Entry = Piece & { id: string };
export type StoredEntry = Entry & Pick<BlockRecord, "content_hash" | "current_version">;
export type Article = ArticleRecord & { entries: StoredEntry[] };
export type Holding = Omit<Holder, "public"> & { block_id: string; public: number };
export type Block = BlockRecord & {
  /** Whether a public article has ever shown its current version. */
  public: number;
  holders: Holding[];
};

export const textOf = (pieces: Piece[]): string =>
  pieces.map(({ content, separator_after }) => content + separator_after).join("");

export async function inChunks<Result>(
  ids: string[],
  query: (some: string[]) => Promise<Result[]>,
): Promise<Result[]> {
  const results: Result[][] = [];
  for (let start = 0; start < ids.length; start += IDS_PER_QUERY)
    results.push(await query(ids.slice(start, start + IDS_PER_QUERY)));
  return results.flat();
}

export function groupBy<Item>(items: Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export async function currentRevision(db: Database): Promise<number> {
  const counter = db.selectFrom("counters").select("value").where("name", "=", "blocks");
  return (await counter.executeTakeFirstOrThrow()).value;
}

export function findRecord(db: Database, slug: string): Promise<ArticleRecord | undefined> {
  return db.selectFrom("articles").selectAll().where("slug", "=", slug).executeTakeFirst();
}

export async function findArticle(db: Database, slug: string): Promise<Article | undefined> {
  let record = await findRecord(db, slug);
  while (record) {
    const entries = await db
      .selectFrom("article_blocks")
      .innerJoin("blocks", "blocks.block_id", "article_blocks.block_id")
      .select(["blocks.block_id as id", "content", "separator_after", "content_hash", "current_version"])
      .where("slug", "=", slug)
      .orderBy("position")
      .execute();
    // A write between the two queries could pair private words with a record that says public.
    const after = await findRecord(db, slug);
    if (after?.revision === record.revision) return { ...record, entries };
    record = after;
  }
  return undefined;
}

/** A private article is refused to a visitor in the same words as one that does not exist. */
export function readable<Found extends ArticleRecord>(
  found: Found | undefined,
  slug: string,
  rights: Rights,
): Found {
  if (found && rights.reads(found)) return found;
  if (!rights.isVisitor) rights.require(slug);
  throw new GrammarError(
    "not_found",
    `There is no article ${quoted(slug)} that you can read.`,
    "See the articles at /api/articles. A private one needs a credential.",
  );
}

export async function requireArticle(db: Database, slug: string, rights: Rights): Promise<ArticleRecord> {
  return readable(await findRecord(db, slug), slug, rights);
}

export async function holdersOf(db: Database, ids: string[]): Promise<Map<string, Holding[]>> {
  const holdings = await inChunks(ids, (some) =>
    db
      .selectFrom("article_blocks")
      .innerJoin("articles", "articles.slug", "article_blocks.slug")
      .select(["block_id", "articles.slug", "title", "public", "position"])
      .where("block_id", "in", some)
      .orderBy("articles.slug")
      .execute(),
  );
  return groupBy(holdings, ({ block_id }) => block_id);
}

/** Those of the blocks that the caller may read, in the order given. */
export async function findBlocks(db: Database, ids: string[], rights: Rights): Promise<Block[]> {
  const records = await inChunks(ids, (some) =>
    db
      .selectFrom("blocks")
      .innerJoin("block_versions as latest", (join) =>
        join.onRef("latest.block_id", "=", "blocks.block_id").onRef("version", "=", "current_version"),
      )
      .selectAll("blocks")
      .select(["public", "audience"])
      .where("blocks.block_id", "in", some)
      .execute(),
  );
  const byId = new Map(records.map((record) => [record.block_id, record]));
  const allHolders = await holdersOf(db, ids);
  return ids.flatMap((id) => {
    const record = byId.get(id);
    const holders = allHolders.get(id) ?? [];
    if (!record) return [];
    const mayRead = holders.length > 0 ? holders.some((holder) => rights.reads(holder)) : rights.sees(record);
    return mayRead ? { ...record, holders } : [];
  });
}

export async function requireBlock(db: Database, id: string, rights: Rights): Promise<Block> {
  const [block] = await findBlocks(db, [id], rights);
  if (block) return block;
  throw new GrammarError(
    "not_found",
    `There is no block ${quoted(id)} that you can read.`,
    "Take a block_id from the article's graph (BLOCK_GRAPH) or from BLOCK_SEARCH.",
  );
}

export const reachedOf = ({
  slug,
  title,
  public: isPublic,
}: Pick<ArticleRecord, "slug" | "title" | "public">): Reached => ({
  slug,
  title,
  public: isPublic === 1,
});

export function summaryOf(record: Omit<ArticleRecord, "revision">): ArticleSummary {
  const { slug, title, body_hash, block_count, updated_at } = record;
  return { slug, title, public: record.public === 1, body_hash, block_count, updated_at };
}

export function blockSummary({ block_id, content, content_hash, holders }: Block, rights: Rights) {
  const articles = holders
    .filter((holder) => rights.reads(holder))
    .map(
      ({ slug, title, position, ...holder }): Holder => ({
        slug,
        title,
        public: holder.public === 1,
        position,
      }),
    );
  return { block_id, content, content_hash, reference_count: articles.length, articles };
}

type Paging = { limit: number; cursor?: string };
type Paged<Item> = Page & { items: Item[] };

function paged<Item>(items: Item[], total: number, { limit, cursor = "0" }: Paging): Paged<Item> {
  const end = Number(cursor) + limit;
  return { total, next: end < total ? String(end) : null, items };
}

export async function pageOfQuery<Tables, Table extends keyof Tables, Row>(
  db: Database,
  ordered: SelectQueryBuilder<Tables, Table, Row>,
  wanted: Paging,
): Promise<Paged<Row>> {
  const rows = await ordered
    .limit(wanted.limit)
    .offset(Number(wanted.cursor ?? 0))
    .execute();
  return paged(rows as Row[], await countOf(db, ordered), wanted);
}

export function pageOfList<Item>(all: Item[], wanted: Paging): Paged<Item> {
  const start = Number(wanted.cursor ?? 0);
  return paged(all.slice(start, start + wanted.limit), all.length, wanted);
}
