// The worker thread that does all parsing of Markdown.
import { parentPort } from "node:worker_threads";
import { operations } from "../../../features/articles/markdown/operations.js";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Job, Reply } from "./markdown.js";

function answer({ name, args }: Job): Reply {
  try {
    return { ok: true, result: Reflect.apply(operations[name], undefined, args) };
  } catch (error) {
    if (error instanceof GrammarError) return failureOf(error);
    throw error;
  }
}

parentPort?.on("message", (job: Job) => parentPort?.postMessage(answer(job)));
parentPort?.postMessage("ready");
