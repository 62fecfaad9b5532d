import {
  type InputRequiredResult,
  type JSONRPCMessage,
  ProtocolError,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { CallOptions } from "../../kernel/context.js";
import { type JsonObject, objectOr } from "../../kernel/json.js";
import { parseTrace } from "../../kernel/trace.js";
import type { Calls } from "./cancellations.js";
import type { McpDoorParts } from "./door.js";
import { INTERNAL_ERROR, INVALID_PARAMS, messageWithFix } from "./json-rpc.js";
import { type ListFilter, listedTools } from "./listing.js";
import { RowCalls } from "./offers.js";
import { complete, getPrompt, listPrompts } from "./prompts.js";
import { bindingOf, CAPABILITIES_IN_META, type CallControls, modesOf, type Questions } from "./questions.js";
import { listResources, listTemplates, readResource } from "./resources.js";
import type { Subscriptions } from "./subscriptions.js";
import { callTool, progressSender } from "./tool-call.js";

/** What one HTTP request brings to the SDK server that answers it. */
export interface Exchange {
  callOptions: CallOptions;
  filter: ListFilter | undefined;
  /** For a request that opens a connection: what the client is told of this server. */
  opening?: { instructions: string | undefined; hasResources: boolean };
  isBatch: boolean;
  calls: Calls;
  questions: Questions;
  subscriptions: Subscriptions;
  /** Before 2026-07-28: the client's credential and session, and the kinds of question that it said it can ask. */
  client: string;
  modes: string[];
}

/** All depend on the caller, and rows change at any time. */
const UNCACHED = Object.fromEntries(
  [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
  ].map((method) => [method, { ttlMs: 0, cacheScope: "private" }]),
);

export function createServer(parts: McpDoorParts, exchange: Exchange, era: "legacy" | "modern"): Server {
  const { dispatcher, version } = parts;
  const { callOptions, filter, opening, calls, isBatch, questions, subscriptions, client } = exchange;
  const { caller } = callOptions;
  // Some clients add tools of their own for a server that has resources.
  const hasResources = opening?.hasResources ?? true;
  const server = new Server(
    { name: "grammar", version },
    {
      capabilities: {
        tools: { listChanged: true },
        prompts: { listChanged: true },
        completions: {},
        ...(hasResources && { resources: { listChanged: true, subscribe: true } }),
      },
      instructions: opening?.instructions,
      cacheHints: UNCACHED,
    },
  );
  const rows = new RowCalls(parts, callOptions);

  /** Runs a request that its client can follow, cancel, and be asked questions in. */
  function runInteractive<Result>(
    { mcpReq }: ServerContext,
    subject: [name: string, args: object | undefined],
    work: (options: CallOptions) => Promise<Result>,
  ): Promise<Result | InputRequiredResult> {
    const { id, signal, _meta } = mcpReq;
    const trace = parseTrace(_meta?.traceparent, _meta?.tracestate) ?? callOptions.trace;
    // A client that has gone is no reason for the call to fail.
    const onProgress = progressSender(
      _meta?.progressToken,
      (notice) => void mcpReq.notify(notice).catch(() => {}),
    );
    const run = (controls: CallControls): Promise<Result> => work({ ...callOptions, trace, ...controls });
    // The SDK's signal follows the connection, whose loss is a cancellation only since 2026-07-28.
    if (era === "modern") {
      const round = {
        binding: () => bindingOf(caller, mcpReq.method, ...subject),
        modes: modesOf(objectOr(mcpReq.envelope as JsonObject)[CAPABILITIES_IN_META]),
        requestState: mcpReq.requestState<string>(),
        inputResponses: mcpReq.inputResponses as JsonObject,
      };
      return questions.inRounds({ ...round, signal, onProgress }, run);
    }
    const send = (message: JsonObject): void =>
      void server.transport
        ?.send({ jsonrpc: "2.0", ...message } as JSONRPCMessage, { relatedRequestId: id })
        .catch(() => {});
    const elicit = questions.onStream(caller.actor, exchange.modes, send, () => signal);
    return calls.run(id, (cancelSignal) =>
      // A cancelled request gets no response, unless others share its stream.
      run({ cancelSignal, onProgress, elicit }).finally(() =>
        cancelSignal.aborted && !isBatch ? server.close() : undefined,
      ),
    );
  }

  server.setRequestHandler("tools/list", async () => {
    try {
      return { tools: await listedTools(parts, caller, filter) };
    } catch (error) {
      const failure = await dispatcher.refuse(caller, undefined, error, callOptions);
      const code = failure.error === "bad_request" ? INVALID_PARAMS : INTERNAL_ERROR;
      throw new ProtocolError(code, messageWithFix(failure), failure);
    }
  });
  server.setRequestHandler("tools/call", ({ params: { name, arguments: args = {} } }, context) =>
    runInteractive(context, [name, args], (options) =>
      callTool(parts, name, args as JsonObject, options, filter?.allowed),
    ),
  );

  server.setRequestHandler("prompts/list", async () => ({ prompts: await listPrompts(rows) }));
  server.setRequestHandler("prompts/get", ({ params: { name, arguments: args } }, context) =>
    runInteractive(context, [name, args], (options) => getPrompt(new RowCalls(parts, options), name, args)),
  );
  server.setRequestHandler("completion/complete", ({ params }) => complete(rows, params));

  if (hasResources) {
    server.setRequestHandler("resources/list", async () => ({ resources: await listResources(rows) }));
    server.setRequestHandler("resources/templates/list", async () => ({
      resourceTemplates: await listTemplates(rows),
    }));
    server.setRequestHandler("resources/read", ({ params: { uri } }, context) =>
      runInteractive(context, [uri, undefined], (options) => readResource(new RowCalls(parts, options), uri)),
    );
    server.setRequestHandler("resources/subscribe", async ({ params: { uri } }) => {
      await subscriptions.add(client, uri, rows);
      return {};
    });
    server.setRequestHandler("resources/unsubscribe", ({ params: { uri } }) => {
      subscriptions.remove(client, uri);
      return {};
    });
  }

  server.setNotificationHandler("notifications/cancelled", ({ params: { requestId } }) => {
    if (requestId !== undefined) calls.cancel(requestId);
  });
  return server;
}
