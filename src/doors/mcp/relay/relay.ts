import { type Failure, failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json, type JsonObject, objectOr, parseStored } from "../../../kernel/json.js";
import { errorResponse, INTERNAL_ERROR, PARSE_ERROR, type RequestId, requestIdOf } from "../json-rpc.js";
import { at, messagesOf, modernHeaders, noAnswer, refusalIn, unreachable } from "./messages.js";
import { NoticeStream } from "./notices.js";

const CONTENT_HEADERS = { "content-type": "application/json", accept: "application/json, text/event-stream" };

interface Destination {
  send(request: Request): Promise<Response>;
  url: string;
  headers: Record<string, string>;
}

/** A message on its way to the door, or waiting for its answer. */
interface Exchange {
  /** Requests in it that the client still waits for. */
  unanswered: Set<RequestId>;
  isModern: boolean;
  connection: AbortController;
  /** Settles once the door has the message. */
  delivered: Promise<Response>;
}

/** Carries one client's messages to the HTTP door, and writes back what the door answers. */
export class Relay {
  private readonly exchanges = new Map<Exchange, Promise<void>>();
  /** What `initialize` settled, to be sent with every later message. */
  private readonly session: Record<string, string> = {};
  private initialized?: Promise<unknown>;
  private offersNotices = false;
  /** The ids of the door's questions that the client has yet to answer. */
  private readonly questions = new Set<Json | undefined>();
  private isDraining = false;
  /** By the id of their `subscriptions/listen`. The GET stream of earlier revisions has none. */
  private readonly noticeStreams = new Map<RequestId | null, NoticeStream>();

  constructor(
    private readonly destination: Destination,
    private readonly write: (message: Json) => void,
  ) {}

  accept(line: string): void {
    const message = parseLine(line);
    if (at(message, "method") === undefined) this.questions.delete(at(message, "id"));
    if (message === undefined) {
      const error = new GrammarError(
        "bad_request",
        "A line is not JSON.",
        "Send one JSON-RPC message a line.",
      );
      this.write(errorResponse(null, PARSE_ERROR, failureOf(error)));
    } else if (at(message, "method") === "notifications/cancelled") this.cancel(line, message);
    else if (listens(message)) this.listen(line, message);
    else this.forward(line, message, this.initialized);
  }

  /** Resolves when every message so far has been answered, and then stops listening for notices. */
  async drain(): Promise<void> {
    this.isDraining = true;
    this.dismissQuestions();
    await Promise.all([...this.exchanges.values(), this.initialized]);
    for (const stream of this.noticeStreams.values()) stream.close();
  }

  /** A client whose input has ended can answer nothing more. */
  private dismissQuestions(): void {
    for (const id of this.questions)
      this.accept(JSON.stringify({ jsonrpc: "2.0", id, result: { action: "cancel" } }));
  }

  private listen(line: string, message: Json): void {
    this.openNotices(requestIdOf(message), "POST", { ...CONTENT_HEADERS, ...modernHeaders(message) }, line);
  }

  private openNotices(
    id: RequestId | null,
    method: string,
    more: Record<string, string>,
    body?: string,
  ): Promise<unknown> {
    const { send, url, headers } = this.destination;
    const refused = (reply: Json | undefined, status: number): void => {
      if (id === null) return;
      if (isJsonObject(reply) && reply.jsonrpc === "2.0") this.write({ ...reply, id });
      else this.write(errorResponse(id, INTERNAL_ERROR, refusalIn(reply ?? null) ?? noAnswer(url, status)));
    };
    const request = { method, headers: { ...headers, ...more }, body };
    const stream = new NoticeStream({ url, request, send, write: this.write, refused });
    this.noticeStreams.get(id)?.close();
    this.noticeStreams.set(id, stream);
    return stream.opened;
  }

