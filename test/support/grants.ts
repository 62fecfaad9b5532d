// A client that logs in to the server, by hand and by the official library.
import { hash, randomBytes } from "node:crypto";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { expect, onTestFinished } from "vitest";
import { clientOf } from "./client.js";

export const CALLBACK = "https://chat.example/callback";

export const postForm = (server, path, fields, headers = {}) =>
  clientOf(server.url).request("POST", path, new URLSearchParams(fields).toString(), {
    "content-type": "application/x-www-form-urlencoded",
    ...headers,
  });

export const register = (server, metadata = {}) =>
  clientOf(server.url).request("POST", "/oauth/register", {
    client_name: "Chat",
    redirect_uris: [CALLBACK],
    ...metadata,
  });

/** The query with which a client opens the consent page, and the verifier that it keeps. `null` leaves a field out. */
export function loginRequest(client_id, changes = {}) {
  const code_verifier = randomBytes(32).toString("base64url");
  const fields = {
    response_type: "code",
    client_id,
    redirect_uri: CALLBACK,
    code_challenge: hash("sha256", code_verifier, "base64url"),
    code_challenge_method: "S256",
    ...changes,
  };
  const request = new URLSearchParams(
    Object.entries(fields).filter(([, value]) => value !== null),
  ).toString();
  return { request, code_verifier };
}

/** A person agrees. Gives the token's id, and the form that trades the code. */
export async function consent(person, client_id, terms = {}) {
  const { request, code_verifier } = loginRequest(client_id);
  const { id, redirect } = await person.result("GRANT_ALLOW", { request, scope: ["read"], ...terms });
  const code = new URL(redirect).searchParams.get("code");
  return {
    id,
    form: { grant_type: "authorization_code", client_id, code, code_verifier, redirect_uri: CALLBACK },
  };
}

export async function logIn(person, terms = {}) {
  const { client_id } = await register(person);
  const { id, form } = await consent(person, client_id, terms);
  const secrets = await postForm(person, "/oauth/token", form);
  expect(secrets.http.status, secrets.http.text).toBe(200);
  return { id, client_id, form, ...secrets };
}

export const refresh = (server, { client_id, refresh_token }) =>
  postForm(server, "/oauth/token", { grant_type: "refresh_token", client_id, refresh_token });

export const holderOf = (server, { access_token }) =>
  clientOf(server.url, { authorization: `Bearer ${access_token}` });

/**
 * The official client, given only an address. `visit` takes the consent page's address, and gives the one to which
 * the browser came back. `kept` is what the client stores.
 */
export async function officialClient(address, visit, { redirectUrl = CALLBACK, clientMetadataUrl } = {}) {
  const kept = {};
  const keep = (name) => (value) => void Object.assign(kept, { [name]: value });
  const authProvider = {
    redirectUrl,
    clientMetadataUrl,
    clientMetadata: { client_name: "Official", redirect_uris: [redirectUrl], scope: "openid mcp:tools" },
    state: () => "a state&more",
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("page"),
    invalidateCredentials: () => keep("tokens")(undefined),
  };
  const newTransport = () => new StreamableHTTPClientTransport(new URL(address), { authProvider });
  const newClient = () => new Client({ name: "test", version: "1" });
  const first = newTransport();
  await expect(newClient().connect(first)).rejects.toThrow(UnauthorizedError);
  const { searchParams } = new URL(await visit(kept.page));
  expect(searchParams.get("state")).toBe("a state&more");
  await first.finishAuth(searchParams);
  const client = newClient();
  onTestFinished(() => client.close());
  await client.connect(newTransport());
  const echo = async (text) =>
    (await client.callTool({ name: "DISPATCH", arguments: { key: "ECHO", args: { text } } })).content[0].text;
  return { echo, kept };
}
