import type { Context } from "hono";
import { html } from "hono/html";
import { labelOfToken } from "../../kernel/authority/names.js";
import type { TokenView } from "../../kernel/authority/token.js";
import { type GrammarError, statusOf } from "../../kernel/errors.js";
import { button, form } from "../web/forms.js";
import { type Content, rootOf, serveDocument } from "../web/layout.js";
import { lacksOnlyProof } from "./credentials.js";

/** In a query, it asks for a page as a visitor sees it, whatever the cookie. */
const AS_VISITOR = "visitor";

const plainPage = (baseUrl: string, title: string, main: Content, status?: number): Promise<Response> =>
  serveDocument({
    root: rootOf(baseUrl),
    look: "reader",
    title: `${title} · grammar`,
    head: html`<meta name="robots" content="noindex">`,
    body: html`<main class="alone">${main}</main>`,
    status,
  });

/** What a link leads to: a token's, or with none the owner's. Its script fills the notice if the browser is signed in already. */
export const linkPage = (baseUrl: string, token?: TokenView): Promise<Response> =>
  plainPage(
    baseUrl,
    "Sign in",
    html`<h1>Sign in as <bdi>${token ? labelOfToken(token) : "the owner"}</bdi></h1>
<p>This link signs one browser in to ${new URL(baseUrl).host}, once. If it was meant for someone else, close this page, and it will still work for them.</p>
<p class="notice" data-signed-in hidden></p><noscript><p class="notice">Signing in needs script.</p></noscript>
${form({ id: "use-link", attributes: html` data-use-link`, buttons: button("Sign in", { look: "primary" }) })}`,
  );

export const spentLinkPage = (baseUrl: string, { code, message }: GrammarError): Promise<Response> =>
  plainPage(
    baseUrl,
    "This link no longer works",
    html`<h1>This link no longer works</h1><p>${message}</p>
<p>If you used it in this browser, you are still signed in: <a href="${rootOf(baseUrl)}/console">open the console</a>. Otherwise ask whoever sent it for a new one. The owner gets one from <code>grammar open</code>.</p>`,
    statusOf(code),
  );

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
  // The page that is loaded stays under the policy in these headers.
  return new Response(text.toString(), { headers: page.headers });
}