  private cancel(line: string, message: Json): void {
    const id = at(message, "params", "requestId") as RequestId;
    this.noticeStreams.get(id)?.close();
    this.noticeStreams.delete(id);
    for (const { unanswered, isModern, connection, delivered } of this.exchanges.keys()) {
      if (!unanswered.delete(id)) continue;
      // Since 2026-07-28, closing the request cancels it. Before that it takes a notice, which must not overtake it.
      if (isModern) connection.abort();
      else this.forward(line, message, delivered);
    }
  }

  /** The line goes on as it came, so that no digit or character can change. */
  private forward(line: string, message: Json, after: Promise<unknown> | undefined): void {
    const { send, url, headers } = this.destination;
    const modern = modernHeaders(message);
    const connection = new AbortController();
    const deliver = (): Promise<Response> =>
      send(
        new Request(url, {
          method: "POST",
          headers: { ...headers, ...CONTENT_HEADERS, ...(modern ?? this.session) },
          body: line,
          signal: connection.signal,
        }),
      );
    const exchange: Exchange = {
      unanswered: new Set([message].flat().flatMap((item) => requestIdOf(item) ?? [])),
      isModern: modern !== undefined,
      connection,
      delivered: Promise.resolve(after).then(deliver, deliver),
    };
    const isHandshake = at(message, "method") === "initialize";
    const finished = this.answer(exchange, isHandshake).finally(() => this.exchanges.delete(exchange));
    this.exchanges.set(exchange, finished);
    if (isHandshake) this.initialized = finished;
    // Later messages wait for the stream, so that no change falls between a list and its opening.
    if (at(message, "method") === "notifications/initialized") {
      this.initialized = finished.then(
        () =>
          this.offersNotices &&
          this.openNotices(null, "GET", { accept: "text/event-stream", ...this.session }),
      );
    }
  }

  private async answer({ delivered, unanswered }: Exchange, isHandshake: boolean): Promise<void> {
    const { url } = this.destination;
    let failure: Failure | undefined;
    let response: Response | undefined;
    try {
      response = await delivered;
      for await (const reply of messagesOf(response)) {
        if (isHandshake) this.noteSession(response, reply);
        if (isJsonObject(reply) && reply.jsonrpc === "2.0") this.pass(reply, unanswered);
        else failure = refusalIn(reply);
      }
    } catch (error) {
      failure = response ? undefined : unreachable(url, error);
    }
    for (const id of unanswered)
      this.write(errorResponse(id, INTERNAL_ERROR, failure ?? noAnswer(url, response?.status)));
  }

  private pass(reply: JsonObject, unanswered: Set<RequestId>): void {
    if (reply.method === "elicitation/create") this.questions.add(reply.id);
    if (this.isDraining) this.dismissQuestions();
    if (reply.method !== undefined || (reply.id === null && unanswered.size === 0)) this.write(reply);
    // HTTP can refuse a request without its id, which a client on stdio could not match.
    else if (reply.id === null) {
      for (const id of unanswered) this.write({ ...reply, id });
      unanswered.clear();
    } else if (unanswered.delete(reply.id as RequestId)) this.write(reply);
  }

  private noteSession(response: Response, reply: Json): void {
    const version = at(reply, "result", "protocolVersion");
    const id = response.headers.get("mcp-session-id");
    if (typeof version === "string") this.session["mcp-protocol-version"] = version;
    this.offersNotices = at(reply, "result", "capabilities", "tools", "listChanged") === true;
    if (id !== null) this.session["mcp-session-id"] = id;
  }
}

/** A subscription to nothing is answered at once, as an ordinary request is. */
const listens = (message: Json): boolean =>
  at(message, "method") === "subscriptions/listen" &&
  Object.values(objectOr(at(message, "params", "notifications"))).some(
    (wanted) => wanted === true || (Array.isArray(wanted) && wanted.length > 0),
  ) &&
  requestIdOf(message) !== null &&
  modernHeaders(message) !== undefined;

/** The door enforces the limit on nesting. Here, text too deep to parse is only malformed. */
function parseLine(line: string): Json | undefined {
  try {
    return parseStored(line);
  } catch {
    return undefined;
  }
}
