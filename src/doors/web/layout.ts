import { html } from "hono/html";
import type { Caller } from "../../kernel/caller.js";
import { PRIVATE_HEADERS } from "../http/io.js";

export type Html = ReturnType<typeof html>;
/** What a template takes. Strings are escaped, and `false` and `undefined` leave nothing. */
export type Content = Html | string | false | undefined | Content[];

export const HTML_HEADERS = {
  ...PRIVATE_HEADERS,
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' https:",
    "form-action 'none'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
};

/** Who is looking, and the path that a proxy puts before the server's own. */
export interface Viewer {
  kind: Caller["kind"];
  root: string;
}

export const rootOf = (baseUrl: string): string => new URL(baseUrl).pathname.replace(/\/$/, "");

export interface PublicPage {
  title: string;
  main: Content;
  head?: Content;
  footer?: Content;
  status?: number;
}

const STYLE_SHEETS = ["common", "page", "prose", "blocks", "controls"];

const TOKEN_FORM = html`<details class="needs-script"><summary>Use a token</summary>
<form data-action="token"><label>A token with the scope pfx:BLOCK_ edits directly. Only this tab keeps it.
<input type="password" autocomplete="off" required></label>
<div class="problem" role="alert"></div><button class="primary">Use this token</button></form></details>`;

const signOut = (state: string, label: string): Html =>
  html`<div class="row">${state} <button type="button" data-sign-out>${label}</button></div>`;

const CREDENTIAL_CONTROLS = {
  anonymous: TOKEN_FORM,
  token: signOut("You are using a token.", "Forget it"),
  owner: signOut("You are signed in as the owner.", "Sign out"),
};

export async function servePage({ kind, root }: Viewer, page: PublicPage): Promise<Response> {
  const { title, head, main, footer, status } = page;
  const text = await html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="${root}/assets/icon.svg">
${STYLE_SHEETS.map((name) => html`<link rel="stylesheet" href="${root}/assets/${name}.css">`)}
<script type="module" src="${root}/assets/main.js"></script>
${head}
</head>
<body data-root="${root}">
<nav class="masthead" aria-label="Site"><a href="${root}/">The build grammar</a><a href="${root}/a">Articles</a>${
    kind === "owner" && html`<a href="${root}/inbox">Inbox</a><a href="${root}/console">Console</a>`
  }</nav>
<main tabindex="-1">${main}</main>
<footer class="colophon">${footer}${CREDENTIAL_CONTROLS[kind]}</footer>
<div id="announcement" role="status"></div>
</body>
</html>`;
  return new Response(text.toString(), { status, headers: HTML_HEADERS });
}
