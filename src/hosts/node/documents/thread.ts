// The worker thread that converts one description, and ends. The serving thread reads its files for it.
import { parentPort, workerData } from "node:worker_threads";
import { convertOpenApi } from "../../../features/import/openapi/convert.js";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import type { FromThread, ToThread } from "./documents.js";

const send = (message: FromThread): void => parentPort?.postMessage(message);

/** By address. A conversion asks for each file once. */
const waiting = new Map<string, (answer: ToThread) => void>();
parentPort?.on("message", (answer: ToThread) => waiting.get(answer.url)?.(answer));

async function read({ href }: URL, isOptional?: boolean): Promise<Uint8Array> {
  send({ read: href, isOptional });
  const answer = await new Promise<ToThread>((resolve) => waiting.set(href, resolve));
  if ("problem" in answer) throw new Error(answer.problem);
  return answer.bytes;
}

try {
  const { rows, ...rest } = await convertOpenApi(new URL(workerData.location), {
    ...workerData.options,
    read,
  });
  send({ converted: { rows: rows.map((row) => stringifyJson(row)), rest: stringifyJson(rest) } });
} catch (error) {
  if (!(error instanceof GrammarError)) throw error;
  send({ failure: failureOf(error) });
}
