import { SearchIndex } from "../../kernel/search/index.js";
import type { Database } from "../../kernel/store/store.js";
import { sleep } from "../../util/time.js";
import { holdersOf, inChunks } from "./queries.js";
import type { Rights } from "./rights.js";

const HEADING = /^#{1,6} .*/;

/** Ranks the blocks that articles hold. It catches up from the database, so any node's writes show. */
export class BlockSearch {
  private readonly index = new SearchIndex();
  private readonly slugsByBlock = new Map<string, string[]>();
  private revision = 0;
  private catchingUp: Promise<void> = Promise.resolve();

  constructor(private readonly db: Database) {}

  /** The ids of all the matches that the caller may read, best first. */
  async find(query: string, rights: Rights): Promise<string[]> {
    const catchUp = (): Promise<void> => this.catchUp();
    this.catchingUp = this.catchingUp.then(catchUp, catchUp);
    await this.catchingUp;
    const articles = await this.db.selectFrom("articles").select(["slug", "public"]).execute();
    const readable = new Set(articles.filter((article) => rights.reads(article)).map(({ slug }) => slug));
    return this.index
      .search(
        query,
        Number.POSITIVE_INFINITY,
        (id) => this.slugsByBlock.get(id)?.some((slug) => readable.has(slug)) === true,
      )
      .map(({ key }) => key);
  }

  private async catchUp(): Promise<void> {
    const { db } = this;
    const changed = await db
      .selectFrom("blocks")
      .select(["block_id", "revision"])
      .where("revision", ">", this.revision)
      .orderBy("revision")
      .execute();
    await inChunks(
      changed.map(({ block_id }) => block_id),
      async (ids) => {
        const blocks = await db.selectFrom("blocks").selectAll().where("block_id", "in", ids).execute();
        const holders = await holdersOf(db, ids);
        for (const { block_id, content } of blocks)
          this.update(
            block_id,
            content,
            holders.get(block_id)?.map(({ slug }) => slug),
          );
        // Yield between chunks, so that a long catch-up does not block other requests.
        if (ids.length < changed.length) await sleep(0);
        return [];
      },
    );
    this.revision = changed.at(-1)?.revision ?? this.revision;
  }

  private update(id: string, content: string, slugs: string[] | undefined): void {
    if (slugs) {
      this.slugsByBlock.set(id, slugs);
      this.index.setFields(id, ["", "", content, HEADING.exec(content)?.[0] ?? "", ""]);
    } else {
      this.slugsByBlock.delete(id);
      this.index.delete(id);
    }
  }
}
