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

/**
 * @reference format MCP endpoint
 * `/api/mcp`, `/mcp` and the bare address serve Streamable HTTP, in revisions 2025-03-26 to 2026-07-28. Send a token or
 * the owner key as `Authorization: Bearer`, or log in by OAuth. The tests run the MCP conformance suite, except its
 * scenarios for logging, sampling, resumed streams and unchanged schemas, which are not offered.
 *
 * **The tool list.** Five tools reach every row: `DIR_SEARCH`, `DIR_GET`, `DISPATCH`, `DISPATCH_READ` and
 * `SCRIPT_RUN`. `DISPATCH_READ` runs only `read` rows, so a client can always allow it. A row's effect sets
 * `readOnlyHint` and `destructiveHint`, and an agent row that is not `read` is published as destructive.
 *
 * | Caller | Is listed |
 * |---|---|
 * | A token that reaches only MCP tools: at most five, or so few that they take less room than the next list | Those tools alone |
 * | Any other token | The five and `RECEIPT_READ`, then its own rows if it has at most five, or else those that you made `core` |
 * | The owner | The five and the `core` rows, up to 40 in all |
 * | A lease's token | The five and its own rows |
 *
 * A token whose calls may be held also gets `RECEIPT_WAIT`. The [options of `grammar mcp`](commands.md#mcp) add rows
 * to the list, and so do the query parameters `provider`, `ontology`, `tier`, `row`, `allowed` and `all=1`, as in
 * `?provider=slack,github`. A row must match each of the first three that is given. Many clients take 128 tools or
 * fewer.
 *
 * **Calls.** `tools/call` takes any key that the caller may call, listed or not, and gives the receipt's id in
 * `_meta.receipt`. Files arrive as image, audio or resource blocks. A result past `model_result_chars` is cut short,
 * unless the caller is listed only its MCP tools. A failure has `isError`, with the [failure](errors.md) as JSON. An
 * unknown tool is error -32602, with `did_you_mean` and `receipt` in `data`. A `progressToken` brings progress.
 *
 * In 2026-07-28, closing the response stream cancels a call. In earlier revisions the call goes on, unless
 * `notifications/cancelled` reaches its node with the same credential and `Mcp-Session-Id`.
 *
 * **Resources and prompts.** A caller gets an upstream's resources, prompts and instructions if it reaches the rows
 * `NAME_MCP_RESOURCES`, `NAME_MCP_PROMPTS` and `NAME_MCP_INSTRUCTIONS`. With several upstreams, each name gains its
 * provider, as in `memory+memory://knowledge-graph` and `github_review`, and links in results change to match. A bare
 * name still works if only one upstream has it, and a bare URI is matched to templates up to 16,384 characters.
 * `ARTICLE_LIST` with `ARTICLE_GET` gives `grammar://articles/SLUG`, and `OBJECT_LIST` with `OBJECT_READ` gives
 * `grammar://objects/db:PATH` and the unlisted `grammar://objects/file:PATH`. Reading, completing and subscribing are
 * calls, with receipts, and listing is not. A list leaves out an upstream that fails, needs approval or takes over 15
 * seconds.
 *
 * **Elicitation.** An upstream's question goes to the client that made the call, which has ten minutes beyond the
 * call's timeout. The answer must reach the call's node, and is not recorded. In a call from curl, or one that was held
 * for approval, the upstream is told that nobody can be asked.
 *
 * **Change notices** come on `subscriptions/listen`, or in earlier revisions on the `GET` stream. A client hears of
 * changes to its own tool list, to upstreams' lists of resources and prompts, and to resources that it has subscribed
 * to. Reconnect with `Last-Event-ID` to hear of a missed change to the tool list. Subscriptions do not survive a
 * restart. A stream ends within seconds when its token expires or is revoked. One that was opened with the owner key
 * outlasts a rotation of that key. A token that loses a resource's row hears of no later change to it.
 */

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
