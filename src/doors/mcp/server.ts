import { type CallToolResult, ProtocolError, Server } from "@modelcontextprotocol/server";
import type { CallOptions } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { toolsOf } from "../../kernel/tools/published.js";
import { parseTrace } from "../../kernel/trace.js";
import type { Calls } from "./cancellations.js";
import { INTERNAL_ERROR, INVALID_PARAMS, messageWithFix } from "./json-rpc.js";
import { listedRows } from "./listing.js";
import type { McpDoorParts } from "./parts.js";
import { callTool, progressSender } from "./tool-call.js";
import type { Widening } from "./widening.js";

/** What one HTTP request brings to the SDK server that answers it. */
export interface Exchange {
  callOptions: CallOptions;
  widening: Widening | undefined;
  instructions: string | undefined;
  calls: Calls;
  isBatch: boolean;
}

/** Both depend on the caller, and rows change at any time. */
const UNCACHED = { ttlMs: 0, cacheScope: "private" } as const;

export function createServer(parts: McpDoorParts, exchange: Exchange, era: "legacy" | "modern"): Server {
  const { directory, dispatcher, version } = parts;
  const { callOptions, widening, instructions, calls, isBatch } = exchange;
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
      return { tools: await toolsOf(directory, await listedRows(directory, callOptions.caller, widening)) };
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
