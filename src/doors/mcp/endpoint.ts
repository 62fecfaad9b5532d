import { randomUUID } from "node:crypto";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { statusOfAnswer } from "../../kernel/answer.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json } from "../../kernel/json.js";
import type { McpDoor } from "../http/door.js";
import { Overloaded } from "../http/load-limiter.js";
import { answerDirectly, plainToolCall } from "./direct.js";
import type { McpDoorParts, McpEndpoint } from "./door.js";
import { errorResponse, INVALID_REQUEST, PARSE_ERROR, requestIdOf } from "./json-rpc.js";
import { asksForGetStream, getStream, ListChanges, listenStream, type Watch } from "./list-changes.js";
import { instructionsFor, parseListFilter } from "./listing.js";
import { Cancellations, createServer, type Exchange } from "./server.js";

const SESSION_HEADER = "mcp-session-id";

/** Serves every revision at one address, and keeps nothing between requests but the calls and streams now open. */
export function createEndpoint(parts: McpDoorParts): McpEndpoint {
  const { directory, dispatcher } = parts;
  const cancellations = new Cancellations();
  const exchanges = new WeakMap<Request, Exchange>();
  const changes = new ListChanges(parts);
  const makeServer: Parameters<typeof createMcpHandler>[0] = ({ era, requestInfo }) =>
    createServer(parts, exchanges.get(requestInfo as Request) as Exchange, era);
  const handler = createMcpHandler(
    makeServer,
    // A stream starts at once and is kept alive. Clients and proxies give up on a minute of silence.
    { responseMode: "sse" },
  );

  const serve: McpDoor = async (request, readBody, callOptions) => {
    const { caller } = callOptions;
    let body: Json | undefined;
    try {
      body = await readBody();
      if (body === undefined && request.method === "POST")
        throw new GrammarError("bad_request", "The request has no body.", "Send one JSON-RPC message.");
      const method = isJsonObject(body) ? body.method : undefined;
      const opens = method === "initialize" || method === "server/discover";
      const filter = request.url.includes("?")
        ? parseListFilter(new URL(request.url).searchParams)
        : undefined;
      const calls = cancellations.of(caller.actor, request.headers.get(SESSION_HEADER));
      const plain = plainToolCall(request, body);
      if (plain) return await answerDirectly(parts, plain, request, callOptions, calls);
      const watch = (): Promise<Watch> => changes.watch(caller, filter, request.headers.get("last-event-id"));
      if (asksForGetStream(request)) return getStream(request, await watch());
      exchanges.set(request, {
        callOptions,
        filter,
        instructions: opens ? await instructionsFor(directory, caller) : undefined,
        calls,
        isBatch: Array.isArray(body),
      });
      if (method === "subscriptions/listen")
        return await listenStream(request, body, await watch(), makeServer);
      const response = await handler.fetch(request, { parsedBody: body });
      // Only a label, which tells apart clients that share a credential when one of them cancels.
      if (method === "initialize" && response.ok) response.headers.set(SESSION_HEADER, randomUUID());
      return response;
    } catch (error) {
      if (error instanceof Overloaded) throw error;
      const failure = await dispatcher.refuse(caller, undefined, error, callOptions);
      const unparsed = request.method === "POST" && body === undefined && failure.error === "bad_request";
      const refusal = unparsed
        ? errorResponse(null, PARSE_ERROR, { ...failure, fix: "Send one JSON-RPC message." })
        : errorResponse(requestIdOf(body), INVALID_REQUEST, failure);
      return Response.json(refusal, { status: statusOfAnswer(failure) });
    }
  };
  return { serve, close: () => changes.close() };
}
