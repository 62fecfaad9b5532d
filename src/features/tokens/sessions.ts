import type { Hono } from "hono";
import { generateCookie, getCookie } from "hono/cookie";
import { z } from "zod";
import { SESSION_COOKIE } from "../../doors/http/credentials.js";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { declineLookAhead, respond } from "../../doors/http/io.js";
import { signedInPage } from "../../doors/http/session-pages.js";
import type { Authority } from "../../kernel/authority/authority.js";
import { LIFETIME_SECONDS } from "../../kernel/authority/owner.js";
import { spentLink } from "../../kernel/authority/refusals.js";
import { Change, capability, type RowResult } from "../../kernel/capability.js";
import type { Dispatcher } from "../../kernel/dispatch/dispatcher.js";

const OWNERS = { ontology: "sessions", tier: "deep", sensitive: true, effect: "write" } as const;

/** Each of these hands out the owner's own authority, so no scope reaches them. */
export function ownerCapabilities({ sessions, ownerKey }: Authority) {
  return [
    capability({
      ...OWNERS,
      key: "SESSION_LINK",
      what: "Make a link that signs one browser in as the owner, once, within five minutes.",
      whenToUse: "the owner wants to use the server's pages. `grammar open` calls it.",
      args: {},
      example: "",
      tests: ["the link.", "expect url != null"],
      secret: ["url"],
      routes: ["POST /api/session/link"],
      access: "owner",
      run(_args, { baseUrl }) {
        return new Change(async ({ db }) => {
          const { value, expires_at } = await sessions.issue(db, "link");
          return { url: `${baseUrl}/web/open?code=${value}`, expires_at };
        });
      },
    }),
    capability({
      ...OWNERS,
      key: "SESSION_START",
      what: "Start a browser session as the owner.",
      whenToUse: "a browser trades the owner key or a link for a cookie, at POST /api/session or /web/open.",
      args: { code: z.string().optional().describe("a sign-in link's code, to use up") },
      example: "",
      tests: ["the cookie's value, and the proof that goes with it.", "expect session != null"],
      secret: ["code", "session", "proof"],
      access: "owner",
      run({ code }) {
        return new Change(async ({ db }) => {
          if (code !== undefined && !(await sessions.end(db, code))) throw spentLink();
          const { value, expires_at } = await sessions.issue(db, "session");
          return { session: value, proof: sessions.proofOf(value), expires_at };
        });
      },
    }),
    capability({
      ...OWNERS,
      key: "SESSION_END",
      what: "End a browser session.",
      whenToUse: "a browser signs out, at DELETE /api/session.",
      args: { session: z.string().describe("the cookie's value") },
      example: "a-cookie",
      tests: ["whether there was such a session.", "expect ended != null"],
      secret: ["session"],
      access: "owner",
      run({ session }) {
        return new Change(async ({ db }) => ({ ended: await sessions.end(db, session) }));
      },
    }),
    capability({
      ...OWNERS,
      key: "OWNER_KEY_ROTATE",
      what: "Replace the owner key. The old one, and every browser session, stops working; tokens do not.",
      whenToUse: "the owner key may have leaked.",
      args: {},
      example: "",
      tests: ["the new key.", "expect key != null"],
      effect: "destructive",
      ontology: "secrets",
      secret: ["key"],
      reachesOutside: true,
      routes: ["POST /api/keys/owner/rotate"],
      access: "owner",
      run() {
        return { key: ownerKey.rotate() };
      },
    }),
  ];
}

type Started = RowResult<"SESSION_START">;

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
