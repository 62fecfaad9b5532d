import type { Hono } from "hono";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { isMcpPath, RESOURCE_METADATA } from "../../doors/http/mcp-address.js";
import { rootOf } from "../../doors/web/layout.js";
import { GrammarError } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import { AUTH_METHODS } from "./clients.js";
import { addOpenRoute, PATHS } from "./protocol.js";

const SERVER_METADATA = "/.well-known/oauth-authorization-server";
const KEYS = "/oauth/keys";

const noDocument = (): GrammarError =>
  new GrammarError("not_found", "There is no such document.", `Start from ${RESOURCE_METADATA}/mcp.`);

/** The documents by which a client finds, from the address alone, how to log in. */
export function addMetadata(door: Hono, enter: Entrance): void {
  const publish = (path: string, build: (visit: Visit) => JsonObject): void =>
    addOpenRoute(door, enter, { method: "GET", path }, build);
  publish(`${RESOURCE_METADATA}/*`, describeResource);
  publish(`${SERVER_METADATA}/*`, ({ callOptions }) => describeServer(callOptions.baseUrl));
  // Under a path, a proxy passes on only what starts with it. The one such place where clients look is OpenID's,
  // whose required fields here say that there are no ID tokens.
  publish("/.well-known/openid-configuration", ({ callOptions: { baseUrl } }) => {
    if (rootOf(baseUrl) === "") throw noDocument();
    return {
      ...describeServer(baseUrl),
      jwks_uri: baseUrl + KEYS,
      subject_types_supported: ["public"],
      id_token_signing_alg_values_supported: [],
    };
  });
  publish(KEYS, () => ({ keys: [] }));
}

/** RFC 9728. What follows the well-known name is the resource's path, with or without the proxy's part of it. */
function describeResource({ context, callOptions: { baseUrl } }: Visit): JsonObject {
  const { pathname, search } = new URL(context.req.url);
  const asked = pathname.slice(RESOURCE_METADATA.length);
  const root = rootOf(baseUrl);
  const path = [asked.startsWith(root) ? asked.slice(root.length) : asked, asked].find(isMcpPath);
  if (path === undefined) throw noDocument();
  return {
    resource: baseUrl + path + search,
    resource_name: "grammar",
    authorization_servers: [baseUrl],
    bearer_methods_supported: ["header"],
  };
}

/** RFC 8414. It lists no scopes, since the person chooses the reach and the client does not. */
const describeServer = (baseUrl: string): JsonObject => ({
  issuer: baseUrl,
  authorization_endpoint: baseUrl + PATHS.authorize,
  token_endpoint: baseUrl + PATHS.token,
  registration_endpoint: baseUrl + PATHS.register,
  revocation_endpoint: baseUrl + PATHS.revoke,
  response_types_supported: ["code"],
  response_modes_supported: ["query"],
  grant_types_supported: ["authorization_code", "refresh_token"],
  code_challenge_methods_supported: ["S256"],
  token_endpoint_auth_methods_supported: AUTH_METHODS,
  revocation_endpoint_auth_methods_supported: AUTH_METHODS,
  client_id_metadata_document_supported: true,
  authorization_response_iss_parameter_supported: true,
});
