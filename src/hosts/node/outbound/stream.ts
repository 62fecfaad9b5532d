import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import type { Client } from "undici";
import type { OutboundRequest, StreamedResponse } from "../../../kernel/host/host.js";
import { dispatchRequest, type Progress } from "./exchange.js";
import { explainFailure } from "./failures.js";
import type { Route } from "./route.js";

/** Resolves when the answer's head has come. `onDone` is told whether the connection can carry another request. */
export function openStream(
  client: Client,
  route: Route,
  request: OutboundRequest,
  progress: Progress,
  onDone: (isWhole: boolean) => void,
): Promise<StreamedResponse> {
  const { signal } = request;
  // All the calls of one MCP session share a signal.
  setMaxListeners(0, signal);
  let resume: (() => void) | undefined;
  let isDone = false;
  const finish = (isWhole: boolean): void => {
    if (isDone) return;
    isDone = true;
    signal.removeEventListener("abort", abort);
    onDone(isWhole);
  };
  const body = new Readable({
    read: () => resume?.(),
    destroy(error, done) {
      finish(false);
      done(error);
    },
  });
  // A reader gets the error from its loop, and with no reader yet it must not be thrown.
  body.on("error", () => {});
  let abort = (): void => {};

  return new Promise((resolve, reject) => {
    abort = () => {
      reject(signal.reason);
      body.destroy(signal.reason);
    };
    dispatchRequest(client, route, request, progress, {
      onHead: (head) => resolve({ ...head, body }),
      onData(chunk, controller) {
        resume = () => controller.resume();
        if (!body.push(chunk)) controller.pause();
      },
      onEnd() {
        resume = undefined;
        body.push(null);
        // The client is still reading this answer's last bytes, and cannot yet say whether it stays connected.
        queueMicrotask(() => finish(true));
      },
      onError(error) {
        reject(error);
        body.destroy(explainFailure(error, route, true));
      },
    });
    signal.addEventListener("abort", abort);
  });
}
