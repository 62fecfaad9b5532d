import { readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { type Call, errorOf, type Failure, type Success } from "../kernel/answer.js";
import type { RowKey, RowParameters, RowResult } from "../kernel/capability.js";
import type { Progress } from "../kernel/context.js";
import { GrammarError, messageOf, quoted } from "../kernel/errors.js";
import {
  ANY_SHAPE,
  isJsonObject,
  type JsonObject,
  parseStored,
  stringifyJson,
  textOf,
  tryParseJson,
} from "../kernel/json.js";
import type { InputSchema } from "../kernel/row.js";
import { linesOf } from "../util/lines.js";
import type { Connection } from "./transport.js";

/** What the build saves of each capability. */
export interface Declared {
  what: string;
  /** Its first REST alias, such as `GET /api/vault`. */
  route?: string;
  schema: InputSchema;
}

const FILE = new URL("../../dist/client/declarations.json", import.meta.url);

let declarations: Record<RowKey, Declared> | undefined;

export function declarationOf(key: RowKey): Declared {
  declarations ??= parseStored<Record<RowKey, Declared>>(readFileSync(FILE, "utf8"));
  return declarations[key];
}

/** A row's answer as its route gives it: the result's fields, beside `ok`. */
export type Reply<Key extends RowKey> = Flattened<RowResult<Key>> & { ok: true; receipt?: string };
type Flattened<Result> = Result extends JsonObject ? Result : { result: Result };

type Query = Record<string, string | number | boolean | undefined>;

const NEVER_CONNECTED = /^(?:ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH)$|CERT|SSL|TLS|EPROTO/;

export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(pairs.map(([name, value]): [string, string] => [name, String(value)]));
  return pairs.length > 0 ? `${path}?${search}` : path;
}

/** A user's word as one segment of a route. */
function segment(word: string): string {
  if (!/^\.{0,2}$/.test(word)) return encodeURIComponent(word);
  throw new GrammarError(
    "bad_request",
    `${quoted(word)} is not a key, name or id.`,
    "Check the command's arguments.",
  );
}

/** The HTTP door. A failed answer is thrown as the error that it describes. */
export class Client {
  constructor(
    private readonly connection: () => Promise<Connection>,
    /** Asks a person about a request that was refused for want of one. True has it sent again. */
    private readonly confirm?: (subject: string, refusal: string) => Promise<boolean>,
  ) {}

  /** Calls one of the server's own rows by its route, so a read leaves no receipt. */
  async call<Key extends RowKey>(key: Key, ...[given]: RowParameters<Key>): Promise<Reply<Key>> {
    const args = (given ?? {}) as JsonObject;
    const [method, pattern] = declarationOf(key).route?.split(" ") ?? [];
    if (!method || !pattern) {
      const { result, receipt } = await this.dispatch({ key, args });
      return { ok: true, ...(isJsonObject(result) ? result : { result }), receipt } as Reply<Key>;
    }
    const rest = { ...args };
    const path = pattern.replace(/:(\w+)(?:\{.*\})?/g, (_, name: string) => {
      delete rest[name];
      return segment(textOf(args[name] ?? ""));
    });
    if (method !== "GET") return this.request(method, path, rest);
    const query = Object.entries(rest).map(([name, value]) => [
      name,
      value === undefined ? value : textOf(value),
    ]);
    return this.request("GET", withQuery(path, Object.fromEntries(query)));
  }

  dispatch(call: Call): Promise<Success> {
    return this.request("POST", "/api/dispatch", call);
  }

  /** Makes a call, and passes on its progress updates as they arrive. */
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

  private async request<Answer>(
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
    const answer = tryParseJson(content, ANY_SHAPE);
    if (isJsonObject(answer) && answer.ok === true) return answer as Answer;
    if (isJsonObject(answer) && answer.ok === false && typeof answer.fix === "string") {
      const { unconfirmed, ran, message } = answer;
      // A flow whose earlier steps have run is not started again.
      if (typeof unconfirmed === "string" && !ran && (await this.confirm?.(unconfirmed, String(message))))
        return this.request(method, path, body, read);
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
