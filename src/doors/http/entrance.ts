import type { Context } from "hono";
import { failureOf } from "../../kernel/answer.js";
import type { Authority } from "../../kernel/authority/authority.js";
import { shareOf } from "../../kernel/authority/token-caller.js";
import { type Caller, CONFIRMED_HEADER } from "../../kernel/caller.js";
import type { CallOptions } from "../../kernel/context.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { isJsonObject, type Json } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { parseTrace } from "../../kernel/trace.js";
import {
  credentialOf,
  type Door,
  isRead,
  mayNameCallerInBody,
  refuseCredentialsInUrl,
} from "./credentials.js";
import { declaredBytes, readJson, respond } from "./io.js";
import { type LoadLimiter, Overloaded, RequestLoad } from "./load-limiter.js";
import { withSessionLoader } from "./session-pages.js";

const LONGEST_IDEMPOTENCY_KEY = 255;

/** An address can come from a proxy's header, so it must not be able to spell an actor. */
const visitorAt = (address: string): string => `from ${address}`;

export interface EntranceParts {
  authority: Authority;
  dispatcher: Dispatcher;
  limits: Limits;
  limiter: LoadLimiter;
  exposure: Exposure;
  /** The client's address, from what the listener passed beside the request. */
  addressOf(bindings: unknown): string;
}

export interface Visit {
  context: Context;
  callOptions: CallOptions;
  /** The request's JSON, less any credential. */
  readBody(): Promise<Json | undefined>;
}

export interface RouteTraits {
  /** The row that a refusal is recorded against. */
  key?: string;
  door?: Door;
}

export type Entrance = (
  traits: RouteTraits,
  serve: (visit: Visit) => Promise<Response>,
) => (context: Context) => Promise<Response>;

/** What every route does first and last: check the host, name the caller, count its load, and turn a refusal into an answer. */
export function createEntrance({
  authority,
  dispatcher,
  limits,
  limiter,
  exposure,
  addressOf,
}: EntranceParts): Entrance {
  const guard = createGuard(exposure);

  /** Until its body is read a request counts against its address, or the owner's reserve if its headers allow. */
  async function countUnread(load: RequestLoad, context: Context, address: string): Promise<void> {
    try {
      load.chargeTo(visitorAt(address));
    } catch (overloaded) {
      const inHeaders = await credentialOf(context, "api", async () => undefined);
      const { caller } = await authority.identify(inHeaders, address);
      if (caller.kind !== "owner") throw overloaded;
      load.chargeTo(caller.actor);
    }
  }

  return ({ key, door = "api" }, serve) =>
    async (context) => {
      const { req } = context;
      const address = addressOf(context.env);
      const trace = parseTrace(req.header("traceparent"), req.header("tracestate"));
      let caller: Caller = authority.anonymous;
      const load = new RequestLoad(limiter, declaredBytes(context, limits));
      let reading: Promise<Json | undefined> | undefined;
      const readWholeBody = (): Promise<Json | undefined> => (reading ??= readJson(context, limits, load));
      try {
        const baseUrl = guard(req.header("host") ?? new URL(req.url).host, req.header("origin"));
        refuseCredentialsInUrl(context, door, authority);
        if (mayNameCallerInBody(context, door)) await countUnread(load, context, address);
        const identity = await authority.identify(await credentialOf(context, door, readWholeBody), address);
        const confirmedOnly = identity.caller.kind === "owner" ? req.header(CONFIRMED_HEADER) : undefined;
        caller = confirmedOnly === undefined ? identity.caller : { ...identity.caller, confirmedOnly };
        if (identity.refusal) throw identity.refusal;
        load.chargeTo(caller.kind === "anonymous" ? visitorAt(address) : shareOf(caller));
        // An MCP client sends the same headers with every call.
        const idempotency = door === "api" ? idempotencyOf(req.header("idempotency-key")) : undefined;
        // A caller with a key means to come back for the answer, and MCP has its own rules.
        const hungUp = idempotency || door === "mcp" ? undefined : (): AbortSignal => req.raw.signal;
        const response = await serve({
          context,
          callOptions: {
            caller,
            baseUrl,
            idempotency,
            hungUp,
            address,
            trace,
            keepInFlight: (call) => load.keepFor(call),
          },
          readBody: () => readWholeBody().then(withoutCredential),
        });
        return door === "api" && caller.kind === "anonymous"
          ? await withSessionLoader(context, baseUrl, response)
          : response;
      } catch (error) {
        if (error instanceof Overloaded) return respond(failureOf(error));
        const isCall = door === "url-lane" ? req.method === "GET" : !isRead(context);
        return respond(
          await dispatcher.refuse(isCall ? caller : authority.anonymous, key, error, { address, trace }),
        );
      } finally {
        load.release();
      }
    };
}

function withoutCredential(body: Json | undefined): Json | undefined {
  if (!isJsonObject(body) || body.capability_token === undefined) return body;
  const { capability_token: _token, ...rest } = body;
  return rest;
}

function idempotencyOf(key: string | undefined): CallOptions["idempotency"] {
  if (key === undefined) return undefined;
  if (key !== "" && key.length <= LONGEST_IDEMPOTENCY_KEY) return { key };
  throw new GrammarError(
    "bad_request",
    `An Idempotency-Key has from 1 to ${LONGEST_IDEMPOTENCY_KEY} characters.`,
    "Use a UUID.",
  );
}

const LOOPBACK = /^(?:localhost|127(?:\.\d{1,3}){3}|\[::1\])$/;
const ADDRESS = /^(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]+\])$/;
const HOST_HEADER = /^([a-z0-9._-]+|\[[\da-f:.]+\])(?::\d{1,5})?$/;

export interface Exposure {
  /** The server listens on loopback only. */
  loopbackOnly: boolean;
  publicUrl?: string;
  /** Further names under which it may be reached. */
  hostNames: string[];
}

/**
 * Refuses a request for a name that is not this server's, or from another site's page. Without it, any web
 * page could reach a local server by pointing its own name at 127.0.0.1. Returns the server's address as
 * this request knows it.
 */
function createGuard({
  loopbackOnly,
  publicUrl,
  hostNames,
}: Exposure): (host: string, origin: string | undefined) => string {
  const published = publicUrl === undefined ? undefined : new URL(publicUrl);
  const names = new Set([...hostNames.map((name) => name.toLowerCase()), published?.hostname]);
  return (hostHeader, origin) => {
    const host = hostHeader.toLowerCase();
    const [, name = ""] = HOST_HEADER.exec(host) ?? [];
    if (!LOOPBACK.test(name) && !names.has(name) && (loopbackOnly || !ADDRESS.test(name))) {
      throw new GrammarError(
        "forbidden",
        `This server does not answer to the host ${quoted(host)}.`,
        "Use its own address, or ask the owner to set --public-url or --allow-host.",
      );
    }
    if (
      origin !== undefined &&
      ![`http://${host}`, `https://${host}`, published?.origin].includes(origin.toLowerCase())
    ) {
      throw new GrammarError(
        "forbidden",
        `Pages from the origin ${quoted(origin)} may not call this server.`,
        "Call it from its own pages, or from a program that sends no Origin header.",
      );
    }
    return publicUrl ?? `http://${host}`;
  };
}
