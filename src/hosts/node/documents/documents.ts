import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { ParseDocument } from "../../../kernel/host/host.js";
import { InFlight } from "../../../kernel/host/in-flight.js";
import type { Json } from "../../../kernel/json.js";

/** Anything smaller is parsed in less time than a thread takes to start. */
const THREAD_BYTES = 16 * 1024;

/** A few megabytes of YAML take seconds to parse, and the parser cannot pause, so it gets a thread. */
export function createParseDocument(): { parse: ParseDocument; close(): Promise<void> } {
  const inFlight = new InFlight();
  return {
    parse: (bytes, signal) =>
      bytes.length < THREAD_BYTES
        ? onThisThread(bytes)
        : inFlight.run(signal, (stopping) => inThread(bytes, stopping)),
    close: () => inFlight.close(),
  };
}

const onThisThread = async (bytes: Uint8Array): Promise<Json> =>
  (await import("../../../features/import/parse.js")).parseDocument(bytes);

const inThread: ParseDocument = async (bytes, signal) => {
  // package.json maps this name into dist/, so it is found when this file runs from source too.
  const file = new URL("./thread.js", import.meta.url);
  const worker = new Worker(file, { execArgv: [], workerData: bytes });
  // No message follows this event, so it must end the wait.
  worker.on("messageerror", (error) => worker.emit("error", error));
  try {
    const [document] = await once(worker, "message", { signal });
    return document;
  } catch (error) {
    // Copying between threads overflows the stack at a depth that the parser itself can read.
    if (error instanceof RangeError) return onThisThread(bytes);
    throw error;
  } finally {
    await worker.terminate();
  }
};
