import { html } from "hono/html";
import { type Content, HTML_HEADERS } from "./layout.js";
import { type PageContext, type Screen, SECTIONS, type Section } from "./screen.js";

/** Unlike an article, the console shows no image from elsewhere. */
const HEADERS = {
  ...HTML_HEADERS,
  "content-security-policy": HTML_HEADERS["content-security-policy"]
    .replace("img-src 'self' https:", "img-src 'self' data:; media-src data:")
    .replace("form-action 'none'", "form-action 'self'"),
};

const labelOf = (section: Section): string => section.replace(/^./, (letter) => letter.toUpperCase());

function navigation(context: PageContext, current: Section): Content {
  const links = SECTIONS.map(
    (section) =>
      html`<a href="${context.link(section === "overview" ? "" : section)}"${section === current && html` aria-current="page"`}>${labelOf(section)}</a>`,
  );
  return html`<nav aria-label="Console">${links}</nav><button type="button" class="plain" data-sign-out>Sign out</button>`;
}

/** Without a section, it is for someone who has not signed in. */
export async function serveScreen(
  context: PageContext,
  section: Section | undefined,
  screen: Screen,
): Promise<Response> {
  const { root } = context;
  const { title, heading = title, lead, tools, trail = [], main, status } = screen;
  const sheets = ["common", "console/base", "console/parts", ...(section ? [`console/${section}`] : [])];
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
<header class="side"><a class="brand" href="${root}/">grammar</a>${section && navigation(context, section)}</header>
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
