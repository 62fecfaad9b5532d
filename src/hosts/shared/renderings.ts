import { LRUCache } from "lru-cache";
import { renderPlain } from "../../features/articles/markdown/plain.js";
import { sha256 } from "../../kernel/hash.js";
import type { Keeping, Label, Rendering, Source } from "../../kernel/host/markdown.js";
import type { Stored, StoredRenderings } from "./stored-renderings.js";

/** Less text than this is rendered sooner than an article's row is read or written. So an edit writes none. */
const WORTH_STORING = 4096;
/** About how much text is one job. A job that is cut off shows only its own blocks as source. */
const BATCH_CHARACTERS = 32_768;
const MOST_CUT_OFF = 3;
const RETRY_MS = 10 * 60 * 1000;
/** What a block costs besides its characters, to render and to keep. */
const PER_BLOCK = { rendered: 20, kept: 200 };

/** Undefined if the job is cut off. */
type RenderBatch = (sources: Source[], labels: Label[]) => Promise<Rendering[] | undefined>;
/** `key` is the hash of all that its rendering depends on. */
type Wanted = { key: string; content: string; labels: Label[] };

/** Renders each block once, and keeps it by hash: in memory, and with its article in the database. */
export class Renderings {
  readonly #memory: LRUCache<string, Rendering>;

  constructor(
    private readonly cachedCharacters: number,
    private readonly database?: StoredRenderings,
  ) {
    this.#memory = new LRUCache({
      maxSize: cachedCharacters,
      sizeCalculation: ({ size }) => size + PER_BLOCK.kept,
    });
  }

  async of(contents: string[], keeping: Keeping | undefined, renderBatch: RenderBatch): Promise<Rendering[]> {
    const { database } = this;
    const found = new Map<string, Rendering>();
    const cutOff: Stored["cutOff"] = {};
    const mostHtml = 2 * this.cachedCharacters;
    let stored: Stored | undefined;
    let [html, rendered] = [0, 0];

    const take = (key: string, rendering: Rendering | undefined): boolean => {
      if (!rendering) return false;
      found.set(key, rendering);
      html += rendering.size;
      if (keeping && !this.#memory.has(key)) this.#memory.set(key, rendering);
      return true;
    };

    const find = async (wanted: Wanted[]): Promise<void> => {
      const absent = wanted.filter(({ key }) => !found.has(key) && !take(key, this.#memory.get(key)));
      let missing = [...new Map(absent.map((each) => [each.key, each])).values()];
      if (keeping && database && costOf(missing) > WORTH_STORING)
        stored ??= await database.load(keeping.keepFor);
      missing = missing.filter(({ key }) => !take(key, stored?.blocks[key]));
      for (const batch of batchesOf(missing)) {
        if (html > mostHtml || Object.keys(cutOff).length >= MOST_CUT_OFF) return;
        const name = sha256(batch.map(({ key }) => key).join());
        const retryAt = stored?.cutOff[name] ?? 0;
        const isDue = retryAt <= Date.now();
        const renderings = isDue ? await renderBatch(...jobOf(batch)) : undefined;
        if (isDue) rendered += costOf(batch);
        if (!renderings) cutOff[name] = isDue ? Date.now() + RETRY_MS : retryAt;
        for (const [index, { key }] of batch.entries()) take(key, renderings?.[index]);
      }
    };

    // A block that may define labels is first rendered alone, to learn which.
    const defining = contents.filter((content) => content.includes("]:")).map(wantedWith([]));
    await find(defining);
    const wanted = contents.map(wantedWith(defining.flatMap(({ key }) => found.get(key)?.defines ?? [])));
    await find(wanted);
    if (keeping && !keeping.isPart && rendered > WORTH_STORING) {
      const save = () => database?.save(keeping.keepFor, { blocks: Object.fromEntries(found), cutOff });
      if (keeping.committed) void keeping.committed.then(save);
      else await save();
    }

    let room = mostHtml;
    return wanted.map(({ key, content }) => {
      const rendering = found.get(key);
      room -= rendering?.size ?? 0;
      return rendering && room >= 0 ? rendering : renderPlain(content);
    });
  }
}

/** Skipping each escape keeps the search linear. */
const BRACKETS = /\\.|\[((?:[^[\]\\]|\\.){1,999})\]/gs;

/** As the parser compares labels. One may run over the lines of a quote. */
const labelOf = (written: string): string =>
  written
    .replace(/[\r\n][ \t\r\n>]*/g, " ")
    .replace(/[ \t]+/g, " ")
    .replace(/^ | $/g, "")
    .toLowerCase()
    .toUpperCase()
    .toLowerCase();

/** Gives a block those of the labels that stand in brackets within it. The first definition is the one in force. */
function wantedWith(defined: Label[]): (content: string) => Wanted {
  const inForce = new Map(
    defined.toReversed().map((label) => [label[0], { label, hash: sha256(JSON.stringify(label)) }]),
  );
  return (content) => {
    const bracketed = inForce.size > 0 ? [...content.matchAll(BRACKETS)] : [];
    const used = [
      ...new Set(bracketed.flatMap(([, written]) => (written && inForce.get(labelOf(written))) || [])),
    ];
    const key = sha256(`${used.map(({ hash }) => hash).join()}\n${content}`);
    return { key, content, labels: used.map(({ label }) => label) };
  };
}

const costOf = (wanted: Wanted[]): number =>
  wanted.reduce((sum, { content }) => sum + content.length + PER_BLOCK.rendered, 0);

function* batchesOf(wanted: Wanted[]): Generator<Wanted[]> {
  let [batch, cost] = [[] as Wanted[], 0];
  for (const each of wanted) {
    if (cost > 0 && cost + costOf([each]) > BATCH_CHARACTERS) {
      yield batch;
      [batch, cost] = [[], 0];
    }
    batch.push(each);
    cost += costOf([each]);
  }
  if (cost > 0) yield batch;
}

/** Each label is sent once, however many blocks use it. */
function jobOf(batch: Wanted[]): Parameters<RenderBatch> {
  const labels = [...new Set(batch.flatMap((each) => each.labels))];
  const indexes = new Map(labels.map((label, index) => [label, index]));
  return [
    batch.map((each) => ({
      content: each.content,
      uses: each.labels.map((label) => indexes.get(label) ?? 0),
    })),
    labels,
  ];
}
