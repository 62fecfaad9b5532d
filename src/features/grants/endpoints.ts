// The routes that a client calls by itself. Each finds the grant from what it is sent, and only then calls a row as
// that grant's token, so a stranger's tries are never stored.
import { hash } from "node:crypto";
import type { Hono } from "hono";
import { auth as basicAuthOf } from "hono/utils/basic-auth";
import type { Entrance, Visit } from "../../doors/http/entrance.js";
import { requireObject } from "../../doors/http/io.js";
import { type Call, errorOf } from "../../kernel/answer.js";
import { findToken } from "../../kernel/authority/tokens.js";
import { sha256 } from "../../kernel/hash.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import type { Database } from "../../kernel/store/store.js";
import type { Services } from "../../services.js";
import { now } from "../../util/time.js";
import { checkClientSecret, register } from "./clients.js";
import { addOpenRoute, checkResource, oauthError, PATHS } from "./protocol.js";
import { familyHashOf, type Renewal } from "./renew.js";
import type { GrantRecord } from "./tables.js";

type Form = Record<string, string | undefined>;

/**
 * @reference format Client login
 * The server is its own OAuth authorization server. A client's address may end in `/mcp`, `/api/mcp` or nothing. With
 * `--public-url`, logins work only at that address, and if it has a path, use `/mcp`. Cursor waits for its answer on
 * port 8787, so a server on the same computer needs another port.
 *
 * | Path | Is |
 * |---|---|
 * | `/.well-known/oauth-protected-resource`, followed by the MCP path | The resource's metadata, which a 401 names |
 * | `/.well-known/oauth-authorization-server` | The server's metadata. Under a public URL with a path, also `/.well-known/openid-configuration` |
 * | `/oauth/authorize` | The consent page |
 * | `/oauth/register`, `/oauth/token`, `/oauth/revoke` | Registration, codes and refreshes, and revoking the whole grant |
 *
 * Any origin may call these, except the consent page. MCP itself refuses other origins.
 *
 * A registered `client_id` holds the client's name and redirect addresses, up to about 2,000 characters, so nothing is
 * stored before consent. A client that asks for a secret must then send it. An `https` `client_id` is a client ID
 * metadata document. It is fetched only for a signed-in person, under the guards of `HTTP_FETCH`, without redirects,
 * within 32 KB and five seconds. A colleague who lacks `HTTP_FETCH` can use one at `claude.ai`, `chatgpt.com` or
 * `vscode.dev`, or one that has been used before.
 *
 * PKCE with S256 is required, `private_key_jwt` is unsupported, and requested scopes are ignored. A redirect address
 * is `https`, loopback `http` or an app's scheme, and must match exactly but for a loopback port. A bad request is
 * shown, and never redirected.
 *
 * Each login makes one token, the grant. A colleague's lies beneath their own token. It mints tokens only if allowed,
 * and those expire no later than it was then due to. Editing its expiry stops refreshes from extending it. The default
 * choice is the scope `read`, with the approval rule `act` and an `except:` for each tick, so providers added later
 * wait too. If you widen that scope, rewrite the rule, or a ticked provider's changes will not wait.
 *
 * | Secret | Lasts | If used again |
 * |---|---|---|
 * | The code | Ten minutes, as does the grant until it is used | Revokes the grant |
 * | An access token | `access_token_seconds`, on any route of the address that it was given for. It starts no browser session, and open streams outlast it | |
 * | A refresh token | 90 days | Works for `refresh_grace_seconds`, and later revokes the grant |
 *
 * Only the hashes of a grant's newest 100 access tokens, 100 unused refresh tokens and 99 used ones are stored.
 */
export function addEndpoints(door: Hono, enter: Entrance, services: Services): void {
  const post = (path: string, serve: (visit: Visit) => Promise<JsonObject>, status?: number): void =>
    addOpenRoute(door, enter, { method: "POST", path, status }, serve);
  post(PATHS.register, async ({ readBody }) => register(await readBody()), 201);
  post(PATHS.token, (visit) => serveToken(services, visit));
  post(PATHS.revoke, (visit) => serveRevocation(services, visit));
}

