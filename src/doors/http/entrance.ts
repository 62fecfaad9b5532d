import type { Context } from "hono";
import { failureOf } from "../../kernel/answer.js";
import type { Authority } from "../../kernel/authority/authority.js";
import { otherAudience } from "../../kernel/authority/refusals.js";
import { tokenOf } from "../../kernel/authority/token-caller.js";
import { type Caller, CONFIRMED_HEADER } from "../../kernel/caller.js";
import type { CallOptions } from "../../kernel/context.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";
import { GrammarError } from "../../kernel/errors.js";
import type { Json } from "../../kernel/json.js";
import type { Limits } from "../../kernel/limits.js";
import { parseTrace } from "../../kernel/trace.js";
import { servingTurns } from "../../util/fair-turns.js";
import { AnswerLimiter, answerLoadOf } from "./answer-limiter.js";
import { answerPage, isOpenedInBrowser } from "./answer-pages.js";
import { type Door, isRead, refuseCredentialsInUrl } from "./credentials.js";
import { createGuard, type Exposure } from "./host-guard.js";
import { type BodyTraits, Intake } from "./intake.js";
import { respond } from "./io.js";
import { type LoadLimiter, Overloaded, RequestLoad } from "./load-limiter.js";
import { loginChallenge } from "./mcp-address.js";
import { withSessionLoader } from "./session-pages.js";

const LONGEST_IDEMPOTENCY_KEY = 255;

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

export interface RouteTraits extends BodyTraits {
  /** The row that a refusal is recorded against. */
  key?: string;
  door?: Door;
  /** What a browser is shown when its credential is refused. */
  refusalPage?(baseUrl: string, refusal: GrammarError): Promise<Response>;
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
  const answers = new AnswerLimiter(limits);

  return ({ key, door = "api", refusalPage, ...traits }, serve) =>
    async (context) => {
      servingTurns.noteArrival();
      const { req } = context;
      const address = addressOf(context.env);
      const trace = parseTrace(req.header("traceparent"), req.header("tracestate"));
      let caller: Caller = authority.anonymous;
      let baseUrl = "";
      const load = new RequestLoad(limiter);
      const intake = new Intake({ context, address, load, traits, authority, limits });
      try {
        // OAuth's routes act on no credential that a browser would add, and so are open to any page.
        const origin = door === "oauth" ? undefined : req.header("origin");
        baseUrl = guard(req.header("host") ?? new URL(req.url).host, origin);
        refuseCredentialsInUrl(context, door, authority);
        const identity = await intake.identify(door);
        const confirmedOnly = identity.caller.kind === "owner" ? req.header(CONFIRMED_HEADER) : undefined;
        caller = confirmedOnly === undefined ? identity.caller : { ...identity.caller, confirmedOnly };
        if (identity.refusal && refusalPage && req.header("accept")?.includes("text/html"))
          return await refusalPage(baseUrl, identity.refusal);
        if (identity.refusal) throw identity.refusal;
        const audience = tokenOf(caller)?.access?.audience ?? baseUrl;
        if (audience !== baseUrl) throw otherAudience(audience);
        const holder = intake.holderOf(caller);
        load.chargeTo(holder);
        const takeTurn = (): Promise<void> | undefined => servingTurns.take(holder);
        await takeTurn();
        // An MCP client sends the same headers with every call.
        const idempotency = door === "api" ? idempotencyOf(req.header("idempotency-key")) : undefined;
        // A caller with a key means to come back for the answer, and MCP has its own rules.
        const hungUp = idempotency || door === "mcp" ? undefined : (): AbortSignal => req.raw.signal;
        const visit: Visit = {
          context,
          callOptions: {
            caller,
            baseUrl,
            idempotency,
            hungUp,
            address,
            trace,
            takeTurn,
            keepInFlight: (call) => load.keepFor(call),
          },
          readBody: () => intake.readBody(),
        };
        const answer = async (): Promise<Response> =>
          door === "api" && caller.kind === "anonymous"
            ? withSessionLoader(context, baseUrl, await serve(visit))
            : serve(visit);
        const answerLoad = answerLoadOf(context.env);
        if (answerLoad && door === "api" && isRead(context) && caller.kind !== "owner")
          return await answers.serveRead(answerLoad, holder, req, answer);
        if (answerLoad) answers.admitCall(answerLoad, holder);
        return await answer();
      } catch (error) {
        if (error instanceof Overloaded) return respond(failureOf(error));
        const isCall = door === "url-lane" ? req.method === "GET" : !isRead(context);
        const failure = await dispatcher.refuse(isCall ? caller : authority.anonymous, key, error, {
          address,
          trace,
        });
        const isLink = door === "url-lane" || (door === "api" && !req.path.startsWith("/api/"));
        if (isLink && baseUrl && isOpenedInBrowser(context)) return await answerPage(baseUrl, failure);
        const refusal = respond(failure);
        if (door === "mcp" && refusal.status === 401)
          refusal.headers.set("www-authenticate", loginChallenge(context, baseUrl));
        return refusal;
      } finally {
        load.release();
      }
    };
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
