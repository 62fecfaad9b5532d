import type { Markdown, MarkdownJob } from "../../kernel/host/markdown.js";
import type { Turn } from "../../kernel/host/turn.js";
import { OVER_BUDGET, within } from "../../kernel/metering/meter.js";
import { markdownOn, tooComplex } from "../shared/markdown.js";
import { Renderings } from "../shared/renderings.js";
import type { StoredRenderings } from "../shared/stored-renderings.js";
import type { HeavyWork } from "./heavy-work.js";

/** Real documents take 10 to 50 steps a character to show, and a table of short cells about 200 to check. */
const BASE_STEPS = 500_000;
const STEPS_PER_CHARACTER = 300;
const VISITORS_STEPS_PER_CHARACTER = 150;
/** This bounds a job's memory too. */
const MOST_STEPS = 12_000_000;
const CACHED_CHARACTERS = 2_000_000;

export function createMarkdown(heavy: HeavyWork, stored: StoredRenderings): Markdown {
  async function run(job: MarkdownJob, characters: number, turn: Turn): Promise<unknown> {
    const { prepare, trimCache } = await import("../../features/articles/markdown/operations.js");
    const work = await prepare(job);
    const perCharacter = turn.lane === "anonymous" ? VISITORS_STEPS_PER_CHARACTER : STEPS_PER_CHARACTER;
    const steps = Math.min(BASE_STEPS + characters * perCharacter, MOST_STEPS);
    return heavy.run(turn, () => {
      try {
        const result = within({ steps, countsRisks: true }, work);
        if (result === OVER_BUDGET) throw tooComplex(`takes too many steps (over ${steps})`);
        return result;
      } catch (error) {
        throw error instanceof RangeError ? tooComplex("needed too much memory") : error;
      } finally {
        trimCache(CACHED_CHARACTERS);
      }
    });
  }
  return markdownOn(new Renderings(CACHED_CHARACTERS, stored), run);
}
