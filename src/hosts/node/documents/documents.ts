import { on } from "node:events";
import { Worker } from "node:worker_threads";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { messageOf } from "../../../kernel/errors.js";
import type { ConvertDescription, ConvertedDescription } from "../../../kernel/host/host.js";
import { InFlight } from "../../../kernel/host/in-flight.js";

export type FromThread =
  { read: string; isOptional?: boolean } | { converted: ConvertedDescription } | { failure: Failure };
export type ToThread = { url: string } & ({ bytes: Uint8Array } | { problem: string });

/** Neither parsing a description nor converting one operation can pause, so each description gets a thread. */
export function createConvertDescription(): { convert: ConvertDescription; close(): Promise<void> } {
  const inFlight = new InFlight();
  return {
    convert: (description, read, signal) =>
      inFlight.run(signal, (stopping) => inThread(description, read, stopping)),
    close: () => inFlight.close(),
  };
}

const inThread: ConvertDescription = async (description, read, signal) => {
  const worker = new Worker(new URL("./thread.js", import.meta.url), {
    execArgv: [],
    workerData: description,
  });
  const send = (message: ToThread): void => worker.postMessage(message);
  try {
    for await (const [message] of on(worker, "message", { signal, close: ["exit"] }) as AsyncIterable<
      [FromThread]
    >) {
      if ("converted" in message) return message.converted;
      if ("failure" in message) throw errorOf(message.failure);
      const url = message.read;
      read(new URL(url), message.isOptional).then(
        (bytes) => send({ url, bytes }),
        (error: unknown) => send({ url, problem: messageOf(error) }),
      );
    }
    throw new Error("The thread that converts a description ended without an answer.");
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    await worker.terminate();
  }
};
