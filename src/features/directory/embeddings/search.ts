import { LRUCache } from "lru-cache";
import type { Chore } from "../../../kernel/chores.js";
import type { Embed } from "../../../kernel/host/host.js";
import type { Catalog, Summary } from "../../../kernel/rows/catalog.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { weightOfProvider } from "../../../kernel/search/ranking.js";
import { nextTurn, sleep } from "../../../util/time.js";
import { Indexer } from "./indexer.js";
import { BackOff, EmbeddingsModel } from "./model.js";
import { StoredVectors } from "./stored.js";
import type { VectorIndex } from "./vectors.js";
import { lengthOf, type Vector } from "./vectors.js";

/** The longest that a search waits for the model. */
const QUERY_MS = 1000;
const WORD_CANDIDATES = 200;

export type ModelStatus = {
  state: "ready" | "catching_up" | "failing";
  model: string;
  rows: number;
  embedded: number;
  error: string | null;
};

/**
 * @reference format Search by meaning
 * With an embedding model, `DIR_SEARCH` and the console's directory page also find rows that share no word with the
 * query. Scope and filters still apply, and an exact key still comes first. Any other row's score is 0.4 of its word
 * score plus 0.6 of its cosine with the query, each scaled so that the best row has 1 and an unrelated one 0. A row
 * that has no vector yet is ranked by its words. A row that matches no word must be nearer to the query than it is to
 * nonsense texts, which stops most false matches but not all. Every vector in scope is compared, so the time grows with
 * the directory. If the model fails or takes over a second, search goes by words, and tries the model again within a
 * minute. `grammar embeddings status`, `grammar status` and `DIR_EMBEDDINGS` show how many rows have a vector, the last
 * error, and the `state`: `off`, `catching_up`, `ready` or `failing`.
 *
 * The model is the [installed one](commands.md#embeddings-install), unless `grammar serve --embeddings` names another,
 * or is `off`:
 *
 * | Value | Model |
 * |---|---|
 * | A URL, such as `http://127.0.0.1:11434/v1` | Any OpenAI-compatible `POST /embeddings`, and the only kind on Cloudflare. Name the model with `--embeddings-model`. The address is sent every query and each row's key, provider, WHAT and WHEN_TO_USE, cut to 1,000 characters, with no receipt. Anyone who may search causes such requests. The secret that `--embeddings-key` names is sent as a bearer token, and must be bound to that host |
 * | A folder | A mean-pooled ONNX sentence model: `tokenizer.json`, `tokenizer_config.json`, and `onnx/model_quantized.onnx` or `onnx/model.onnx`. Run `grammar embeddings install` first, for the runtime. It reads a text's first 256 tokens, and is named after its folder unless you give `--embeddings-model`. Serve a large model at a URL instead, since a search waits only a second |
 *
 * <!-- not run: needs an OpenAI account -->
 * ```sh
 * grammar vault set OPENAI_API_KEY --host api.openai.com
 * grammar serve --embeddings https://api.openai.com/v1 \
 *   --embeddings-model text-embedding-3-small --embeddings-key OPENAI_API_KEY
 * ```
 *
 * A running server makes the vectors in the background, and makes a row's again only if its key, provider, WHAT or
 * WHEN_TO_USE changes. They are stored in the database under the model's name, so give a different model a different
 * name. Nodes share them, and a node without the model searches by words. They are deleted once a model has been unused
 * for 30 days. With no server running, `grammar search` takes a few seconds to start the installed model, and never
 * uses one from `--embeddings`.
 */

/** Ranks rows by their words and their embeddings together, and by words alone whenever the model is slow or failing. */
export class HybridSearch {
  private readonly catalog: Catalog;
  private readonly model: EmbeddingsModel;
  private readonly indexer: Indexer;
  private readonly backOff = new BackOff();
  private readonly queries = new LRUCache<string, Vector>({ max: 1000 });
  private readonly closing = new AbortController();

  constructor(
    { catalog, store }: Directory,
    private readonly name: string,
    embedder: (stopped: AbortSignal) => Embed,
    private readonly isCommand: boolean,
  ) {
    this.catalog = catalog;
    this.model = new EmbeddingsModel(embedder(this.closing.signal));
    this.indexer = new Indexer(catalog, this.model, new StoredVectors(store, name));
  }

  async search(query: string, limit: number, accept: (summary: Summary) => boolean): Promise<Summary[]> {
    await this.loadVectors();
    const { index } = this.indexer;
    const vector = index && (await this.vectorOf(query, index));
    if (!index || !vector) return this.catalog.search(query, limit, accept);
    const words = await this.catalog.scored(query, Math.max(WORD_CANDIDATES, limit), accept);
    // These follow the blended ones, so that a long list starts as a short one does.
    const weakest = words.splice(WORD_CANDIDATES).map(({ summary }) => summary);
    const named = words[0]?.summary.key === query.toUpperCase() ? words.shift()?.summary : undefined;
    const others = (summary: Summary): boolean => summary.key !== named?.key && accept(summary);
    const found = blend(words, await similarities(index, vector, await this.catalog.all(), others), limit);
    const inOrder = [...(named ? [named] : []), ...found, ...weakest];
    return [...new Map(inOrder.map((summary) => [summary.key, summary])).values()].slice(0, limit);
  }

