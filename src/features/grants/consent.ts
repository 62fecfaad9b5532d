import { z } from "zod";
import { errorOf } from "../../kernel/answer.js";
import { newSecret } from "../../kernel/authority/tokens.js";
import { Change, capability } from "../../kernel/capability.js";
import type { CallContext } from "../../kernel/context.js";
import { quoted } from "../../kernel/errors.js";
import { sha256 } from "../../kernel/hash.js";
import type { Services } from "../../services.js";
import { type Client, findClient } from "./clients.js";
import { checkResource, oauthError } from "./protocol.js";
import { type Destination, destinationOf, isAmong } from "./redirects.js";

/** The token lasts only this long until its code is used, so a login that is given up leaves nothing alive. */
const CODE_SECONDS = 10 * 60;

/** Both can make the server fetch an address, so no broad scope reaches them. */
const CONSENT = {
  ontology: "sessions",
  tier: "deep",
  access: "session",
  sensitive: true,
} as const;
const request = z.string().max(16_000).describe("the query of the address that the client opened");
const EXAMPLE = "response_type=code&client_id=client_…&code_challenge=…&code_challenge_method=S256";

interface LoginRequest {
  client: Client;
  client_id: string;
  redirect_uri: string;
  destination: Destination;
  code_challenge: string;
  /** The address that takes the browser back to the client with this answer. */
  answer(fields: Record<string, string>): string;
}

/** A bad request is shown to the person and never sent on, since anyone can register any address to send it to. */
async function readRequest(
  query: string,
  { caller, baseUrl }: CallContext,
  services: Services,
): Promise<LoginRequest> {
  const parameters = new URLSearchParams(query);
  const { client_id = "", code_challenge = "", state, ...given } = Object.fromEntries(parameters);
  const unfit = (message: string) =>
    oauthError("invalid_request", message, "Start again from the client. If that fails too, update it.");
  if (given.response_type !== "code") throw unfit("The client must ask for response_type=code.");
  if (given.code_challenge_method !== "S256" || !/^[\w-]{43}$/.test(code_challenge))
    throw unfit("The client must use PKCE, with a code_challenge by the method S256.");
  for (const resource of parameters.getAll("resource")) checkResource(resource, baseUrl);
  const client = await findClient(client_id, caller, services);
  const { redirectUris } = client;
  const redirect_uri = given.redirect_uri ?? (redirectUris.length === 1 ? redirectUris[0] : undefined);
  if (redirect_uri === undefined) throw unfit("The client did not say where to send the answer.");
  if (!isAmong(redirectUris, redirect_uri))
    throw unfit(
      `The answer would go to ${quoted(redirect_uri)}, which is not one of the client's addresses.`,
    );
  return {
    client,
    client_id,
    redirect_uri,
    destination: destinationOf(redirect_uri),
    code_challenge,
    answer(fields) {
      const added = new URLSearchParams({ ...fields, ...(state !== undefined && { state }), iss: baseUrl });
      return `${redirect_uri}${redirect_uri.includes("?") ? "&" : "?"}${added}`;
    },
  };
}

export function consentCapabilities(services: Services) {
  return [
    capability({
      ...CONSENT,
      key: "GRANT_REQUEST",
      what: "Check an MCP client's request to log in, and say who asks and where the answer goes.",
      whenToUse: "the consent page is shown.",
      args: { request },
      example: EXAMPLE,
      tests: ["the client, and the address that tells it no.", "expect denial != null"],
      effect: "read",
      async run(args, context) {
        const { client, redirect_uri, destination, answer } = await readRequest(
          args.request,
          context,
          services,
        );
        const denial = answer({ error: "access_denied" });
        return { name: client.name, publisher: client.publisher, redirect_uri, destination, denial };
      },
    }),
    capability({
      ...CONSENT,
      key: "GRANT_ALLOW",
      what: "Let an MCP client log in, with a new token beneath your credential.",
      whenToUse: "a person agrees on the consent page.",
      args: {
        request,
        scope: z.array(z.string()).describe("what the token reaches"),
        approve: z.array(z.string()).default([]).describe("which of its calls wait for approval"),
        name: z.string().optional().describe("the token's name; by default the client's"),
      },
      example: `${EXAMPLE}|["read"]`,
      tests: ["the token's id, and the address that hands the client its code.", "expect id != null"],
      effect: "write",
      secret: ["redirect"],
      reachesOutside: true,
      async run({ request: query, name, ...terms }, context) {
        const { client, client_id, redirect_uri, code_challenge, answer } = await readRequest(
          query,
          context,
          services,
        );
        // Its own secret is dropped here, so only the short-lived ones ever open it.
        const minted = await context.call({
          key: "TOKEN_MINT",
          args: { ...terms, name: name ?? client.name, ttl: CODE_SECONDS },
        });
        if (!minted.ok) throw errorOf(minted);
        const { id, expires_at } = minted.result as { id: string; expires_at: string };
        const code = newSecret();
        return new Change(async (transaction) => {
          await transaction.insert("grants", [
            {
              token: id,
              client_id,
              redirect_uri,
              audience: context.baseUrl,
              code_hash: sha256(code),
              code_challenge,
              code_expires_at: expires_at,
              family_hash: null,
            },
          ]);
          return { id, client: client.name, redirect_uri, redirect: answer({ code }) };
        });
      },
    }),
  ];
}
