import { expect, test } from "vitest";
import { beginLogin } from "../support/oauth.js";
import { startServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

test("a discovered server must advertise PKCE, and one whose addresses are given need not", async () => {
  const server = await startServer();
  let methods = undefined as string[] | undefined;
  const { url, requests } = await startUpstream((request, response) => {
    if (request.url !== "/.well-known/oauth-authorization-server") return void response.writeHead(404).end();
    return {
      issuer: url,
      authorization_endpoint: `${url}/a`,
      token_endpoint: `${url}/t`,
      registration_endpoint: `${url}/r`,
      response_types_supported: ["code"],
      code_challenge_methods_supported: methods,
    };
  });
  const resource = `${url}/mcp`;
  for (methods of [["plain"], [], undefined]) {
    for (const request of [{ resource }, { resource, issuer: url }]) {
      expect(await beginLogin(server, "NOTES", request)).toMatchObject({
        error: "upstream_error",
        message: expect.stringContaining("does not advertise PKCE"),
        fix: expect.stringContaining("--authorization-url"),
      });
    }
  }
  expect(requests.map((request) => request.url)).not.toContain("/r");
  const byHand = { resource, authorization_url: `${url}/a`, token_url: `${url}/t`, client_id: "mine" };
  for (const request of [byHand, { ...byHand, issuer: url }])
    expect((await beginLogin(server, "NOTES", request)).url).toContain("code_challenge_method=S256");
});
