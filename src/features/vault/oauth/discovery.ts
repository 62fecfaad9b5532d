import type { AuthorizationServerMetadata } from "@modelcontextprotocol/client";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { isJsonObject, type Json, parseStored, tryParseJson } from "../../../kernel/json.js";
import { contains } from "../../../kernel/store/queries.js";
import type { Database } from "../../../kernel/store/store.js";
import { loginSecret, parseAuth, slotsOfCredential } from "../../../kernel/syntax/auth.js";
import { parseHttpTemplate } from "../../../kernel/syntax/http-template.js";
import { slotsOfText } from "../../../kernel/syntax/template.js";
import { type Fetch, oauthLibrary } from "../../../kernel/vault/oauth/grants.js";
import type { LoginRequest } from "../../../kernel/vault/oauth/login.js";

/** An open event stream never finishes its answer. */
const PROBE_MS = 5000;
const REFUSES_GET = [400, 404, 405, 406];
const NAME_ENDPOINTS =
  "Name the authorization server with --issuer, or give --authorization-url and --token-url.";

export type Metadata = Partial<AuthorizationServerMetadata> & {
  token_endpoint: string;
  revocation_endpoint?: string;
};

/** What the resource itself asks for. */
type Asked = { resource?: string; scope?: string };

type Discovered = Asked & { metadata: Metadata };

/** Finds the authorization server: as the owner names it, or else as the resource does. */
export async function discover(
  request: LoginRequest,
  target: Resource | undefined,
  fetchFn: Fetch,
): Promise<Discovered> {
  const { issuer, token_url, authorization_url } = request;
  const named = {
    ...(token_url && { token_endpoint: token_url }),
    ...(authorization_url && { authorization_endpoint: authorization_url }),
  };
  if (issuer) return { metadata: { ...(await requireMetadata(issuer, fetchFn)), ...named } };
  if (token_url) return { metadata: { ...named, token_endpoint: token_url } };
  if (!target) {
    throw new GrammarError(
      "bad_arguments",
      "No row has this login as its auth, so there is nowhere to start from.",
      `Give the server's address with --resource. Or: ${NAME_ENDPOINTS}`,
      { argument: "resource" },
    );
  }
  const found = await askResource(target, fetchFn);
  return { ...found, metadata: { ...found.metadata, ...named } };
}

async function askResource(target: Resource, fetchFn: Fetch): Promise<Discovered> {
  const {
    issuers: [issuer],
    ...asked
  } = await describeResource(target, fetchFn);
  return {
    ...asked,
    metadata: issuer ? await requireMetadata(issuer, fetchFn) : await atOrigin(target, fetchFn),
  };
}

/**
 * What the target asks for, if it names this issuer too and its token would serve `all`. The owner's word is enough,
 * so it need not answer at all.
 */
export async function askedOfIssuer(
  issuer: string,
  target: Resource,
  all: Resource[],
  fetchFn: Fetch,
): Promise<Asked> {
  const described = await describeResource(target, fetchFn).catch(() => undefined);
  if (!described) return {};
  const { issuers, ...asked } = described;
  const { checkResourceAllowed } = await oauthLibrary();
  const isServed = ({ url }: Resource): boolean =>
    !asked.resource || checkResourceAllowed({ requestedResource: url, configuredResource: asked.resource });
  const plain = (address: string): string => address.replace(/\/$/, "");
  return issuers.map(plain).includes(plain(issuer)) && all.every(isServed) ? asked : {};
}

async function describeResource(target: Resource, fetchFn: Fetch): Promise<Asked & { issuers: string[] }> {
  const library = await oauthLibrary();
  const { url } = target;
  const refusal = await probe(target, fetchFn);
  const challenge = refusal ? library.extractWWWAuthenticateParams(refusal) : {};
  const described = await library
    .discoverOAuthProtectedResourceMetadata(url, challenge, fetchFn)
    .catch((error: unknown) => {
      if (error instanceof GrammarError || challenge.resourceMetadataUrl) throw error;
    });
  const resource = described?.resource;
  // Otherwise a server could ask for a token that is meant for another, and then be sent it.
  if (resource && !library.checkResourceAllowed({ requestedResource: url, configuredResource: resource })) {
    throw new GrammarError(
      "upstream_error",
      `${url.href} describes itself as another resource, ${quoted(resource)}.`,
      "If you trust that address, use it in the rows or with --resource.",
    );
  }
  const issuers = described?.authorization_servers ?? [];
  return { issuers, resource, scope: challenge.scope ?? described?.scopes_supported?.join(" ") };
}

