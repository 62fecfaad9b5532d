import { LRUCache } from "lru-cache";
import type { Embed } from "../../../kernel/host/embeddings.js";
import type { Catalog, Summary } from "../../../kernel/rows/catalog.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { BackOff } from "./back-off.js";
import { blend, nearness } from "./blend.js";
import { Indexer } from "./indexer.js";
import { Model } from "./model.js";
import type { Space } from "./space.js";
import { StoredVectors } from "./stored.js";
import type { Vector } from "./vector.js";

/** The longest that a search waits for the model. */
const QUERY_MS = 1000;
const WORD_CANDIDATES = 200;

export type MeaningStatus =
  | { state: "off" }
  | {
      state: "ready" | "catching_up" | "failing";
      model: string;
      rows: number;
      embedded: number;
      error: string | null;
    };

/** Search by words and meaning together. Whenever the model cannot help, it is search by words. */
export class Meaning {
  private readonly catalog: Catalog;
  private readonly model: Model;
  private readonly indexer: Indexer;
  private readonly backOff = new BackOff();
  private readonly queries = new LRUCache<string, Vector>({ max: 1000 });
  private readonly closing = new AbortController();

  constructor(
    { catalog, store }: Directory,
    private readonly name: string,
    embed: Embed,
  ) {
    this.catalog = catalog;
    this.model = new Model(embed);
    this.indexer = new Indexer(catalog, this.model, new StoredVectors(store, name));
  }

  async search(query: string, limit: number, accept: (summary: Summary) => boolean): Promise<Summary[]> {
    const { space } = this.indexer;
    const vector = space && (await this.vectorOf(query, space));
    if (!space || !vector) return this.catalog.search(query, limit, accept);
    const words = await this.catalog.scored(query, WORD_CANDIDATES, accept);
    const named = words[0]?.summary.key === query.toUpperCase() ? words.shift()?.summary : undefined;
    const others = (summary: Summary): boolean => summary.key !== named?.key && accept(summary);
    const found = blend(words, await nearness(space, vector, await this.catalog.all(), others), limit);
    return named ? [named, ...found].slice(0, limit) : found;
  }

  catchUp(): Promise<void> {
    return this.indexer.catchUp(this.closing.signal);
  }

  async status(): Promise<MeaningStatus> {
    const rows = await this.catalog.all();
    const { space, backOff } = this.indexer;
    const embedded = rows.filter(({ hash }) => space?.slotOf(hash) !== undefined).length;
    const error = backOff.error ?? this.backOff.error ?? null;
    const state = error ? "failing" : embedded < rows.length ? "catching_up" : "ready";
    return { state, model: this.name, rows: rows.length, embedded, error };
  }

  /** Ends the work in hand. Searches go on, by words. */
  stop(): void {
    this.closing.abort();
    this.model.close();
  }

  private async vectorOf(query: string, { dimensions }: Space): Promise<Vector | undefined> {
    const known = this.queries.get(query);
    if (known?.length === dimensions) return known;
    if (this.backOff.isWaiting) return undefined;
    try {
      const [vector] = await this.model.vectors([query], QUERY_MS, dimensions);
      this.queries.set(query, vector);
      this.backOff.succeeded();
      return vector;
    } catch (error) {
      this.backOff.failed(error);
      this.indexer.doubtModel();
      return undefined;
    }
  }
}
