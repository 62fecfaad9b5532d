import { expect } from "vitest";
import { clientOf } from "./client.js";

/** Mints a token with a client's credential, and gives a client that holds it. */
export async function mint(minter, scope, limits = {}) {
  const minted = await minter.request("POST", "/api/tokens", { scope, ...limits });
  expect(minted, minted.http.text).toMatchObject({ ok: true });
  const headers = { authorization: `Bearer ${minted.token}` };
  return { ...clientOf(minter.url, headers), id: minted.id, token: minted.token, headers, minted };
}
