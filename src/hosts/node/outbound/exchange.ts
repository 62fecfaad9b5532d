import type { Client, Dispatcher } from "undici";
import type { GrammarError } from "../../../kernel/errors.js";
import type { OutboundRequest, OutboundResponse } from "../../../kernel/host/host.js";
import { untilAborted } from "../../../util/until-aborted.js";
import { ProxyRefusal } from "./failures.js";
import { forwardingProxy, type Route } from "./route.js";

const PROXY_AUTHENTICATION_REQUIRED = 407;

export interface SizeCap {
  maxBytes: number;
  exceeded(): GrammarError;
}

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
export function dispatchRequest(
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
