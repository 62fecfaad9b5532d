import { html } from "hono/html";
import type { Caller } from "../../kernel/caller.js";
import { PRIVATE_HEADERS } from "../http/io.js";

export type Html = ReturnType<typeof html>;
/** What a template takes. Strings are escaped, and `false` and `undefined` leave nothing. */
export type Content = Html | string | false | undefined | Content[];

/** Who is looking, and the path that a proxy puts before the server's own. */
export interface Viewer {
  kind: Caller["kind"];
  root: string;
}

export const rootOf = (baseUrl: string): string => new URL(baseUrl).pathname.replace(/\/$/, "");

/** An article may show an image from elsewhere, and the console may not. Only the console's filters are real forms. */
const POLICIES = {
  reader: "img-src 'self' https: data:; form-action 'none'",
  console: "img-src 'self' data:; media-src data:; form-action 'self'",
};

interface HtmlDocument {
  root: string;
  /** Chooses the styles and the content security policy. */
  look: keyof typeof POLICIES;
  /** A feature's styles can be limited to its section. */
  section?: string;
  /** Who is signed in. The script keeps drafts under this name. */
  viewer?: string;
  title: string;
  head?: Content;
  body: Content;
  withoutScript?: boolean;
  status?: number;
  headers?: Record<string, string>;
}

/** Every page that the server sends is written here. */
export async function serveDocument(document: HtmlDocument): Promise<Response> {
  const { root, look, section, viewer, title, head, body, withoutScript, status, headers } = document;
  // The console's script rewrites times, which would otherwise be seen to change.
  const blocking = look === "console" && html` blocking="render"`;
  const scripts = html`<script src="${root}/assets/doors/web/browser/early-press.js"></script>
<script type="module"${blocking} src="${root}/assets/main.js"></script>`;
  const text = await html`<!doctype html>
<html lang="en" class="${look}" data-section="${section}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="${root}/assets/icon.svg">
<link rel="stylesheet" href="${root}/assets/style.css">
${!withoutScript && scripts}
${head}
</head>
<body data-root="${root}" data-viewer="${viewer}">
${body}
<div id="announcement" role="status"></div>
</body>
</html>`;
  const policy = [
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'",
    POLICIES[look],
    "base-uri 'none'; frame-ancestors 'none'",
  ].join("; ");
  return new Response(text.toString(), {
    status,
    headers: {
      ...PRIVATE_HEADERS,
      "content-type": "text/html; charset=utf-8",
      "content-security-policy": policy,
      ...headers,
    },
  });
}
