import { type CallToolResult, ProtocolError, Server } from "@modelcontextprotocol/server";
import type { CallOptions } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { toolsOf } from "../../kernel/tools/listing.js";
import { parseTrace } from "../../kernel/trace.js";
import type { McpDoorParts } from "./door.js";
import { INTERNAL_ERROR, INVALID_PARAMS, messageWithFix, type RequestId } from "./json-rpc.js";
import { type ListFilter, listedRows } from "./listing.js";
import { callTool, progressSender } from "./tool-call.js";

/** What one HTTP request brings to the SDK server that answers it. */
export interface Exchange {
  callOptions: CallOptions;
  filter: ListFilter | undefined;
  instructions: string | undefined;
  calls: Calls;
  isBatch: boolean;
}

/** Both depend on the caller, and rows change at any time. */
const UNCACHED = { ttlMs: 0, cacheScope: "private" } as const;

export function createServer(parts: McpDoorParts, exchange: Exchange, era: "legacy" | "modern"): Server {
  const { directory, dispatcher, version } = parts;
  const { callOptions, filter, instructions, calls, isBatch } = exchange;
  const server = new Server(
    { name: "grammar", version },
    {
      capabilities: { tools: { listChanged: true } },
      instructions,
      cacheHints: { "tools/list": UNCACHED, "server/discover": UNCACHED },
    },
  );

  server.setRequestHandler("tools/list", async () => {
    try {
      return { tools: await toolsOf(directory, await listedRows(directory, callOptions.caller, filter)) };
    } catch (error) {
      const failure = await dispatcher.refuse(callOptions.caller, undefined, error, callOptions);
      const code = failure.error === "bad_request" ? INVALID_PARAMS : INTERNAL_ERROR;
      throw new ProtocolError(code, messageWithFix(failure), failure);
    }
  });

  server.setRequestHandler("tools/call", ({ params }, context) => {
    const call = (signal: AbortSignal): Promise<CallToolResult> =>
      callTool(parts, params.name, (params.arguments ?? {}) as JsonObject, {
        ...callOptions,
        cancelSignal: signal,
        trace:
          parseTrace(context.mcpReq._meta?.traceparent, context.mcpReq._meta?.tracestate) ??
          callOptions.trace,
        // A client that has gone is no reason for the call to fail.
        onProgress: progressSender(
          context.mcpReq._meta?.progressToken,
          (notice) => void context.mcpReq.notify(notice).catch(() => {}),
        ),
      });
    // The SDK's signal follows the connection, whose loss is a cancellation only since 2026-07-28.
    if (era === "modern") return call(context.mcpReq.signal);
    return calls.run(context.mcpReq.id, (signal) =>
      // A cancelled request gets no response, unless others share its stream.
      call(signal).finally(() => (signal.aborted && !isBatch ? server.close() : undefined)),
    );
  });

  server.setNotificationHandler("notifications/cancelled", ({ params: { requestId } }) => {
    if (requestId !== undefined) calls.cancel(requestId);
  });
  return server;
}

/** One client's running calls. */
export interface Calls {
  run<T>(id: RequestId, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
  cancel(id: RequestId): void;
}

/**
 * Before 2026-07-28, a cancellation comes in a request of its own and names its call only by an id that
 * the client chose. Every client counts from the same number, so calls are filed under credential and session too.
 */
export class Cancellations {
  private readonly running = new Map<string, Set<AbortController>>();

  of(actor: string, session: string | null): Calls {
    const nameOf = (id: RequestId): string => JSON.stringify([actor, session, id]);
    return {
      run: async (id, work) => {
        const name = nameOf(id);
        const controller = new AbortController();
        const sameId = this.running.get(name) ?? new Set();
        this.running.set(name, sameId.add(controller));
        try {
          return await work(controller.signal);
        } finally {
          sameId.delete(controller);
          if (sameId.size === 0) this.running.delete(name);
        }
      },
      cancel: (id) => {
        const [call, another] = this.running.get(nameOf(id)) ?? [];
        // Clients that send no session can collide, and then there is no telling whose call is meant.
        if (!another) call?.abort();
      },
    };
  }
}
