import type { Markdown } from "../../kernel/host/markdown.js";
import { OVER_BUDGET, within } from "../../kernel/metering/meter.js";
import { markdownOn, tooComplex } from "../shared/markdown.js";
import type { HeavyWork } from "./heavy-work.js";

/** Real documents take 10 to 50 steps a character to show, and their blocks up to 110 to check. */
const BASE_STEPS = 500_000;
const STEPS_PER_CHARACTER = 150;
/** This bounds a job's memory too. */
const MOST_STEPS = 12_000_000;
const CACHED_CHARACTERS = 2_000_000;

export const createMarkdown = (heavy: HeavyWork): Markdown =>
  markdownOn(CACHED_CHARACTERS, async ({ name, args }, characters, turn) => {
    const { operations, trimCaches } = await import("../../features/articles/markdown/operations.js");
    const steps = Math.min(BASE_STEPS + characters * STEPS_PER_CHARACTER, MOST_STEPS);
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
  });
