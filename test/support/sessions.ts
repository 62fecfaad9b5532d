import { clientOf } from "./client.js";
import { mint } from "./tokens.js";

export const cookieOf = ({ http }) => http.headers.get("set-cookie").split(";")[0];

/** A client with both halves of the session that this answer started. */
export const browserOf = (server, answer) =>
  clientOf(server.url, { cookie: cookieOf(answer), "x-session-proof": answer.proof });

/** The path of a new sign-in link for a token. */
export const linkFor = async (maker, token) =>
  (await maker.result("SESSION_LINK", { token })).url.slice(maker.url.length);

/** Mints a token, and gives a client that is signed in with it by a link. */
export async function colleague(server, scope, limits) {
  const { id } = await mint(server, scope, limits);
  return { ...browserOf(server, await server.keyless.request("POST", await linkFor(server, id))), id };
}
