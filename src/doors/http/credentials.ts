import type { Context } from "hono";
import { getCookie } from "hono/cookie";
import type { Authority, Credential } from "../../kernel/authority/authority.js";
import { unauthorized } from "../../kernel/authority/refusals.js";
import { looksLikeToken } from "../../kernel/authority/tokens.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, textOf } from "../../kernel/json.js";

export const SESSION_COOKIE = "grammar_session";
const PROOF_HEADER = "x-session-proof";

/**
 * Which credentials a route takes. A URL lane and a sign-in link take their own and no other. OAuth's routes and a
 * machine's link check their own.
 */
export type Door = "api" | "mcp" | "url-lane" | "sign-in-link" | "oauth" | "machine";

export const isRead = ({ req }: Context): boolean => req.method === "GET" || req.method === "HEAD";

export const bearerOf = ({ req }: Context): string | undefined =>
  req.header("authorization")?.replace(/^bearer +/i, "");

/** Whether the body must be read to learn who is calling. */
export const mayNameCallerInBody = (context: Context, door: Door): boolean =>
  door === "api" && !isRead(context) && !looksLikeToken(bearerOf(context) ?? "");

/** The credential that is known before the body is read. */
export function credentialOf(context: Context, door: Door): Credential | undefined {
  const { req } = context;
  if (door === "oauth" || door === "machine") return undefined;
  if (door === "url-lane") return given("url", req.query("share"));
  if (door === "sign-in-link") return given("link", req.query("code") ?? "");
  const bearer = bearerOf(context);
  // When a token and the owner key both come, the narrower one is meant.
  if (bearer !== undefined && looksLikeToken(bearer)) return given("bearer", bearer);
  return (
    given("x-terminal-key", req.header("x-terminal-key")) ??
    given(door === "mcp" ? "mcp-bearer" : "bearer", bearer) ??
    (door === "api" ? sessionOf(context) : undefined)
  );
}

/** A `capability_token` stands in place of any other credential, and a lease's token only where there is none. */
export function credentialInBody(body: Json | undefined, hasAnother: boolean): Credential | undefined {
  if (!isJsonObject(body)) return undefined;
  if (body.capability_token !== undefined) return given("body", textOf(body.capability_token));
  return !hasAnother && typeof body.lease_token === "string" ? given("body", body.lease_token) : undefined;
}

export function withoutCredential(body: Json | undefined): Json | undefined {
  if (!isJsonObject(body) || body.capability_token === undefined) return body;
  const { capability_token: _token, ...rest } = body;
  return rest;
}

const given = (
  place: Exclude<Credential["in"], "cookie">,
  value: string | undefined,
): Credential | undefined => (value === undefined ? undefined : { in: place, value });

/** Any program on this host may have been sent the cookie, and can forge `Origin`, so alone it counts for nothing. */
function sessionOf(context: Context): Credential | undefined {
  const value = getCookie(context, SESSION_COOKIE);
  const proof = context.req.header(PROOF_HEADER);
  if (value === undefined) return undefined;
  if (proof !== undefined) return { in: "cookie", value, proof };
  if (isRead(context)) return undefined;
  throw new GrammarError(
    "forbidden",
    "A session's cookie can change nothing by itself.",
    "In a browser, reload the page. From a program, send the owner key or a token instead of the cookie.",
  );
}

/** A browser that follows a link, or loads an image, sends the cookie and cannot add the proof. */
export const lacksOnlyProof = (context: Context): boolean =>
  getCookie(context, SESSION_COOKIE) !== undefined && context.req.header(PROOF_HEADER) === undefined;

/** Logs, histories and receipts would keep a credential that came in a URL. */
export function refuseCredentialsInUrl({ req }: Context, door: Door, authority: Authority): void {
  if (!req.url.includes("?")) return;
  for (const [name, values] of Object.entries(req.queries())) {
    if (door === "url-lane" && name === "share" && values.length === 1) continue;
    if (values.some(looksLikeToken)) {
      throw unauthorized(
        "A token is taken in a URL only as share= on a URL lane.",
        "Send it as Authorization: Bearer, or use /web/run/KEY?body=…&share=….",
      );
    }
    // A key that could be guessed is not compared here, where a wrong guess would go uncounted.
    if (!authority.ownerKey.isGuessable && values.some((value) => authority.ownerKey.matches(value))) {
      throw unauthorized(
        "The owner key is never accepted in a URL, where logs would keep it.",
        "Send it in the x-terminal-key header.",
      );
    }
  }
}
