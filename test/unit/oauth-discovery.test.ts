import { expect, test } from "vitest";
import { prepareLogin } from "../../src/features/vault/oauth/prepare.js";

const RESOURCE = "https://mcp.example.com/mcp";
const ISSUER = "https://id.example.com";
const ABOUT = "https://mcp.example.com/.well-known/oauth-protected-resource/mcp";
const METADATA = `${ISSUER}/.well-known/oauth-authorization-server`;

const metadataAt = (issuer, more) => ({
  issuer,
  authorization_endpoint: `${issuer}/a`,
  token_endpoint: `${issuer}/t`,
  registration_endpoint: `${issuer}/r`,
  response_types_supported: ["code"],
  code_challenge_methods_supported: ["S256"],
  ...more,
});

/** Public hosts cannot be started in a test, so these documents stand in for them. Nothing is sent. */
function prepare(documents, request = {}, earlier = undefined) {
  const requests = [];
  const send = async (sent) => {
    requests.push(sent);
    const body = sent.body?.includes("redirect_uris")
      ? { ...JSON.parse(sent.body), client_id: "new" }
      : documents[sent.url.href];
    return { status: body ? 200 : 404, headers: {}, body: Buffer.from(JSON.stringify(body ?? {})) };
  };
  const situation = {
    rows: [{ url: new URL(RESOURCE), type: "mcp" }],
    earlier,
    send,
    signal: new AbortController().signal,
  };
  return Object.assign(prepareLogin({ redirect_uri: "http://127.0.0.1:1/callback", ...request }, situation), {
    requests,
  });
}

const usual = (about, metadata) => ({
  [ABOUT]: { resource: RESOURCE, authorization_servers: [ISSUER], scopes_supported: null, ...about },
  [METADATA]: metadataAt(ISSUER, metadata),
});

test("a host that only a document named is held to public addresses", async () => {
  const preparing = prepare(usual({}, { registration_endpoint: "http://127.0.0.1:1/r" }));
  expect((await preparing).terms).toMatchObject({
    tokenUrl: `${ISSUER}/t`,
    resource: RESOURCE,
    ownersHosts: ["mcp.example.com"],
  });
  const guarded = Object.fromEntries(
    preparing.requests.map(({ url, callerChosen }) => [url.hostname, callerChosen]),
  );
  expect(guarded).toEqual({ "mcp.example.com": false, "id.example.com": true, "127.0.0.1": true });
});

test.each([
  [{ authorization_servers: ["http://id.example.com"] }, {}, /not an address/],
  [{}, { token_endpoint: "http://id.example.com/t" }, /not an address/],
  [{}, { authorization_endpoint: "http://id.example.com/a" }, /not an address/],
  [{}, { registration_endpoint: "http://id.example.com/r" }, /not an address/],
  [{}, { authorization_endpoint: "http://127.0.0.1:1/a" }, /your own machine/],
  [{}, { issuer: "https://other.example.com" }, /issuer/i],
  [{ resource: "https://other.example.com/mcp" }, {}, /another resource/],
])("%j with %j is refused", async (about, metadata, message) => {
  const preparing = prepare(usual(about, metadata));
  await expect(preparing).rejects.toThrow(message);
  expect(preparing.requests.filter(({ url }) => url.protocol === "http:")).toEqual([]);
});

test("an older MCP server is its own authorization server", async () => {
  const origin = "https://mcp.example.com";
  const published = await prepare({
    [`${origin}/.well-known/oauth-authorization-server`]: metadataAt(origin),
  });
  expect(published.terms.tokenUrl).toBe(`${origin}/t`);
  await expect(prepare({})).rejects.toThrow(/does not advertise PKCE/);
  const machine = { client_credentials: true, client_id: "mine", client_secret: "secret" };
  expect((await prepare({}, machine)).terms.tokenUrl).toBe(`${origin}/token`);
});

test("a stored client's secret does not follow a provider that has moved", async () => {
  const { terms } = await prepare(usual(), { client_id: "mine", client_secret: "secret" });
  await expect(
    prepare(usual({}, { token_endpoint: "https://other.example.com/t" }), {}, terms),
  ).rejects.toThrow(/has moved/);
});
