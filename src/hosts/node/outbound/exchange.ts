import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import type { Client, Dispatcher } from "undici";
import type { OutboundRequest, OutboundResponse, StreamedResponse } from "../../../kernel/host/host.js";
import { untilAborted } from "../../../util/time.js";
import type { SizeCap } from "../../shared/outbound/body.js";
import { explainFailure, forwardingProxy, ProxyRefusal, type Route } from "./route.js";

const PROXY_AUTHENTICATION_REQUIRED = 407;

/** How far an exchange got, which decides what its failure means. */
export interface Progress {
  sent: boolean;
  answering: boolean;
}

/** What receives an answer as it comes. */
export interface Receiver {
  onHead(head: Omit<OutboundResponse, "body">): void;
  onData(chunk: Buffer, controller: Dispatcher.DispatchController): void;
  onEnd(): void;
  onError(error: Error): void;
}

/** Sends one request. After a failure, the client must be destroyed. */
function dispatchRequest(
  client: Client,
  route: Route,
  { method, url, headers, body, signal }: OutboundRequest,
  progress: Progress,
  receiver: Receiver,
): void {
  const forwarder = forwardingProxy(route);
  const path = `${forwarder ? url.origin : ""}${url.pathname}${url.search}`;
  signal.throwIfAborted();
  client.dispatch(
    { method, path, headers: { ...headers, ...forwarder?.headers }, body, idempotent: false },
    {
      onRequestStart() {
        progress.sent = true;
      },
      onResponseStart(controller, status, received) {
        progress.answering = true;
        if (forwarder && status === PROXY_AUTHENTICATION_REQUIRED) {
          progress.sent = false;
          controller.abort(new ProxyRefusal(status));
        } else if (status >= 200) receiver.onHead({ status, headers: joinRepeated(received) });
      },
      onResponseData: (controller, chunk) => receiver.onData(chunk, controller),
      onResponseEnd: () => receiver.onEnd(),
      onResponseError: (_controller, error) => receiver.onError(error),
    },
  );
}

/** Collects a request's answer as it came. */
export function exchange(
  client: Client,
  route: Route,
  request: OutboundRequest,
  cap: SizeCap,
  progress: Progress,
): Promise<OutboundResponse> {
  const chunks: Buffer[] = [];
  let size = 0;
  let head: Omit<OutboundResponse, "body">;
  const answer = new Promise<OutboundResponse>((resolve, reject) => {
    dispatchRequest(client, route, request, progress, {
      onHead(received) {
        head = received;
      },
      onData(chunk, controller) {
        size += chunk.length;
        if (size > cap.maxBytes) controller.abort(cap.exceeded());
        else chunks.push(chunk);
      },
      onEnd: () => resolve({ ...head, body: Buffer.concat(chunks) }),
      onError: reject,
    });
  });
  return untilAborted(answer, request.signal);
}

function joinRepeated(headers: Record<string, string | string[] | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).map(([name, value = ""]) => [
      name,
      Array.isArray(value) ? value.join(", ") : value,
    ]),
  );
}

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
