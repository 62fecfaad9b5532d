import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Rendering } from "../../kernel/host/markdown.js";
import type { Store } from "../../kernel/store/store.js";

export interface Stored {
  /** By the hash of what each was made from. */
  blocks: Record<string, Rendering>;
  /** The batches that were cut off, by their hashes, and when each may be tried again. */
  cutOff: Record<string, number>;
}

const nothingStored = (): Stored => ({ blocks: {}, cutOff: {} });

/**
 * Renderings that outlast a restart. An article's are one row, since Cloudflare counts the rows that are written. They
 * are only a cache, so it is safe to empty `article_renderings`.
 */
export class StoredRenderings {
  constructor(
    private readonly store: () => Store,
    /** Differs between any two programs that might render a block differently. */
    private readonly code: string,
  ) {}

  async load(slug: string): Promise<Stored> {
    const row = await this.store()
      .db.selectFrom("article_renderings")
      .select("packed")
      .where("slug", "=", slug)
      .where("code", "=", this.code)
      .executeTakeFirst();
    if (!row) return nothingStored();
    const unpacked = promisify(gunzip)(Buffer.from(row.packed, "base64"));
    return unpacked.then((json) => JSON.parse(json.toString())).catch(nothingStored);
  }

  /** The page is shown even if it is too large to store, the disk is full or the day's writes are spent. */
  save(slug: string, stored: Stored): Promise<void> {
    return this.write(slug, stored).catch(() => {});
  }

  private async write(slug: string, stored: Stored): Promise<void> {
    const store = this.store();
    if (store.disk?.isFull()) return;
    const packed = (await promisify(gzip)(JSON.stringify(stored), { level: 1 })).toString("base64");
    const row = { code: this.code, packed };
    await store.transaction(async ({ db }) => {
      // The article may have been deleted while it was rendered. The lock makes a deletion that comes now wait.
      const article = db.selectFrom("articles").select("slug").where("slug", "=", slug);
      if (!(await (store.kind === "postgres" ? article.forShare() : article).executeTakeFirst())) return;
      await db
        .insertInto("article_renderings")
        .values({ slug, ...row })
        .onConflict((conflict) => conflict.column("slug").doUpdateSet(row))
        .execute();
    });
  }
}
