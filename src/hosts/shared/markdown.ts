import { LRUCache } from "lru-cache";
import { unlessCutOff } from "../../features/articles/markdown/refusal.js";
import { GrammarError } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type {
  Keeping,
  Markdown,
  MarkdownJob,
  MarkdownOperations,
  Rendering,
} from "../../kernel/host/markdown.js";
import type { Turn } from "../../kernel/host/turn.js";
import type { Renderings } from "./renderings.js";

/** Of the owner's or the server's jobs, those over this size share one turn, which leaves a thread for small ones. */
const LARGE_CHARACTERS = 128 * 1024;
const REMEMBER_MS = 10 * 60 * 1000;
/** A put must end within its deadline, however long its text takes to render. */
const WAIT_AHEAD_MS = 5000;
const SERVER: Turn = { lane: "server", party: "server", signals: [] };

export const tooComplex = (cause: string): GrammarError =>
  new GrammarError(
    "too_large",
    `The Markdown was cut off: parsing it ${cause}.`,
    "Look for very deep nesting, long runs of brackets or emphasis marks, or one huge table or paragraph, and break it up. Divide a very long article into several.",
    { rule: "too_complex" },
  );

const wasCutOff = (error: unknown): error is GrammarError =>
  error instanceof GrammarError && error.code === "too_large";

/** `runBounded` does one job, of about so many characters, and fails with `tooComplex` past its host's bounds. */
export function markdownOn(
  renderings: Renderings,
  runBounded: (job: MarkdownJob, characters: number, turn: Turn) => Promise<unknown>,
): Markdown {
  const running = new Map<string, Promise<unknown>>();
  const cutOff = new LRUCache<string, GrammarError>({ max: 1000, ttl: REMEMBER_MS });
  const viewing = new Map<string, Promise<Rendering[]>>();

  /** Readers who ask for one text at the same time share the work and its result. */
  function shared(key: string, render: () => Promise<Rendering[]>): Promise<Rendering[]> {
    const outcome = viewing.get(key) ?? render().finally(() => viewing.delete(key));
    viewing.set(key, outcome);
    return outcome;
  }

  /** The server's equal jobs share one run, and a job that was cut off is not soon tried again. */
  async function run(job: MarkdownJob, turn: Turn): Promise<unknown> {
    const text = JSON.stringify(job);
    const key = sha256(text);
    if (cutOff.has(key)) throw cutOff.get(key);
    const earlier = turn === SERVER && running.get(key);
    if (earlier) return structuredClone(await earlier);
    const isTrusted = turn === SERVER || turn.lane === "owner";
    const party = !isTrusted ? turn.party : text.length > LARGE_CHARACTERS ? "large" : key;
    const lane = job.name === "renderBlocks" && turn === SERVER ? "pages" : turn.lane;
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

  function renderAhead(contents: string[], keeping: Keeping): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, WAIT_AHEAD_MS);
      const end = (): void => resolve(clearTimeout(timer));
      // A reader who meets the same failure is told of it.
      inTurn(SERVER).render(contents, keeping).then(end, end);
    });
  }

  function inTurn(turn: Turn): Markdown {
    const offload = <Name extends keyof MarkdownOperations & keyof Markdown>(name: Name): Markdown[Name] =>
      ((...args: unknown[]) => run({ name, args }, turn)) as Markdown[Name];
    return {
      inTurn,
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
      titleOf: offload("titleOf"),
      renderAhead,
      render(contents, keeping) {
        const render = () =>
          renderings.of(contents, keeping, (...args) =>
            unlessCutOff(run({ name: "renderBlocks", args }, turn) as Promise<Rendering[]>),
          );
        if (turn !== SERVER) return render();
        return shared(sha256(JSON.stringify([keeping?.keepFor, keeping?.isPart, contents])), render);
      },
    };
  }
  return inTurn(SERVER);
}