async function serveToken(services: Services, visit: Visit): Promise<JsonObject> {
  const { db } = services.store;
  const { baseUrl } = visit.callOptions;
  const form = await formOf(visit);
  const type = required(form, "grant_type");
  const isCode = type === "authorization_code";
  if (!isCode && type !== "refresh_token")
    throw oauthError("unsupported_grant_type", "The grant_type must be authorization_code or refresh_token.");
  const secret = required(form, isCode ? "code" : "refresh_token");
  const grant = await (isCode
    ? findGrant(db, "code_hash", sha256(secret))
    : findGrant(db, "family_hash", familyHashOf(secret)));
  if (grant?.audience !== baseUrl)
    throw oauthError("invalid_grant", `The ${isCode ? "code" : "refresh token"} is not known at ${baseUrl}.`);
  checkClient(grant, form);
  if (isCode) checkCode(grant, form);
  checkResource(form.resource, baseUrl);
  const refusal = (await findToken(db, { id: grant.token }))?.refusal;
  if (refusal) throw oauthError("invalid_grant", refusal.message);
  const renewal = (await callAs(grant, { key: "GRANT_RENEW", args: { secret } }, services, visit)) as Renewal;
  if ("ended" in renewal) throw oauthError("invalid_grant", renewal.ended);
  return renewal;
}

/** RFC 7009. Either kind of secret ends the whole grant, and one that is not known is no error. */
async function serveRevocation(services: Services, visit: Visit): Promise<JsonObject> {
  const { db } = services.store;
  const form = await formOf(visit);
  const secret = required(form, "token");
  const opened = await findToken(db, { secret });
  const grant = await (opened
    ? findGrant(db, "token", opened.record.id)
    : findGrant(db, "family_hash", familyHashOf(secret)));
  if (!grant) return {};
  checkClient(grant, form);
  if ((await findToken(db, { id: grant.token }))?.record.revoked_at === null)
    await callAs(grant, { key: "TOKEN_REVOKE", args: { id: grant.token } }, services, visit);
  return {};
}

/** An empty field counts as absent, and the client may name itself in a header. */
async function formOf({ context, readBody }: Visit): Promise<Form> {
  const fields = Object.entries(requireObject(await readBody()));
  const { username, password } = basicAuthOf(context.req.raw) ?? {};
  // Both halves of that header are form-encoded.
  const inHeader = new URLSearchParams(`client_id=${username ?? ""}&client_secret=${password ?? ""}`);
  return Object.fromEntries(
    [...fields, ...inHeader].flatMap(([name, value]) =>
      value && typeof value === "string" ? [[name, value]] : [],
    ),
  );
}

function required(form: Form, name: string): string {
  const value = form[name];
  if (value !== undefined) return value;
  throw oauthError("invalid_request", `The request has no ${name}.`, "Send it in a URL-encoded form.");
}

const findGrant = (
  db: Database,
  column: keyof GrantRecord,
  value: string,
): Promise<GrantRecord | undefined> =>
  db.selectFrom("grants").selectAll().where(column, "=", value).executeTakeFirst();

function checkClient({ client_id }: GrantRecord, form: Form): void {
  if (form.client_id !== undefined && form.client_id !== client_id)
    throw oauthError("invalid_grant", "That was given to another client.");
  checkClientSecret(client_id, form.client_secret);
}

function checkCode(grant: GrantRecord, form: Form): void {
  if (grant.code_expires_at <= now()) throw oauthError("invalid_grant", "The code has expired.");
  if (hash("sha256", required(form, "code_verifier"), "base64url") !== grant.code_challenge)
    throw oauthError("invalid_grant", "The code_verifier does not match the code_challenge.");
  if (form.redirect_uri !== undefined && form.redirect_uri !== grant.redirect_uri)
    throw oauthError("invalid_grant", "The redirect_uri is not the one to which the code was sent.");
}

async function callAs(grant: GrantRecord, call: Call, services: Services, visit: Visit): Promise<Json> {
  const caller = await services.authority.callerNamed(grant.token);
  const answer = await services.dispatcher.dispatch(
    { ...call, isServersOwn: true },
    {
      ...visit.callOptions,
      caller,
      isVouchedFor: true,
    },
  );
  if (!answer.ok) throw errorOf(answer);
  return answer.result;
}
