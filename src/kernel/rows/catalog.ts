import { LRUCache } from "lru-cache";
import { pacer } from "../../util/time.js";
import type { RowDefinition, RowFacts, TestState } from "../row.js";
import { SearchIndex } from "../search/index.js";
import type { DirectoryRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { type DocBlock, oneLine, parseDocBlock } from "../syntax/doc-block.js";
import { type Offer, offerOf } from "../syntax/mcp-offers.js";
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
    args: string;
    uses: Uses;
    /** For an `mcp` row that calls no tool: what it relays. */
    offer?: Offer;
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
    // The parsed rows catch up too, so that a call never runs an older row than a list has shown.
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
    offer: record.type === "mcp" ? offerOf(record.target) : undefined,
  };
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

/** How long a change made by another process can go unseen. This process's own are seen at once. */
const RECHECK_MS = 250;

interface Follower {
  /** Reads what there is at first. What changes meanwhile is given to `apply` afterwards. */
  start?(): Promise<void>;
  /** Takes the keys of the rows that were written or deleted. */
  apply(keys: string[]): Promise<void> | void;
}

/** Keeps one cache in step with `directory_changes`, whenever it is about to be read. */
class ChangeFeed {
  private version?: number;
  private localChanges = 0;
  private checked = { at: Number.NEGATIVE_INFINITY, localChanges: 0 };
  private checking?: Promise<void>;

  constructor(
    private readonly db: Database,
    private readonly follower: Follower,
  ) {}

  /** This process has changed a row. */
  invalidate(): void {
    this.localChanges++;
  }

  async catchUp(): Promise<void> {
    const wanted = { at: performance.now() - RECHECK_MS, localChanges: this.localChanges };
    while (this.checked.at < wanted.at || this.checked.localChanges < wanted.localChanges) {
      this.checking ??= this.check().finally(() => {
        this.checking = undefined;
      });
      await this.checking;
    }
  }

  private async check(): Promise<void> {
    this.version ??= await this.start();
    const started = { at: performance.now(), localChanges: this.localChanges };
    const changes = await this.db
      .selectFrom("directory_changes")
      .selectAll()
      .where("version", ">", this.version)
      .execute();
    if (changes.length > 0) await this.follower.apply(changes.map(({ key }) => key));
    this.version = changes.reduce((latest, { version }) => Math.max(latest, version), this.version);
    this.checked = started;
  }

  private async start(): Promise<number> {
    const { value } = await this.db
      .selectFrom("counters")
      .select("value")
      .where("name", "=", "directory")
      .executeTakeFirstOrThrow();
    await this.follower.start?.();
    return value;
  }
}