/** Asks with no credential, to be told where to get one. */
async function probe({ url, type }: Resource, fetchFn: Fetch): Promise<Response | undefined> {
  const signal = AbortSignal.timeout(PROBE_MS);
  try {
    const response = await fetchFn(url, { headers: { accept: "application/json" }, signal });
    if (type === "http" || !REFUSES_GET.includes(response.status)) return response;
    return await fetchFn(url, {
      method: "POST",
      headers: { accept: "application/json, text/event-stream", "content-type": "application/json" },
      body: '{"jsonrpc":"2.0","id":0,"method":"ping"}',
      signal,
    });
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  }
}

/** Older MCP servers are their own authorization servers, at fixed paths if they publish none. */
async function atOrigin({ url, type }: Resource, fetchFn: Fetch): Promise<Metadata> {
  if (type === "http") return requireMetadata(url.origin, fetchFn);
  return (
    (await metadataOf(url.origin, fetchFn)) ?? {
      authorization_endpoint: `${url.origin}/authorize`,
      token_endpoint: `${url.origin}/token`,
    }
  );
}

async function requireMetadata(issuer: string, fetchFn: Fetch): Promise<Metadata> {
  const metadata = await metadataOf(issuer, fetchFn);
  if (metadata) return metadata;
  throw new GrammarError("upstream_error", `${quoted(issuer)} publishes no OAuth metadata.`, NAME_ENDPOINTS, {
    argument: "issuer",
  });
}

/** The library drops `revocation_endpoint` from an OpenID document, so that is read on the way. */
async function metadataOf(issuer: string, fetchFn: Fetch): Promise<Metadata | undefined> {
  let document: Json | undefined;
  const metadata = await (await oauthLibrary()).discoverAuthorizationServerMetadata(issuer, {
    async fetchFn(address, init) {
      const response = await fetchFn(address, init);
      document = tryParseJson(await response.clone().text());
      return response;
    },
  });
  const named = isJsonObject(document) ? document.revocation_endpoint : undefined;
  return metadata && { ...metadata, ...(typeof named === "string" && { revocation_endpoint: named }) };
}

/** Something that a login is for. One that the owner names by address may be of either type. */
export type Resource = { url: URL; type?: "http" | "mcp" };

/** The addresses of the rows that use a login, each as far as its first variable. */
export async function resourcesOfRows(db: Database, name: string): Promise<Resource[]> {
  const rows = await db
    .selectFrom("directory")
    .select(["type", "target", "server", "auth"])
    .where("type", "in", ["http", "mcp"])
    .where(contains(db, "auth", name))
    .orderBy("key")
    .execute();
  return rows.flatMap(({ type, target, server, auth }): Resource[] => {
    const slots = parseAuth(auth).flatMap(slotsOfCredential);
    if (!slots.some((slot) => "secret" in slot && slot.secret === loginSecret(name))) return [];
    if (type === "http") return [{ url: fixedPartOf(target), type }];
    const fields = parseStored(server ?? "null");
    return isJsonObject(fields) && fields.url
      ? [{ url: fixedPartOf(`POST ${fields.url}`), type: "mcp" }]
      : [];
  });
}

function fixedPartOf(target: string): URL {
  const { origin, segments } = parseHttpTemplate(target, "", null);
  const variable = segments.findIndex((parts) => slotsOfText(parts).length > 0);
  const fixed = variable === -1 ? segments : segments.slice(0, variable);
  return new URL(`${origin}/${fixed.map((parts) => parts.join("")).join("/")}`);
}
