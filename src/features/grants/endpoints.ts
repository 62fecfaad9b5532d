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
  services.directory.refuseTakenKey(call.key);
  const caller = await services.authority.callerNamed(grant.token);
  const answer = await services.dispatcher.dispatch(call, {
    ...visit.callOptions,
    caller,
    isVouchedFor: true,
  });
  if (!answer.ok) throw errorOf(answer);
  return answer.result;
}
