import type { Context } from "hono";
import type { Authority } from "../../authority/authority.js";
import type { Caller } from "../../capability/caller.js";
import { GrammarError } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import type { Limits } from "../../core/limits.js";
import type { Dispatcher, Occasion } from "../../dispatch/dispatcher.js";
import { createGuard, type Exposure } from "./guard.js";
import { readJson, respond } from "./io.js";

export interface EntranceParts {
  authority: Authority;
  dispatcher: Dispatcher;
  limits: Limits;
  exposure: Exposure;
}

export interface Visit {
  context: Context;
  occasion: Occasion;
  /** Reads the request's JSON. Call it only once the caller is worth reading. */
  readBody(): Promise<Json | undefined>;
}

export interface RouteTraits {
  /** The row that a refusal is recorded against. */
  key?: string;
  atMcpDoor?: boolean;
}

export type Entrance = (
  traits: RouteTraits,
  serve: (visit: Visit) => Promise<Response>,
) => (context: Context) => Promise<Response>;

/** What every route does first and last: check the host, name the caller, and turn a refusal into an answer. */
export function createEntrance({ authority, dispatcher, limits, exposure }: EntranceParts): Entrance {
  const guard = createGuard(exposure);
  return ({ key, atMcpDoor }, serve) =>
    async (context) => {
      const { req } = context;
      let caller: Caller = authority.anonymous;
      try {
        const baseUrl = guard(req.header("host") ?? new URL(req.url).host, req.header("origin"));
        if (
          req.url.includes("?") &&
          Object.values(req.queries())
            .flat()
            .some((value) => authority.isOwnerKey(value))
        ) {
          throw new GrammarError(
            "unauthorized",
            "The owner key is never accepted in a URL, where logs would keep it.",
            "Send it in the x-terminal-key header.",
          );
        }
        const bearer = req.header("authorization")?.replace(/^bearer +/i, "");
        caller = await authority.identify({ terminalKey: req.header("x-terminal-key"), bearer, atMcpDoor });
        return await serve({
          context,
          occasion: { caller, baseUrl },
          readBody: () => readJson(context, limits),
        });
      } catch (error) {
        const isRead = req.method === "GET" || req.method === "HEAD";
        const response = respond(
          await dispatcher.refuse(isRead ? authority.anonymous : caller, key ?? null, error),
        );
        if (response.status === 401) response.headers.set("www-authenticate", 'Bearer realm="grammar"');
        return response;
      }
    };
}
