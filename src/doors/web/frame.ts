import { html } from "hono/html";
import { type Content, HTML_HEADERS } from "./layout.js";
import type { PageContext, Screen } from "./screen.js";

/** Unlike an article, the console shows no image from elsewhere. */
const HEADERS = {
  ...HTML_HEADERS,
  "content-security-policy": HTML_HEADERS["content-security-policy"]
    .replace("img-src 'self' https:", "img-src 'self' data:; media-src data:")
    .replace("form-action 'none'", "form-action 'self'"),
};

type Menu = { sections: string[]; current: string };

const labelOf = (section: string): string => section.replace(/^./, (letter) => letter.toUpperCase());

function navigation(context: PageContext, { sections, current }: Menu): Content {
  const links = sections.map(
    (section, index) =>
      html`<a href="${context.link(index === 0 ? "" : section)}"${section === current && html` aria-current="page"`}>${labelOf(section)}</a>`,
  );
  return html`<nav aria-label="Console">${links}</nav><button type="button" class="plain" data-sign-out>Sign out</button>`;
}

/** Without a section, it is for someone who has not signed in. */
export async function serveScreen(
  context: PageContext,
  menu: Menu | undefined,
  screen: Screen,
): Promise<Response> {
  const { root } = context;
  const { title, heading = title, lead, tools, trail = [], main, status } = screen;
  const sheets = ["common", "console/base", "console/parts", ...(menu ? [`console/${menu.current}`] : [])];
  const text = await html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · grammar</title>
<link rel="icon" href="${root}/assets/icon.svg">
${sheets.map((name) => html`<link rel="stylesheet" href="${root}/assets/${name}.css">`)}
<script type="module" blocking="render" src="${root}/assets/console/main.js"></script>
</head>
<body data-root="${root}">
<a class="skip" href="#main">Skip to the page</a>
<header class="side"><a class="brand" href="${root}/">grammar</a>${menu && navigation(context, menu)}</header>
<main id="main" tabindex="-1">
${trail.length > 0 && html`<nav class="trail" aria-label="Breadcrumb">${trail.map(([label, address]) => html`<a href="${address}">${label}</a>`)}</nav>`}
<div class="top" id="top" data-region><div><h1>${heading}</h1>${lead && html`<p class="lead">${lead}</p>`}</div>${tools && html`<div class="row">${tools}</div>`}</div>
<noscript><p class="notice">The console needs script, which holds half of your session.</p></noscript>
${main}
</main>
<div id="announcement" role="status"></div>
</body>
</html>`;
  return new Response(text.toString(), { status, headers: HEADERS });
}
