// The routes by which a browser signs in and out. They call the SESSION_ rows like any alias, but put the session in
// a cookie, and give script only its proof.
import type { Context, Hono } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import { SESSION_COOKIE } from "../../doors/http/credentials.js";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { declineLookAhead, respond } from "../../doors/http/io.js";
import { linkPage, signedInPage, spentLinkPage } from "../../doors/http/session-pages.js";
import { TokenCaller, tokenOf } from "../../kernel/authority/token-caller.js";
import type { RowResult } from "../../kernel/capability.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";

type Started = RowResult<"SESSION_START"> & { receipt?: string };

function withCookie(response: Response, { callOptions }: Visit, started?: Started): Response {
  const maxAge = started ? Math.round((Date.parse(started.expires_at) - Date.now()) / 1000) : 0;
  const secure = callOptions.baseUrl.startsWith("https:");
  const terms = { path: "/", httpOnly: true, sameSite: "Strict", secure, maxAge } as const;
  response.headers.set("set-cookie", generateCookie(SESSION_COOKIE, started?.session ?? "", terms));
  return response;
}

const asJson = ({ proof, expires_at, receipt }: Started): Response =>
  respond({ ok: true, proof, expires_at, receipt });

const codeOf = ({ req }: Context): string | undefined => req.query("code");

export function addSessionRoutes(door: Hono, enter: Entrance, dispatcher: Dispatcher): void {
  async function start(
    visit: Visit,
    code: string | undefined,
    present: (started: Started) => Response | Promise<Response>,
  ): Promise<Response> {
    const { caller } = visit.callOptions;
    const answer = await dispatcher.dispatch(
      { key: "SESSION_START", args: code === undefined ? {} : { code } },
      {
        ...visit.callOptions,
        caller: caller instanceof TokenCaller ? caller.signedIn() : caller,
        idempotency: undefined,
      },
    );
    if (!answer.ok) return respond(answer);
    const started = { ...(answer.result as Started), receipt: answer.receipt };
    return withCookie(await present(started), visit, started);
  }

  door.post(
    "/api/session",
    enter({ key: "SESSION_START" }, (visit) => start(visit, undefined, asJson)),
  );
  door.get(
    "/web/open",
    enter({ door: "sign-in-link", refusalPage: spentLinkPage }, async (visit) => {
      const { caller, baseUrl } = visit.callOptions;
      const token = tokenOf(caller);
      // A colleague's link goes through a chat, whose robots fetch it. Only its page's button uses it up.
      if (token) return linkPage(baseUrl, token.view());
      return (
        declineLookAhead(visit.context) ??
        start(visit, codeOf(visit.context), ({ proof }) => signedInPage(baseUrl, proof))
      );
    }),
  );
  door.post(
    "/web/open",
    enter({ door: "sign-in-link" }, (visit) => start(visit, codeOf(visit.context), asJson)),
  );
  door.delete(
    "/api/session",
    enter({ key: "SESSION_END" }, async (visit) => {
      const session = getCookie(visit.context, SESSION_COOKIE) ?? "";
      const answer = await dispatcher.dispatch({ key: "SESSION_END", args: { session } }, visit.callOptions);
      return answer.ok ? withCookie(respond({ ok: true, receipt: answer.receipt }), visit) : respond(answer);
    }),
  );
}