  /** Most commands never search, and should not pay for starting a model. */
  private get isUnusedByCommand(): boolean {
    return this.isCommand && !this.indexer.index && !this.indexer.mustRetry;
  }

  async keepUp(): Promise<void> {
    if (!this.isUnusedByCommand) await this.catchUp();
  }

  private catchUp(): Promise<void> {
    return this.indexer.catchUp(this.closing.signal);
  }

  chore(): Chore {
    const { indexer } = this;
    return {
      everyMs: 250,
      run: () => this.catchUp(),
      waitsUntilDue: true,
      dueAt: async () => ((await indexer.hasWork()) ? 0 : undefined),
      keepsAwake: () => indexer.mustRetry && !indexer.backOff.isAtLongest,
    };
  }

  async status(): Promise<ModelStatus> {
    const isAllStored = this.isUnusedByCommand && !(await this.indexer.hasWork());
    if (!isAllStored) await this.loadVectors();
    const rows = await this.catalog.all();
    const { index, backOff } = this.indexer;
    const embedded = rows.filter(({ hash }) => isAllStored || index?.slotOf(hash) !== undefined).length;
    const error = backOff.error ?? this.backOff.error ?? null;
    const state = error ? "failing" : embedded < rows.length ? "catching_up" : "ready";
    return { state, model: this.name, rows: rows.length, embedded, error };
  }

  /** Cancels the indexing and the requests in flight. Later searches go by words alone. */
  stop(): void {
    this.closing.abort();
    this.model.close();
  }

  /** A server that has just woken has none in memory, and most of its searches are the first. */
  private async loadVectors(): Promise<void> {
    if (this.indexer.index || this.indexer.mustRetry) return;
    const round = this.catchUp();
    // A command has no later search, so it waits for its model to start.
    if (this.isCommand) await Promise.race([round, this.indexer.storedAreLoaded]);
    const late = new AbortController();
    await Promise.race([round, sleep(QUERY_MS, late.signal)]);
    late.abort();
  }

  private async vectorOf(query: string, { dimensions }: VectorIndex): Promise<Vector | undefined> {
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
      this.indexer.recheckModel();
      return undefined;
    }
  }
}

const VECTOR_WEIGHT = 0.6;
/** With no word in common, a row must be nearer to the query than to nonsense, by this share of the way to a cosine of 1. */
const NOISE_MARGIN = 0.2;
/** A row that matches no word and is not that much nearer is a guess, which is worth only a place near the top. */
const PLACES_FOR_GUESSES = 25;
/** The scan yields to the event loop after this many multiplications. */
const PRODUCTS_IN_TURN = 2_000_000;

type Scored = { summary: Summary; score: number; isGuess?: boolean };
type Similarity = { summary: Summary; cosine: number; noise: number };

/** The cosine with the query of each accepted row that has a vector. */
async function similarities(
  index: VectorIndex,
  query: Vector,
  rows: Summary[],
  accept: (summary: Summary) => boolean,
): Promise<Similarity[]> {
  const length = lengthOf(query);
  const rowsInTurn = Math.ceil(PRODUCTS_IN_TURN / index.dimensions);
  const near: Similarity[] = [];
  for (const summary of rows) {
    const slot = index.slotOf(summary.hash);
    if (slot === undefined || !accept(summary)) continue;
    near.push({ summary, cosine: index.cosine(slot, query, length), noise: index.noise(slot) });
    if (near.length % rowsInTurn === 0) await nextTurn();
  }
  return near;
}

/** A weighted sum of word scores and cosines, scaled so that the best is 1 and an unrelated row 0. `words` come best first. */
function blend(words: Scored[], near: Similarity[], limit: number): Summary[] {
  const topWords = words[0]?.score || 1;
  // A row that has no vector yet keeps its word score whole.
  const blended = new Map<string, Scored>(
    words.map(({ summary, score }) => [summary.key, { summary, score: score / topWords }]),
  );
  let [cosines, noises, highest] = [0, 0, -1];
  for (const { cosine, noise } of near) {
    cosines += cosine;
    noises += noise;
    highest = Math.max(highest, cosine, noise);
  }
  // The average row is unrelated, unless filters have left only good ones.
  const unrelated = Math.min(cosines, noises) / near.length;
  const byMeaning: Scored[] = [];
  for (const { summary, cosine, noise } of near) {
    const share = Math.max(0, cosine - unrelated) / (highest - unrelated || 1);
    const score = VECTOR_WEIGHT * share * weightOfProvider(summary.provider);
    const byWords = blended.get(summary.key);
    const isGuess = cosine <= noise + NOISE_MARGIN * (1 - noise);
    if (byWords) byWords.score = score + (1 - VECTOR_WEIGHT) * byWords.score;
    else if (!isGuess || (cosine > noise && words.length > 0)) byMeaning.push({ summary, score, isGuess });
  }
  return [...byMeaning, ...blended.values()]
    .sort((first, second) => second.score - first.score)
    .filter(({ isGuess }, place) => !isGuess || place < PLACES_FOR_GUESSES)
    .slice(0, limit)
    .map(({ summary }) => summary);
}
