// What OAuth's own routes share: their paths, their form of error, and being open to other sites' pages.

import type { Context, Hono } from "hono";
import { cors } from "hono/cors";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { PRIVATE_HEADERS } from "../../doors/http/io.js";
import { isMcpPath } from "../../doors/http/mcp-address.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import { parseUrl } from "../../util/url.js";

export const PATHS = {
  authorize: "/oauth/authorize",
  register: "/oauth/register",
  token: "/oauth/token",
  revoke: "/oauth/revoke",
};

const LOG_IN_AGAIN = "Log in again from the client.";

/** A client acts on the code, and may show the words to its user. */
export const oauthError = (code: string, message: string, fix = LOG_IN_AGAIN): GrammarError =>
  new GrammarError("bad_request", message, fix, { oauth_error: code });

/** A token is for this server alone, so a client that means to take one elsewhere gets none. */
export function checkResource(resource: string | undefined, baseUrl: string): void {
  if (resource === undefined) return;
  const own = new URL(baseUrl).href.replace(/\/$/, "");
  const [address = ""] = parseUrl(resource)?.href.split("?") ?? [];
  if (address.startsWith(own) && isMcpPath(address.slice(own.length))) return;
  throw oauthError(
    "invalid_target",
    `The client wants a token for ${quoted(resource)}, which is not this server.`,
    `Give the client the address ${baseUrl}/mcp. Behind a proxy, set --public-url.`,
  );
}

/** These routes take no cookie and no key, so another site's page gains nothing by calling them. */
export function addOpenRoute(
  door: Hono,
  enter: Entrance,
  route: { method: "GET" | "POST"; path: string; status?: number },
  serve: (visit: Visit) => JsonObject | Promise<JsonObject>,
): void {
  const { method, path, status } = route;
  const answer = async (visit: Visit): Promise<Response> => {
    try {
      return Response.json(await serve(visit), { status, headers: PRIVATE_HEADERS });
    } catch (error) {
      if (error instanceof GrammarError && error.code === "bad_request") return refuse(visit.context, error);
      throw error;
    }
  };
  door.on(
    [method, "OPTIONS"],
    path,
    cors({ allowMethods: [method] }),
    enter({ door: "oauth", isOpen: true, takesForm: path !== PATHS.register }, answer),
  );
}

function refuse({ req }: Context, { message, fix, details }: GrammarError): Response {
  const error = details.oauth_error ?? "invalid_request";
  // RFC 6749 allows only plain ASCII here, without double quotes or backslashes.
  const error_description = `${message} ${fix}`.replaceAll('"', "'").replace(/[^ -~]|\\/g, "?");
  const isChallenged = error === "invalid_client" && req.header("authorization") !== undefined;
  return Response.json(
    { error, error_description },
    isChallenged
      ? { status: 401, headers: { ...PRIVATE_HEADERS, "www-authenticate": 'Basic realm="grammar"' } }
      : { status: 400, headers: PRIVATE_HEADERS },
  );
}
