import { type RunJob, tooMuchWork } from "../../../kernel/metering/offload.js";
import { ThreadPool, ThreadQueue } from "./threads.js";

/** Jobs count their own steps. The clock is for a library call that overruns between two counts. */
const BASE_MS = 15_000;
const MS_PER_CHARACTER = 0.002;

const pool = new ThreadPool(new URL("./thread.js", import.meta.url));

export function createJobs(): { run: RunJob; close(): Promise<void> } {
  const queue = new ThreadQueue(pool, tooMuchWork);
  return {
    run: (job, turn) =>
      queue.run(job, Math.round(BASE_MS + job.length * MS_PER_CHARACTER), turn) as Promise<string>,
    close: () => queue.close(),
  };
}
