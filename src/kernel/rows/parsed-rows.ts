import { LRUCache } from "lru-cache";
import type { Database } from "../store/store.js";
import { ChangeFeed } from "./change-feed.js";
import { Row } from "./row.js";

const PARSED_ROWS_BYTES = 16 * 1024 * 1024;

/** The rows that were used lately. Each is read by its key, so a call costs the same in a directory of any size. */
export class ParsedRows {
  readonly feed: ChangeFeed;
  private readonly rows = new LRUCache<string, Row>({ max: 2000, maxSize: PARSED_ROWS_BYTES });
  private evictions = 0;

  constructor(private readonly db: Database) {
    this.feed = new ChangeFeed(db, {
      apply: (keys) => {
        this.evictions++;
        for (const key of keys) this.rows.delete(key);
      },
    });
  }

  async find(key: string): Promise<Row | undefined> {
    await this.feed.catchUp();
    return this.rows.get(key) ?? this.load(key);
  }

  private async load(key: string): Promise<Row | undefined> {
    const { evictions } = this;
    const record = await this.db
      .selectFrom("directory")
      .selectAll()
      .where("key", "=", key)
      .executeTakeFirst();
    if (!record) return undefined;
    const row = Row.fromRecord(record);
    // A change that was applied during the read may be newer than what was read.
    if (evictions === this.evictions)
      this.rows.set(key, row, { size: record.content.length + record.input_schema.length });
    return row;
  }
}
