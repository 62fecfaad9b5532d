import { createMcpHandler, type ServerEvent, type ServerEventBus } from "@modelcontextprotocol/server";
import type { Json } from "../../kernel/json.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import type { Watch } from "./list-changes.js";
import { EVENT_STREAM, KEEP_ALIVE_MS, respondInEvents } from "./reply.js";

const noticeOf = (event: ServerEvent): string =>
  JSON.stringify(
    event.kind === "resource_updated"
      ? { jsonrpc: "2.0", method: "notifications/resources/updated", params: { uri: event.uri } }
      : { jsonrpc: "2.0", method: `notifications/${event.kind.replace("_", "/")}` },
  );

/** Only revisions before 2026-07-28 have a GET stream. */
export const asksForGetStream = ({ method, headers }: Request): boolean =>
  method === "GET" &&
  (headers.get("accept") ?? "").toLowerCase().includes(EVENT_STREAM) &&
  (headers.get("mcp-protocol-version") ?? "") < NEW_REVISION;

export function getStream(request: Request, watch: Watch): Response {
  let keepAlive: ReturnType<typeof setInterval> | undefined;
  let isOpen = true;
  const release = (): void => {
    isOpen = false;
    clearInterval(keepAlive);
    watch.release();
  };
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const write = (fields: string): void => controller.enqueue(Buffer.from(`${fields}\n\n`));
      const end = (): void => {
        if (isOpen) controller.close();
        release();
      };
      // This has no data, which clients before 2025-11-25 would try to read as a message.
      write(`id: ${watch.digest}`);
      keepAlive = setInterval(write, KEEP_ALIVE_MS, ": keepalive").unref();
      watch.channel = {
        end,
        notify: (event) => write(`event: message\nid: ${watch.digest}\ndata: ${noticeOf(event)}`),
      };
      if (request.signal.aborted) end();
      else request.signal.addEventListener("abort", end);
    },
    cancel: release,
  });
  return respondInEvents(body);
}

/** An SDK handler tells all its listeners of every change, so each `subscriptions/listen` gets its own handler. */
export async function listenStream(
  request: Request,
  parsedBody: Json | undefined,
  watch: Watch,
  release: () => void,
  makeServer: Parameters<typeof createMcpHandler>[0],
): Promise<Response> {
  const bus: ServerEventBus = {
    publish: () => {},
    subscribe(listener) {
      watch.channel = {
        notify: listener,
        end: () => void handler.close(),
      };
      return release;
    },
  };
  const handler = createMcpHandler(makeServer, { bus });
  const response = await handler.fetch(request, { parsedBody });
  if (!watch.channel || !response.body) {
    release();
    return response;
  }
  const withIds = new TransformStream<Uint8Array, Uint8Array>({
    transform: (event, controller) =>
      controller.enqueue(Buffer.concat([Buffer.from(`id: ${watch.digest}\n`), event])),
  });
  return new Response(response.body.pipeThrough(withIds), response);
}
