import type { CallContext } from "../../../kernel/context.js";
import { newId, sha256 } from "../../../kernel/hash.js";
import { overLimit } from "../../../kernel/limits.js";
import { turnOf } from "../../../kernel/metering/offload.js";
import { now } from "../../../util/time.js";
import {
  type Article,
  type Block,
  currentRevision,
  type Entry,
  findArticle,
  requireBlock,
  textOf,
} from "../queries.js";
import type { Rights } from "../rights.js";
import type { ArticleServices } from "../server.js";
import type { ArticleRecord, DepartureRecord } from "../tables.js";

type ArticleHeader = Pick<ArticleRecord, "slug" | "title" | "public">;

export type Rewrite = { before?: Article; record: Omit<ArticleRecord, "revision">; entries: Entry[] };
type Departure = Partial<Pick<DepartureRecord, "fate" | "successor" | "definitions">>;
type NewVersion = { version: number; content: string; content_hash: string; action: string };

/**
 * A change that is prepared in memory, because parsing Markdown is too slow for a transaction. It records what
 * it read, so that `commitDraft` can detect a concurrent write.
 */
export class Draft {
  readonly articlesRead = new Map<string, Article | undefined>();
  readonly blocksRead = new Set<string>();
  readonly rewrites = new Map<string, Rewrite>();
  readonly versions = new Map<string, NewVersion>();
  /** Keyed by `SLUG BLOCK_ID`. A block that leaves an article with no entry here was deleted from it. */
  private readonly departures = new Map<string, Departure>();
  readonly merges: { block_id: string; origins: string[] }[] = [];
  readonly deletions: Article[] = [];
  readonly images: { from: string; to: string; paths: string[] }[] = [];
  /** How the change is listed among an article's latest. `subject` is the text that it is about. */
  purpose?: { action: string; subject: string; undoes?: number };
  markCommitted = (): void => {};
  readonly committed = new Promise<void>((resolve) => {
    this.markCommitted = resolve;
  });

  private constructor(
    readonly services: ArticleServices,
    /** The counter's value before anything was read. */
    readonly since: number,
  ) {}

  /** With a call, its Markdown is parsed in that caller's turn. */
  static async begin(shared: ArticleServices, call?: CallContext): Promise<Draft> {
    const services = call ? { ...shared, markdown: shared.markdown.inTurn(turnOf(call)) } : shared;
    return new Draft(services, await currentRevision(services.db));
  }

  async article(slug: string): Promise<Article | undefined> {
    if (!this.articlesRead.has(slug)) this.articlesRead.set(slug, await findArticle(this.services.db, slug));
    return this.articlesRead.get(slug);
  }

  get changedArticles(): { slug: string; body_hash: string }[] {
    return [...this.rewrites.values()].map(({ record: { slug, body_hash } }) => ({ slug, body_hash }));
  }

  block(id: string, rights: Rights): Promise<Block> {
    this.blocksRead.add(id);
    return requireBlock(this.services.db, id, rights);
  }

  /** Gives the new block's id. */
  create(content: string, action: string): string {
    const id = newId("blk");
    this.versions.set(id, { version: 1, content, content_hash: sha256(content), action });
    return id;
  }

  revise(id: string, currentVersion: number, content: string, action: string): void {
    this.blocksRead.add(id);
    this.versions.set(id, { version: currentVersion + 1, content, content_hash: sha256(content), action });
  }

  leave(slug: string, id: string, how: Departure): void {
    this.departures.set(`${slug} ${id}`, how);
  }

  howLeft(slug: string, id: string): Required<Departure> {
    return { fate: "deleted", successor: null, definitions: "", ...this.departures.get(`${slug} ${id}`) };
  }

  rewrite({ slug, title, public: isPublic }: ArticleHeader, entries: Entry[]): Rewrite {
    const text = textOf(entries);
    const before = this.articlesRead.get(slug);
    this.checkSize(text, before);
    const record = {
      slug,
      title,
      public: isPublic,
      body_hash: sha256(text),
      block_count: entries.length,
      updated_at: now(),
    };
    const rewrite = { before, record, entries };
    this.rewrites.set(slug, rewrite);
    return rewrite;
  }

  /** Gives an article these blocks, with separators that keep them apart. */
  async arrange(article: Article, blocks: { id: string; content: string }[]): Promise<Rewrite> {
    const separators = await this.services.markdown.fit(
      article.entries.map(({ id, content, separator_after }) => ({ id, content, separator_after })),
      blocks.map(({ id, content }) => ({ id, content })),
    );
    return this.rewrite(
      article,
      blocks.map(({ id, content }, index) => ({ id, content, separator_after: separators[index] ?? "" })),
    );
  }

  /** An article that was written under a higher limit may still change, as long as it does not grow. */
  checkSize(text: string, before?: Article): void {
    const { article_bytes } = this.services.limits;
    const bytes = Buffer.byteLength(text);
    if (bytes > article_bytes && bytes > Buffer.byteLength(textOf(before?.entries ?? [])))
      throw overLimit("The article", "article_bytes", article_bytes);
  }
}
