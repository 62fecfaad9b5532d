import { sha256 } from "../../../kernel/hash.js";
import type { Catalog, Summary } from "../../../kernel/rows/catalog.js";
import { nextTurn } from "../../../util/time.js";
import type { EmbeddingsModel } from "./model.js";
import { BackOff } from "./model.js";
import type { StoredVectors } from "./stored.js";
import type { Vector } from "./vectors.js";
import { NONSENSE, VectorIndex } from "./vectors.js";

const LARGEST_BATCH = 32;
const LOADED_AT_ONCE = 256;
const BATCH_MS = 60_000;
const PRUNE_EVERY_MS = 60 * 60 * 1000;

/** The sentence in which an importer repeats the row's name or path. */
const IMPORTED_CALL = /\bCalls (?:[A-Z]+ )?\S+ \(.*?\)\.(?= |$)/;

/** The text that is embedded for a row. The provider comes once and last, or its rows would all seem alike. */
function textOf({ key, what, whenToUse, provider }: Summary): string {
  const name = key.toLowerCase().replaceAll("_", " ");
  const use = whenToUse === what ? "" : whenToUse.replace(IMPORTED_CALL, "");
  return `${name.startsWith(`${provider} `) ? name.slice(provider.length + 1) : name}: ${what} ${use} (${provider})`;
}

/** Gives every row a vector, in the background: a stored one if there is one, else a new one. */
export class Indexer {
  readonly backOff = new BackOff();
  /** Absent until the model has answered once. */
  index?: VectorIndex;
  private onStoredLoaded = (): void => {};
  /** Resolves once the vectors in the database are in the index. */
  readonly storedAreLoaded = new Promise<void>((resolve) => {
    this.onStoredLoaded = resolve;
  });
  private round?: Promise<void>;
  private mustProbe = true;
  private batchSize = LARGEST_BATCH;
  private finished?: Summary[];
  private prunedAt = Number.NEGATIVE_INFINITY;
  /** Rows that failed on their own go last, so that one which the model refuses holds up no other. */
  private readonly refused = new Set<string>();

  constructor(
    private readonly catalog: Catalog,
    private readonly model: EmbeddingsModel,
    private readonly stored: StoredVectors,
  ) {}

  /** After a failure the model may have been replaced, so the next round first checks its dimensions again. */
  recheckModel(): void {
    this.mustProbe = true;
  }

  /** The model has failed, in a round or in a search. */
  get mustRetry(): boolean {
    return this.mustProbe && (this.index !== undefined || this.backOff.error !== undefined);
  }

  /** Loading the stored vectors does not count, since that can wait for a search. */
  async hasWork(): Promise<boolean> {
    return this.mustRetry || !(await this.stored.isComplete());
  }

  catchUp(signal: AbortSignal): Promise<void> {
    this.round ??= this.runRound(signal).finally(() => {
      this.round = undefined;
    });
    return this.round;
  }

  private async runRound(signal: AbortSignal): Promise<void> {
    if (this.backOff.isWaiting) return;
    try {
      const index = await this.probedIndex();
      if ((await this.catalog.all()) !== this.finished) {
        const version = await this.stored.directoryVersion();
        const rows = await this.catalog.all();
        await this.fill(index, rows, signal);
        await this.stored.noteComplete(version);
        this.finished = rows;
      }
      if (performance.now() - this.prunedAt > PRUNE_EVERY_MS) await this.prune(signal);
      this.backOff.succeeded();
    } catch (error) {
      this.recheckModel();
      this.backOff.failed(error);
    }
  }

  private async probedIndex(): Promise<VectorIndex> {
    if (this.index && !this.mustProbe) return this.index;
    const fresh = new VectorIndex(await this.model.vectors(NONSENSE, BATCH_MS));
    await this.stored.noteUse();
    this.mustProbe = false;
    if (this.index?.dimensions === fresh.dimensions) return this.index;
    this.finished = undefined;
    this.index = fresh;
    return fresh;
  }

  private async fill(index: VectorIndex, rows: Summary[], signal: AbortSignal): Promise<void> {
    const lacking = (some: Summary[]): Summary[] =>
      some.filter(({ hash }) => index.slotOf(hash) === undefined);
    index.keepOnly(new Set(rows.map(({ hash }) => hash)));
    const unloaded = lacking(rows);
    for (let start = 0; start < unloaded.length; start += LOADED_AT_ONCE) {
      await nextTurn();
      signal.throwIfAborted();
      const hashes = unloaded.slice(start, start + LOADED_AT_ONCE).map(({ hash }) => hash);
      for (const [hash, vector] of await this.stored.find("row_hash", hashes, index.dimensions))
        index.set(hash, vector);
    }
    this.onStoredLoaded();
    const unembedded = lacking(unloaded);
    const queue = unembedded.filter(({ hash }) => !this.refused.has(hash));
    while (queue.length > 0) {
      await nextTurn();
      signal.throwIfAborted();
      await this.embed(index, queue.splice(-this.batchSize));
    }
    const byHash = new Map(unembedded.map((row) => [row.hash, row]));
    for (const hash of [...this.refused]) {
      this.refused.delete(hash);
      const row = byHash.get(hash);
      if (row) await this.embed(index, [row]);
    }
  }

  /** Looks for stored vectors of the same text first, since only other fields may have changed, or another node embedded it. */
  private async embed(index: VectorIndex, batch: Summary[]): Promise<void> {
    const texts = batch.map((row) => ({ row, text: textOf(row), hash: sha256(textOf(row)) }));
    const vectors = await this.stored.find(
      "text_hash",
      texts.map(({ hash }) => hash),
      index.dimensions,
    );
    const unknown = texts.filter(({ hash }) => !vectors.has(hash));
    try {
      const asked = unknown.map(({ text }) => text);
      const fresh = asked.length > 0 ? await this.model.vectors(asked, BATCH_MS, index.dimensions) : [];
      for (const [at, { hash }] of unknown.entries()) vectors.set(hash, fresh[at] as Vector);
    } catch (error) {
      if (batch.length === 1) this.refused.add((batch[0] as Summary).hash);
      this.batchSize = Math.ceil(batch.length / 4);
      throw error;
    }
    const made = texts.map(({ row, hash }) => ({
      row_hash: row.hash,
      text_hash: hash,
      vector: vectors.get(hash) as Vector,
    }));
    await this.stored.save(made);
    for (const { row_hash, vector } of made) index.set(row_hash, vector);
    this.batchSize = Math.min(2 * this.batchSize, LARGEST_BATCH);
    this.backOff.succeeded();
  }

  private async prune(signal: AbortSignal): Promise<void> {
    await this.stored.noteUse();
    await this.stored.prune(new Set((await this.catalog.all()).map(({ hash }) => hash)), signal);
    this.prunedAt = performance.now();
  }
}
