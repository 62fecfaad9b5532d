import { parentPort } from "node:worker_threads";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Reply } from "./threads.js";

/** The thread's side of a `ThreadQueue`. An unexpected error ends the thread, and reaches the queue. */
export function serveJobs<Job>(run: (job: Job) => unknown): void {
  const answer = async (job: Job): Promise<Reply> => {
    try {
      return { ok: true, result: await run(job) };
    } catch (error) {
      if (error instanceof GrammarError) return failureOf(error);
      throw error;
    }
  };
  parentPort?.on("message", async (job: Job) => parentPort?.postMessage(await answer(job)));
  parentPort?.postMessage("ready");
}
