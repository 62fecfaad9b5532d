import type { Client } from "undici";
import type { GrammarError } from "../../core/errors.js";
import type { OutboundRequest, OutboundResponse } from "../../core/host.js";
import { untilAborted } from "../../core/until-aborted.js";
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

/** Sends one request and collects its answer as it came. After a failure, the client must be destroyed. */
export function exchange(
  client: Client,
  route: Route,
  { method, url, headers, body, signal }: OutboundRequest,
  cap: SizeCap,
  progress: Progress,
): Promise<OutboundResponse> {
  const forwarder = forwardingProxy(route);
  const path = `${forwarder ? url.origin : ""}${url.pathname}${url.search}`;
  const chunks: Buffer[] = [];
  let size = 0;
  let head: Omit<OutboundResponse, "body">;

  signal.throwIfAborted();
  const answer = new Promise<OutboundResponse>((resolve, reject) => {
    client.dispatch(
      { method, path, headers: { ...headers, ...forwarder?.headers }, body, idempotent: false },
      {
        onRequestStart() {
          progress.sent = true;
        },
        onResponseStart(controller, status, received) {
          progress.answering = true;
          head = { status, headers: joinRepeated(received) };
          if (forwarder && status === PROXY_AUTHENTICATION_REQUIRED) {
            progress.sent = false;
            controller.abort(new ProxyRefusal(status));
          }
        },
        onResponseData(controller, chunk) {
          size += chunk.length;
          if (size > cap.maxBytes) controller.abort(cap.exceeded());
          else chunks.push(chunk);
        },
        onResponseEnd: () => resolve({ ...head, body: Buffer.concat(chunks) }),
        onResponseError: (_controller, error) => reject(error),
      },
    );
  });
  return untilAborted(answer, signal);
}

function joinRepeated(headers: Record<string, string | string[] | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).map(([name, value = ""]) => [
      name,
      Array.isArray(value) ? value.join(", ") : value,
    ]),
  );
}
