import { randomUUID } from "node:crypto";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { statusOfAnswer } from "../../kernel/answer.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, objectOr } from "../../kernel/json.js";
import type { McpDoor } from "../http/door.js";
import { Overloaded } from "../http/load-limiter.js";
import { Cancellations } from "./cancellations.js";
import { answerDirectly, plainToolCall } from "./direct.js";
import type { McpDoorParts, McpEndpoint } from "./door.js";
import { instructionsFor } from "./instructions.js";
import { errorResponse, INVALID_REQUEST, PARSE_ERROR, requestIdOf } from "./json-rpc.js";
import { ListChanges, type Watch } from "./list-changes.js";
import { parseListFilter } from "./listing.js";
import { offerRows, RowCalls } from "./offers.js";
import { modesOf, Questions } from "./questions.js";
import { kindsFor } from "./resources.js";
import { createServer, type Exchange } from "./server.js";
import { asksForGetStream, getStream, listenStream } from "./streams.js";

const SESSION_HEADER = "mcp-session-id";

/** Serves every revision at one address, and keeps nothing between requests but the calls and streams now open. */
export function createEndpoint(parts: McpDoorParts): McpEndpoint {
  const { dispatcher } = parts;
  const cancellations = new Cancellations();
  const exchanges = new WeakMap<Request, Exchange>();
  const changes = new ListChanges(parts);
  const { subscriptions } = changes;
  const questions = new Questions();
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
      const session = request.headers.get(SESSION_HEADER);
      const calls = cancellations.of(caller.actor, session);
      if (questions.receive(caller.actor, body)) return new Response(null, { status: 202 });
      const client = `${caller.actor} ${session}`;
      const exchange: Exchange = {
        callOptions,
        filter,
        opening: opens ? await openingFor(parts, caller) : undefined,
        isBatch: Array.isArray(body),
        calls,
        questions,
        subscriptions,
        client,
        modes: session?.split(".").slice(1) ?? [],
      };
      const plain = plainToolCall(request, body);
      if (plain) return await answerDirectly(parts, plain, request, exchange);
      const watch = (listener: string): Promise<Watch> =>
        changes.watch(listener, caller, filter, request.headers.get("last-event-id"));
      if (asksForGetStream(request)) return getStream(request, await watch(client));
      exchanges.set(request, exchange);
      if (method === "subscriptions/listen") {
        const listener = randomUUID();
        const watching = await watch(listener);
        const honoured = await subscriptions.addAsked(listener, body, new RowCalls(parts, callOptions));
        const release = (): void => {
          watching.release();
          subscriptions.remove(listener);
        };
        return await listenStream(request, honoured, watching, release, makeServer);
      }
      const response = await handler.fetch(request, { parsedBody: body });
      // A label, which tells apart clients that share a credential. It also carries what only `initialize` says.
      if (method === "initialize" && response.ok) {
        const modes = modesOf(objectOr(objectOr(body).params).capabilities);
        response.headers.set(SESSION_HEADER, [randomUUID(), ...modes].join("."));
      }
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
  const stopWaiting = (): void => {
    questions.stop();
    subscriptions.stop();
  };
  return { serve, stopWaiting, changes };
}

async function openingFor(parts: McpDoorParts, caller: Caller): Promise<Exchange["opening"]> {
  const sources = [
    ...(await kindsFor(parts, caller)),
    ...(await offerRows(parts.directory, caller, "resources")),
  ];
  return { instructions: await instructionsFor(parts, caller), hasResources: sources.length > 0 };
}
