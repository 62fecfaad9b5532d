// Who a client says it is. A registered client's id holds its whole registration, so strangers store nothing here
// and have no table to fill. The id is not signed: anyone may register anything, so a forged one gains nothing.

import { z } from "zod";
import { newSecret } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { OpenStream } from "../../kernel/host/host.js";
import { type Json, type JsonObject, tryParseJson } from "../../kernel/json.js";
import type { Services } from "../../services.js";
import { isUrl } from "../../util/url.js";
import { oauthError } from "./protocol.js";
import { destinationOf } from "./redirects.js";

export const AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"];

const REGISTERED = "client_";
/** The id travels in the consent page's address, which proxies limit to 8 KB. */
const LONGEST_ID = 3000;
const LONGEST_NAME = 60;
const DOCUMENT_SECONDS = 5;
const DOCUMENT_BYTES = 32 * 1024;
const KNOWN_PUBLISHERS = new Set(["claude.ai", "chatgpt.com", "vscode.dev"]);

export interface Client {
  /** Its own choice, which nobody has checked. */
  name: string;
  /** The host that serves its metadata document, if it has one. */
  publisher: string | null;
  redirectUris: string[];
}

const metadata = z.object({
  client_id: z.string().nullish(),
  client_name: z.string().nullish(),
  redirect_uris: z.array(z.string()).min(1),
  token_endpoint_auth_method: z.string().nullish(),
});

/** A digest of its secret, whether it was told that secret, its name, and its redirect addresses. */
const registration = z.tuple([z.string(), z.boolean(), z.string(), z.array(z.string())]);

const digestOf = (secret: string): string => sha256(secret).slice(0, 32);

/** One short line, without the characters that hide or reorder the text around them. */
function nameOf(given: string | null | undefined): string {
  const line = (given ?? "").replace(/[\s\p{C}\p{Default_Ignorable_Code_Point}]+/gu, " ").trim();
  return [...line].slice(0, LONGEST_NAME).join("") || "Unnamed client";
}

/** RFC 7591. What this server has no use for, such as scopes, is left out of the answer. */
export function register(body: Json | undefined): JsonObject {
  const given = metadata.safeParse(body).data;
  if (!given)
    throw oauthError(
      "invalid_client_metadata",
      "That is not a client's metadata.",
      "Send a JSON object with a list of redirect_uris, and a client_name.",
    );
  const { redirect_uris } = given;
  for (const address of redirect_uris) destinationOf(address);
  const method = AUTH_METHODS.find((known) => known === given.token_endpoint_auth_method) ?? "none";
  const [secret, hasSecret, client_name] = [newSecret(), method !== "none", nameOf(given.client_name)];
  const fields: z.infer<typeof registration> = [digestOf(secret), hasSecret, client_name, redirect_uris];
  const client_id = REGISTERED + Buffer.from(JSON.stringify(fields)).toString("base64url");
  if (client_id.length > LONGEST_ID)
    throw oauthError(
      "invalid_client_metadata",
      "The redirect_uris are too long together.",
      "Register at most 2,000 characters of them.",
    );
  return {
    client_id,
    client_id_issued_at: Math.floor(Date.now() / 1000),
    ...(hasSecret && { client_secret: secret, client_secret_expires_at: 0 }),
    client_name,
    redirect_uris,
    token_endpoint_auth_method: method,
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
  };
}

function registrationOf(id: string): z.infer<typeof registration> | undefined {
  if (!id.startsWith(REGISTERED)) return undefined;
  const text = Buffer.from(id.slice(REGISTERED.length), "base64url").toString();
  return registration.safeParse(tryParseJson(text)).data;
}

/** A client that was given a secret must show it. Others prove themselves by PKCE alone. */
export function checkClientSecret(id: string, secret: string | undefined): void {
  const [digest, hasSecret] = registrationOf(id) ?? [];
  if (hasSecret && digestOf(secret ?? "") !== digest)
    throw oauthError(
      "invalid_client",
      "The client's secret is missing or wrong.",
      "Register the client again.",
    );
}

export async function findClient(id: string, caller: Caller, services: Services): Promise<Client> {
  if (id.length <= LONGEST_ID) {
    if (isDocumentAddress(id)) {
      await requireMayFetch(new URL(id), caller, services);
      return readDocument(new URL(id), services.host.openStream);
    }
    const [, , name, redirectUris] = registrationOf(id) ?? [];
    if (redirectUris) return { name: nameOf(name), publisher: null, redirectUris };
  }
  throw oauthError(
    "invalid_client",
    `The client's id, ${quoted(id)}, is neither a registered one nor the https address of a metadata document.`,
    "Remove this server from the client and add it again, leaving any client ID and secret blank.",
  );
}

function isDocumentAddress(id: string): boolean {
  if (!isUrl(id)) return false;
  const { protocol, origin, pathname, search } = new URL(id);
  return protocol === "https:" && pathname !== "/" && id === origin + pathname + search;
}

/** An agent can sign in with its token too, and must not gain a request to an address of its choosing. */
async function requireMayFetch(url: URL, caller: Caller, { directory, store }: Services): Promise<void> {
  if (KNOWN_PUBLISHERS.has(url.host)) return;
  if (caller.mayCallUnasked((await directory.require("HTTP_FETCH", caller)).definition)) return;
  const earlier = store.db.selectFrom("grants").select("token").where("client_id", "=", url.href).limit(1);
  if (await earlier.executeTakeFirst()) return;
  throw oauthError(
    "invalid_client",
    `This client is new here, and your token may not have its metadata fetched from ${quoted(url.host)}.`,
    "Ask the owner to log in with it once, or to add row:HTTP_FETCH to your token.",
  );
}

async function readDocument(url: URL, open: OpenStream): Promise<Client> {
  const unusable = (why: string, fix = "Try again later, or tell the client's makers."): GrammarError =>
    oauthError("invalid_client", `The client's metadata at ${quoted(url.href)} cannot be used. ${why}`, fix);
  const signal = AbortSignal.timeout(DOCUMENT_SECONDS * 1000);
  const chunks: Uint8Array[] = [];
  let [size, status] = [0, 0];
  try {
    const headers = { accept: "application/json" };
    const response = await open({
      method: "GET",
      url,
      headers,
      signal,
      callerChosen: true,
      repeatable: true,
    });
    status = response.status;
    for await (const chunk of response.body) {
      size += chunk.length;
      if (size > DOCUMENT_BYTES) break;
      chunks.push(chunk);
    }
  } catch (error) {
    if (signal.aborted) throw unusable(`It did not come within ${DOCUMENT_SECONDS} seconds.`);
    throw error instanceof GrammarError ? unusable(error.message, error.fix) : error;
  }
  // A redirect is not followed, or one host could put its name to another's document.
  if (status !== 200) throw unusable(`Its host answered ${status}.`);
  if (size > DOCUMENT_BYTES) throw unusable(`It is over ${DOCUMENT_BYTES} bytes.`);
  const document = metadata.safeParse(tryParseJson(Buffer.concat(chunks).toString())).data;
  if (document?.client_id !== url.href)
    throw unusable("It must be JSON with redirect_uris, and with its own address as client_id.");
  return { name: nameOf(document.client_name), publisher: url.host, redirectUris: document.redirect_uris };
}
