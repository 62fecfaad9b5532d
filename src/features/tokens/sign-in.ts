// The routes by which a browser signs in and out. They call the SESSION_ rows like any alias, but put the session in
// a cookie, and give script only its proof.
import type { Hono } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import { SESSION_COOKIE } from "../../doors/http/credentials.js";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { respond } from "../../doors/http/io.js";
import { linkPage, spentLinkPage } from "../../doors/http/session-pages.js";
import { TokenCaller, tokenOf } from "../../kernel/authority/token-caller.js";
import type { RowResult } from "../../kernel/capability.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";

type Started = RowResult<"SESSION_START">;

function withCookie(response: Response, { callOptions }: Visit, started?: Started): Response {
  const maxAge = started ? Math.round((Date.parse(started.expires_at) - Date.now()) / 1000) : 0;
  const secure = callOptions.baseUrl.startsWith("https:");
  const terms = { path: "/", httpOnly: true, sameSite: "Strict", secure, maxAge } as const;
  response.headers.set("set-cookie", generateCookie(SESSION_COOKIE, started?.session ?? "", terms));
  return response;
}

export function addSessionRoutes(door: Hono, enter: Entrance, dispatcher: Dispatcher): void {
  async function start(visit: Visit, code?: string): Promise<Response> {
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
    const started = answer.result as Started;
    const { proof, expires_at } = started;
    return withCookie(respond({ ok: true, proof, expires_at, receipt: answer.receipt }), visit, started);
  }

  door.post(
    "/api/session",
    enter({ key: "SESSION_START" }, (visit) => start(visit)),
  );
  // Chats, mail filters and browsers fetch a link that nobody has opened. Only its page's button uses it up.
  door.get(
    "/web/open",
    enter({ door: "sign-in-link", refusalPage: spentLinkPage }, ({ callOptions: { caller, baseUrl } }) =>
      linkPage(baseUrl, tokenOf(caller)?.view()),
    ),
  );
  door.post(
    "/web/open",
    enter({ door: "sign-in-link" }, (visit) => start(visit, visit.context.req.query("code"))),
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
