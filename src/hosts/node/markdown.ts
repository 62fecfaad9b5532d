import { LRUCache } from "lru-cache";
import { renderPlain } from "../../features/articles/markdown/plain.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { Markdown } from "../../kernel/host/markdown.js";
import { type Job, Lane } from "./markdown/lane.js";

const BASE_MS = 4000;
const MS_PER_CHARACTER = 0.025;
/** Jobs over this size queue apart, so that small ones never wait behind them. */
const LARGE_CHARACTERS = 128 * 1024;
const REMEMBER_MS = 10 * 60 * 1000;

const wasCutOff = (error: unknown): error is GrammarError =>
  error instanceof GrammarError && error.code === "too_large";

export function createMarkdown(): { markdown: Markdown; close(): Promise<unknown> } {
  // Anyone may have a suggestion checked, so checks hold up neither pages nor the owner's writes.
  const lanes = { checks: new Lane(), small: new Lane(), large: new Lane() };
  const running = new Map<string, Promise<unknown>>();
  const cutOff = new LRUCache<string, GrammarError>({ max: 1000, ttl: REMEMBER_MS });

  /** Equal jobs share one run, and one that was cut off is not soon tried again. */
  async function run(job: Job, usualLane: Lane): Promise<unknown> {
    const text = JSON.stringify(job);
    const key = sha256(text);
    if (cutOff.has(key)) throw cutOff.get(key);
    const shared = running.get(key);
    if (shared) return structuredClone(await shared);
    const lane = text.length > LARGE_CHARACTERS ? lanes.large : usualLane;
    const outcome = lane.run(job, Math.round(BASE_MS + text.length * MS_PER_CHARACTER));
    running.set(key, outcome);
    try {
      return await outcome;
    } catch (error) {
      if (wasCutOff(error)) cutOff.set(key, error);
      throw error;
    } finally {
      running.delete(key);
    }
  }

  const offload = <Name extends keyof Markdown>(name: Name, lane: Lane): Markdown[Name] =>
    ((...args: unknown[]) => run({ name, args }, lane)) as Markdown[Name];

  const markdown: Markdown = {
    split: offload("split", lanes.checks),
    isolate: offload("isolate", lanes.checks),
    checkContent: offload("checkContent", lanes.checks),
    divide: offload("divide", lanes.small),
    fit: offload("fit", lanes.small),
    definitionsFor: offload("definitionsFor", lanes.small),
    checkNewLabels: offload("checkNewLabels", lanes.small),
    dropDefinitions: offload("dropDefinitions", lanes.small),
    keepListStarts: offload("keepListStarts", lanes.small),
    imagePaths: offload("imagePaths", lanes.small),
    render: (pieces, options) =>
      offload("render", lanes.small)(pieces, options).catch((error: unknown) => {
        if (!wasCutOff(error)) throw error;
        return pieces.map(({ content }) => renderPlain(content));
      }),
  };
  return { markdown, close: () => Promise.all(Object.values(lanes).map((lane) => lane.close())) };
}
