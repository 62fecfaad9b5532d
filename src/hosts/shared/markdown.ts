import { LRUCache } from "lru-cache";
import { renderPlain } from "../../features/articles/markdown/plain.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { Markdown, MarkdownOperations } from "../../kernel/host/markdown.js";
import type { Turn } from "../../kernel/host/turn.js";

/** Of the owner's or the server's jobs, those over this size share one turn, which leaves a thread for small ones. */
const LARGE_CHARACTERS = 128 * 1024;
const REMEMBER_MS = 10 * 60 * 1000;
const SERVER: Turn = { lane: "server", party: "server", signals: [] };

export interface MarkdownJob {
  name: keyof MarkdownOperations;
  args: unknown[];
}

export const tooComplex = (cause: string): GrammarError =>
  new GrammarError(
    "too_large",
    `The Markdown was cut off: parsing it ${cause}.`,
    "Look for very deep nesting, long runs of brackets or emphasis marks, or one huge table or paragraph, and break it up. Divide a very long article into several.",
    { rule: "too_complex" },
  );

export const wasCutOff = (error: unknown): error is GrammarError =>
  error instanceof GrammarError && error.code === "too_large";

/** `runBounded` does one job, of about so many characters, and fails with `tooComplex` past its host's bounds. */
export function markdownOn(
  cachedCharacters: number,
  runBounded: (job: MarkdownJob, characters: number, turn: Turn) => Promise<unknown>,
): Markdown {
  const running = new Map<string, Promise<unknown>>();
  const cutOff = new LRUCache<string, GrammarError>({ max: 1000, ttl: REMEMBER_MS });

  /** The server's equal jobs share one run, and a job that was cut off is not soon tried again. */
  async function run(job: MarkdownJob, turn: Turn): Promise<unknown> {
    const text = JSON.stringify(job);
    const key = sha256(text);
    if (cutOff.has(key)) throw cutOff.get(key);
    const shared = turn === SERVER && running.get(key);
    if (shared) return structuredClone(await shared);
    const isTrusted = turn === SERVER || turn.lane === "owner";
    const party = !isTrusted ? turn.party : text.length > LARGE_CHARACTERS ? "large" : key;
    const lane = job.name === "render" ? "pages" : turn.lane;
    const outcome = runBounded(job, text.length, { ...turn, lane, party });
    if (turn === SERVER) running.set(key, outcome);
    try {
      return await outcome;
    } catch (error) {
      if (wasCutOff(error)) cutOff.set(key, error);
      throw error;
    } finally {
      if (turn === SERVER) running.delete(key);
    }
  }

  function inTurn(turn: Turn): Markdown {
    const offload = <Name extends keyof MarkdownOperations>(name: Name): Markdown[Name] =>
      ((...args: unknown[]) => run({ name, args }, turn)) as Markdown[Name];
    return {
      inTurn,
      cachedCharacters,
      split: offload("split"),
      isolate: offload("isolate"),
      checkContent: offload("checkContent"),
      divide: offload("divide"),
      fit: offload("fit"),
      definitionsFor: offload("definitionsFor"),
      checkNewLabels: offload("checkNewLabels"),
      dropDefinitions: offload("dropDefinitions"),
      keepListStarts: offload("keepListStarts"),
      imagePaths: offload("imagePaths"),
      render: (pieces, options) =>
        offload("render")(pieces, options).catch((error: unknown) => {
          if (!wasCutOff(error)) throw error;
          return pieces.map(({ content }) => renderPlain(content));
        }),
    };
  }
  return inTurn(SERVER);
}
