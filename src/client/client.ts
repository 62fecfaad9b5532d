import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Progress } from "../kernel/capability.js";
import { type Call, errorOf, type Failure, type Success } from "../kernel/answer.js";
import { GrammarError, messageOf, quoted } from "../kernel/errors.js";
import { isJsonObject, type JsonObject, parseStored, stringifyJson, tryParseJson } from "../kernel/json.js";
import { linesOf } from "../util/lines.js";
import type { Connection } from "../doors/cli/connection.js";

type Query = Record<string, string | number | boolean | undefined>;

const NEVER_CONNECTED = /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH)$|CERT|SSL|TLS|EPROTO/;

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(pairs.map(([name, value]): [string, string] => [name, String(value)]));
  return pairs.length > 0 ? `${path}?${search}` : path;
}

/** A user's word as one segment of a route. */
export function segment(word: string): string {
  if (!/^\.{0,2}$/.test(word)) return encodeURIComponent(word);
  throw new GrammarError(
    "bad_request",
    `${quoted(word)} is not a key, name or id.`,
    "Check the command's arguments.",
  );
}

/** The HTTP door. A failed answer is thrown as the error that it describes. */
export class Client {
  constructor(private readonly connection: () => Promise<Connection>) {}

  get<Answer = JsonObject>(path: string, query: Query = {}): Promise<Answer> {
    return this.request("GET", withQuery(path, query));
  }

  dispatch(call: Call): Promise<Success> {
    return this.request("POST", "/api/dispatch", call);
  }

  /** A call whose updates are heard as they happen. */
  watch(call: Call, onUpdate: (update: Progress) => void): Promise<Success> {
    return this.request("POST", "/api/dispatch", { ...call, stream: true }, async (input) => {
      let answer = "";
      for await (const line of linesOf(input)) {
        if (line.startsWith('{"update":')) onUpdate(parseStored<{ update: Progress }>(line).update);
        else answer += line;
      }
      return answer;
    });
  }

  async request<Answer = JsonObject>(
    method: string,
    path: string,
    body?: object,
    read: (body: Readable) => Promise<string> = text,
  ): Promise<Answer> {
    const { url, headers, ifRefused, ifAbsent, send } = await this.connection();
    const { status, content } = await send(url + path, {
      method,
      headers: { ...headers, ...(body && { "content-type": "application/json" }) },
      body: body && stringifyJson(body),
    })
      .then(async (response) => ({ status: response.status, content: await read(response.body) }))
      .catch((error: NodeJS.ErrnoException) => {
        throw unreachable(url, error, method, ifAbsent);
      });
    const answer = tryParseJson(content, Number.POSITIVE_INFINITY);
    if (isJsonObject(answer) && answer.ok === true) return answer as Answer;
    if (isJsonObject(answer) && answer.ok === false && typeof answer.fix === "string") {
      throw errorOf({ ...answer, ...(answer.error === "unauthorized" && { fix: ifRefused }) } as Failure);
    }
    throw new GrammarError(
      "unavailable",
      `${url} answered with status ${status}, but not as a grammar server does.`,
      ifAbsent ??
        "Check that GRAMMAR_URL is the server's own address, with the right scheme and no path such as /api.",
    );
  }
}

function unreachable(
  url: string,
  error: NodeJS.ErrnoException,
  method: string,
  ifAbsent?: string,
): GrammarError {
  const cause = messageOf(error).trim() || error.code;
  if (method === "GET" || NEVER_CONNECTED.test(error.code ?? "")) {
    return new GrammarError(
      "unavailable",
      `The server at ${url} cannot be reached: ${cause}`,
      ifAbsent ??
        "Start it with `grammar serve`, or correct GRAMMAR_URL. Without that variable, commands use the data folder.",
    );
  }
  return new GrammarError(
    "unavailable",
    `The connection to ${url} broke before the answer came: ${cause}`,
    "The call may have run. Look in `grammar receipt list` before you repeat it.",
    { ran: true },
  );
}
