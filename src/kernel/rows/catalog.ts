import { LRUCache } from "lru-cache";
import { pacer, workTime } from "../../util/time.js";
import type { Chore } from "../chores.js";
import type { RowDefinition, RowFacts, TestState } from "../row.js";
import { SearchIndex } from "../search/index.js";
import type { StoredIndex } from "../search/stored-index.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { type DocBlock, oneLine, parseDocBlock } from "../syntax/doc-block.js";
import { type Offer, offerOf } from "../syntax/mcp-offers.js";
import { ChangeFeed, directoryVersion } from "./change-feed.js";
import { type SecretLookup, type Uses, usesReader } from "./needs.js";
import { Row } from "./row.js";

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
    uses: Uses;
    /** For an `mcp` row that calls no tool: what it relays. */
    offer?: Offer;
  };

/**
 * The directory as this process last saw it. It is only a cache. The summaries and the index are loaded or made
 * when first needed, in slices, and `find` waits for neither.
 */
export class Catalog {
  /** Every secret that a row has named. */
  private readonly secrets = new Set<string>();
  private readonly readUses: ReturnType<typeof usesReader>;
  private readonly feed: ChangeFeed;
  private readonly parsed: ParsedRows;
  private sorted?: Summary[];
  private index = new SearchIndex();
  /** A row is either in the index, or here with its ARGS until a search needs it. */
  private readonly unindexed = new Map<string, { summary: Summary; args: string }>();
  private indexing?: Promise<void>;
  private readonly closing = new AbortController();

  constructor(
    private readonly db: Database,
    lookup: SecretLookup,
    private readonly stored: StoredIndex,
  ) {
    this.readUses = usesReader(lookup);
    this.feed = new ChangeFeed(db, { start: () => this.start(), apply: (keys) => this.readAgain(keys) });
    this.parsed = new ParsedRows(db);
  }

  invalidate(): void {
    this.feed.invalidate();
    this.parsed.feed.invalidate();
  }

  /** Every row's summary, in key order. */
  async all(): Promise<Summary[]> {
    await this.feed.catchUp();
    // Most were read in key order, so this is little more than one pass.
    this.sorted ??= this.index
      .all()
      .concat(Array.from(this.unindexed.values(), ({ summary }) => summary))
      .sort((first, second) => (first.key < second.key ? -1 : 1));
    return this.sorted;
  }

  async uses(): Promise<{ secrets: Iterable<string>; byKey: (key: string) => Uses | undefined }> {
    await this.feed.catchUp();
    return {
      secrets: this.secrets,
      byKey: (key) => (this.unindexed.get(key)?.summary ?? this.index.summaryOf(key))?.uses,
    };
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
    while (this.unindexed.size > 0) await this.updateIndex();
    return this.index
      .search(query, limit, (_, summary) => accept(summary as Summary))
      .map(({ key, score }) => ({ summary: this.index.summaryOf(key) as Summary, score }));
  }

  /** Stores the index for the next start, if this many rows have changed since any node last did. */
  async saveIndex(changes?: number): Promise<void> {
    const { signal } = this.closing;
    try {
      if (!(await this.stored.isBehindBy(changes))) return;
      await this.feed.catchUp();
      await this.updateIndex();
      await this.stored.save(this.index, signal);
    } catch (error) {
      if (error !== signal.reason) throw error;
    }
  }

  isWorthSaving(): Promise<boolean> {
    return this.stored.isBehindBy();
  }

  /** Cuts short any reading, indexing and saving. */
  close(): void {
    this.closing.abort();
  }

  private updateIndex(): Promise<void> {
    this.indexing ??= this.indexWaitingRows().finally(() => {
      this.indexing = undefined;
    });
    return this.indexing;
  }

  /** The loop also sees the rows that change meanwhile. */
  private async indexWaitingRows(): Promise<void> {
    const pace = pacer();
    for (const [key, { summary, args }] of this.unindexed) {
      this.closing.signal.throwIfAborted();
      this.index.set(summary, args);
      this.unindexed.delete(key);
      await pace();
    }
  }

  private async start(): Promise<number> {
    // An earlier try may have failed part of the way.
    this.unindexed.clear();
    const stored = await this.stored.load();
    this.index = stored ? await SearchIndex.from(stored) : new SearchIndex();
    if (!stored) return this.readAll();
    for (const { uses } of stored.summaries) this.noteSecrets(uses);
    await this.readAgain(stored.outdated);
    return stored.version;
  }

  private async readAll(): Promise<number> {
    const version = await directoryVersion(this.db);
    const pace = pacer();
    const page = this.db.selectFrom("directory").select(COLUMNS).orderBy("key").limit(ROWS_PER_READ);
    for (let after: string | undefined = ""; after !== undefined; await pace()) {
      this.closing.signal.throwIfAborted();
      const records: Summarised[] = await page.where("key", ">", after).execute();
      for (const record of records) this.replace(record.key, record);
      after = records[ROWS_PER_READ - 1]?.key;
    }
    return version;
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
    // The parsed rows catch up too, so that a call never runs an older row than a list has shown.
    this.parsed.feed.invalidate();
  }

  private noteSecrets({ secrets }: Uses): void {
    for (const secret of secrets) this.secrets.add(secret);
  }

  private replace(key: string, record: Summarised | undefined): void {
    this.sorted = undefined;
    this.index.delete(key);
    this.unindexed.delete(key);
    if (!record) return;
    const block = parseDocBlock(record.content);
    const uses = this.readUses(record, block);
    this.noteSecrets(uses);
    this.unindexed.set(key, summarise(record, block, uses));
  }
}

function summarise(record: Summarised, block: DocBlock, uses: Uses): { summary: Summary; args: string } {
  const { WHAT, WHEN_TO_USE, ARGS } = block.labels;
  // Joining copies them. As slices of the content they would keep all of it in memory.
  const [what = "", whenToUse = "", args = ""] = [WHAT, WHEN_TO_USE, ARGS]
    .map(oneLine)
    .join("\n")
    .split("\n");
  const summary = {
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
    uses,
    offer: record.type === "mcp" ? offerOf(record.target) : undefined,
  };
  return { summary, args };
}

const SAVE_CHECK_MS = 5000;
/** After each save, or failure to, the chore rests this many times as long as it took. */
const SAVE_REST = 30;

export function indexSaving(catalog: Catalog): Chore {
  let restsUntil = 0;
  async function run(): Promise<void> {
    if (performance.now() < restsUntil) return;
    const started = workTime();
    await catalog.saveIndex().finally(() => {
      restsUntil = performance.now() + SAVE_REST * (workTime() - started);
    });
  }
  const dueAt = async (): Promise<number | undefined> =>
    (await catalog.isWorthSaving()) ? Date.now() + restsUntil - performance.now() : undefined;
  return { everyMs: SAVE_CHECK_MS, isDone: true, run, dueAt };
}

const PARSED_ROWS_BYTES = 16 * 1024 * 1024;

/** The rows that were used lately. Each is read by its key, so a call costs the same in a directory of any size. */
class ParsedRows {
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
