import type { Hono } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import { SESSION_COOKIE } from "../../doors/http/credentials.js";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { declineLookAhead, respond } from "../../doors/http/io.js";
import { signedInPage } from "../../doors/http/session-pages.js";
import { LIFETIME_SECONDS } from "../../kernel/authority/sessions.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";

type Started = { session: string; proof: string; expires_at: string };

function withCookie(response: Response, { callOptions }: Visit, value: string): Response {
  const maxAge = value === "" ? 0 : LIFETIME_SECONDS.session;
  const secure = callOptions.baseUrl.startsWith("https:");
  response.headers.set(
    "set-cookie",
    generateCookie(SESSION_COOKIE, value, { path: "/", httpOnly: true, sameSite: "Strict", secure, maxAge }),
  );
  return response;
}

/** These call the SESSION_ rows like any alias, but put the session in a cookie, and give script only its proof. */
export function addSessionRoutes(door: Hono, enter: Entrance, dispatcher: Dispatcher): void {
  door.post(
    "/api/session",
    enter({ key: "SESSION_START" }, async (visit) => {
      const answer = await dispatcher.dispatch(
        { key: "SESSION_START" },
        { ...visit.callOptions, idempotency: undefined },
      );
      if (!answer.ok) return respond(answer);
      const { session, proof, expires_at } = answer.result as Started;
      return withCookie(respond({ ok: true, proof, expires_at, receipt: answer.receipt }), visit, session);
    }),
  );
  door.get(
    "/web/open",
    enter({ door: "sign-in-link" }, async (visit) => {
      const { context, callOptions } = visit;
      const declined = declineLookAhead(context);
      if (declined) return declined;
      const answer = await dispatcher.dispatch(
        { key: "SESSION_START", args: { code: context.req.query("code") } },
        callOptions,
      );
      if (!answer.ok) return respond(answer);
      const { session, proof } = answer.result as Started;
      return withCookie(await signedInPage(callOptions.baseUrl, proof), visit, session);
    }),
  );
  door.delete(
    "/api/session",
    enter({ key: "SESSION_END" }, async (visit) => {
      const session = getCookie(visit.context, SESSION_COOKIE) ?? "";
      const answer = await dispatcher.dispatch({ key: "SESSION_END", args: { session } }, visit.callOptions);
      if (!answer.ok) return respond(answer);
      return withCookie(respond({ ok: true, receipt: answer.receipt }), visit, "");
    }),
  );
}
