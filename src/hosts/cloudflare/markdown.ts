import type { Markdown } from "../../kernel/host/markdown.js";
import type { Turn } from "../../kernel/host/turn.js";
import { OVER_BUDGET, within } from "../../kernel/metering/meter.js";
import { type MarkdownJob, markdownOn, tooComplex } from "../shared/markdown.js";
import type { HeavyWork } from "./heavy-work.js";
import type { StoredPages } from "./stored-pages.js";

/** Real documents take 10 to 50 steps a character to show, and a table of short cells about 200 to check. */
const BASE_STEPS = 500_000;
const STEPS_PER_CHARACTER = 300;
const VISITORS_STEPS_PER_CHARACTER = 150;
/** This bounds a job's memory too. */
const MOST_STEPS = 12_000_000;
const CACHED_CHARACTERS = 2_000_000;

export function createMarkdown(heavy: HeavyWork, pages: StoredPages): Markdown {
  async function run({ name, args }: MarkdownJob, characters: number, turn: Turn): Promise<unknown> {
    const { operations, trimCaches } = await import("../../features/articles/markdown/operations.js");
    const perCharacter = turn.lane === "anonymous" ? VISITORS_STEPS_PER_CHARACTER : STEPS_PER_CHARACTER;
    const steps = Math.min(BASE_STEPS + characters * perCharacter, MOST_STEPS);
    return heavy.run(turn, () => {
      try {
        const result = within({ steps, countsRisks: true }, () =>
          Reflect.apply(operations[name], undefined, args),
        );
        if (result === OVER_BUDGET) throw tooComplex(`takes too many steps (over ${steps})`);
        return result;
      } catch (error) {
        throw error instanceof RangeError ? tooComplex("needed too much memory") : error;
      } finally {
        trimCaches(CACHED_CHARACTERS);
      }
    });
  }
  return markdownOn(CACHED_CHARACTERS, (job, characters, turn) =>
    job.name === "render" ? pages.once(job, () => run(job, characters, turn)) : run(job, characters, turn),
  );
}
