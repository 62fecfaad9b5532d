import type { Context } from "hono";
import { html } from "hono/html";
import { rootOf, serveDocument } from "../web/layout.js";
import { lacksOnlyProof } from "./credentials.js";

/** In a query, it asks for a page as a visitor sees it, whatever the cookie. */
const AS_VISITOR = "visitor";

/** The answer to a sign-in link, which hands the session's proof to this origin's storage. */
export const signedInPage = (baseUrl: string, proof: string): Promise<Response> =>
  serveDocument({
    root: rootOf(baseUrl),
    look: "reader",
    title: "Signing in · grammar",
    body: html`<main data-proof="${proof}"><noscript><p>Signing in needs script. Allow it, and run <code>grammar open</code> again.</p></noscript></main>`,
  });

/**
 * Where a browser with a session would get a visitor's page, gives it an empty one instead, whose script asks again
 * with the proof. Whoever has only the cookie learns nothing from that.
 */
export async function withSessionLoader(
  context: Context,
  baseUrl: string,
  page: Response,
): Promise<Response> {
  if (!lacksOnlyProof(context) || !page.headers.get("content-type")?.startsWith("text/html")) return page;
  const query = new URL(context.req.url).searchParams;
  if (query.has(AS_VISITOR)) return page;
  query.set(AS_VISITOR, "1");
  const text = await html`<!doctype html>
<meta charset="utf-8">
<noscript><meta http-equiv="refresh" content="0; url=?${query.toString()}"></noscript>
<script src="${rootOf(baseUrl)}/assets/doors/web/browser/load-page.js"></script>`;
  // The page that is loaded stays under this policy, and its private images are shown as data.
  const headers = new Headers(page.headers);
  const policy = headers.get("content-security-policy") ?? "";
  headers.set("content-security-policy", policy.replace("img-src", "img-src data:"));
  return new Response(text.toString(), { headers });
}
