import { pacer } from "../../util/pace.js";
import type { RowDefinition, RowFacts, TestState } from "../row.js";
import { SearchIndex } from "../search/index.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { type DocBlock, oneLine, parseDocBlock } from "../syntax/doc-block.js";
import { ChangeFeed } from "./change-feed.js";
import { type SecretLookup, type Uses, usesReader } from "./needs.js";
import { ParsedRows } from "./parsed-rows.js";
import type { Row } from "./row.js";

const ROWS_PER_READ = 200;
const FACTS = ["key", "type", "ontology", "provider", "tier", "effect", "sensitive", "enabled"] as const;
const COLUMNS = [...FACTS, "test_state", "hash", "content", "target", "auth", "server"] as const;

type Summarised = Pick<DirectoryRecord, (typeof COLUMNS)[number]>;

/** What is held in memory for every row: enough to list, filter and search. */
export type Summary = RowFacts &
  Pick<RowDefinition, "type" | "tier" | "enabled"> & {
    test_state: TestState;
    hash: string;
    what: string;
    whenToUse: string;
    args: string;
    uses: Uses;
  };

/**
 * The directory as this process last saw it. It is only a cache. The summaries and the index are each made when
 * first needed, in slices, and `find` waits for neither.
 */
export class Catalog {
  private readonly summaries = new Map<string, Summary>();
  /** Every secret that a row has named. */
  private readonly secrets = new Set<string>();
  private readonly readUses: ReturnType<typeof usesReader>;
  private readonly feed: ChangeFeed;
  private readonly parsed: ParsedRows;
  private sorted?: Summary[];
  private index?: SearchIndex;
  private indexing?: Promise<SearchIndex>;

  constructor(
    private readonly db: Database,
    lookup: SecretLookup,
  ) {
    this.readUses = usesReader(lookup);
    this.feed = new ChangeFeed(db, { start: () => this.readAll(), apply: (keys) => this.readAgain(keys) });
    this.parsed = new ParsedRows(db);
  }

  invalidate(): void {
    this.feed.invalidate();
    this.parsed.feed.invalidate();
  }

  /** Every row's summary, in key order. */
  async all(): Promise<Summary[]> {
    await this.feed.catchUp();
    // They were read in key order, so this is little more than one pass.
    this.sorted ??= [...this.summaries.values()].sort((first, second) => (first.key < second.key ? -1 : 1));
    return this.sorted;
  }

  async uses(): Promise<{ secrets: Iterable<string>; byKey: (key: string) => Uses | undefined }> {
    await this.feed.catchUp();
    return { secrets: this.secrets, byKey: (key) => this.summaries.get(key)?.uses };
  }

  find(key: string): Promise<Row | undefined> {
    return this.parsed.find(key);
  }

  async search(query: string, limit: number, accept: (summary: Summary) => boolean): Promise<Summary[]> {
    return (await this.scored(query, limit, accept)).map(({ summary }) => summary);
  }

  async scored(
    query: string,
    limit: number,
    accept: (summary: Summary) => boolean,
  ): Promise<{ summary: Summary; score: number }[]> {
    await this.feed.catchUp();
    this.indexing ??= this.buildIndex();
    const index = await this.indexing;
    return index
      .search(query, limit, (_, source) => accept(source as Summary))
      .map(({ key, score }) => ({ summary: this.summaries.get(key) as Summary, score }));
  }

  /** Changes that arrive meanwhile go to the index too, and the loop sees the map as it then is. */
  private async buildIndex(): Promise<SearchIndex> {
    const index = new SearchIndex();
    this.index = index;
    const pace = pacer();
    for (const summary of this.summaries.values()) {
      index.set(summary);
      await pace();
    }
    return index;
  }

  private async readAll(): Promise<void> {
    const pace = pacer();
    const page = this.db.selectFrom("directory").select(COLUMNS).orderBy("key").limit(ROWS_PER_READ);
    // An earlier try may have failed part of the way.
    this.summaries.clear();
    for (let after: string | undefined = ""; after !== undefined; await pace()) {
      const records: Summarised[] = await page.where("key", ">", after).execute();
      for (const record of records) this.summaries.set(record.key, this.summarise(record));
      after = records[ROWS_PER_READ - 1]?.key;
    }
  }

  private async readAgain(changed: string[]): Promise<void> {
    const pace = pacer();
    for (let start = 0; start < changed.length; start += ROWS_PER_READ) {
      const keys = changed.slice(start, start + ROWS_PER_READ);
      const records = await this.db
        .selectFrom("directory")
        .select(COLUMNS)
        .where("key", "in", keys)
        .execute();
      const byKey = new Map(records.map((record) => [record.key, record]));
      for (const key of keys) {
        this.replace(key, byKey.get(key));
        await pace();
      }
    }
    // What is listed is never newer than what is called.
    this.parsed.feed.invalidate();
  }

  private summarise(record: Summarised): Summary {
    const block = parseDocBlock(record.content);
    const uses = this.readUses(record, block);
    for (const secret of uses.secrets) this.secrets.add(secret);
    return summaryOf(record, block, uses);
  }

  private replace(key: string, record: Summarised | undefined): void {
    this.sorted = undefined;
    if (record) {
      const summary = this.summarise(record);
      this.summaries.set(key, summary);
      this.index?.set(summary);
    } else {
      this.summaries.delete(key);
      this.index?.delete(key);
    }
  }
}

function summaryOf(record: Summarised, block: DocBlock, uses: Uses): Summary {
  const { WHAT, WHEN_TO_USE, ARGS } = block.labels;
  // Joining copies them. As slices of the content they would keep all of it in memory.
  const [what = "", whenToUse = "", args = ""] = [WHAT, WHEN_TO_USE, ARGS]
    .map(oneLine)
    .join("\n")
    .split("\n");
  return {
    key: record.key,
    type: record.type,
    ontology: record.ontology,
    provider: record.provider,
    tier: record.tier,
    effect: record.effect,
    sensitive: record.sensitive === 1,
    enabled: record.enabled === 1,
    test_state: record.test_state,
    hash: record.hash,
    what,
    whenToUse,
    args,
    uses,
  };
}
