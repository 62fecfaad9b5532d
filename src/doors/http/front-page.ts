import { html } from "hono/html";
import type { Grammar } from "../../directory/grammar-capability.js";
import { PRIVATE_HEADERS } from "./io.js";

const HEADERS = {
  ...PRIVATE_HEADERS,
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
};

export async function frontPage({ shapes, traps, counts, providers }: Grammar): Promise<Response> {
  const page = await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>The build grammar</title>
<style>
  :root { color-scheme: light dark; font: 1rem/1.55 system-ui, sans-serif }
  main { max-width: 44rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
  h2 { font-size: 1.1rem; margin: 2rem 0 .25rem }
  p { margin: .5rem 0 }
  pre { margin: 0; padding: .6rem .8rem; border-radius: .4rem; background: #8882; white-space: pre-wrap }
</style>
<main>
<h1>The build grammar</h1>
<p><strong>${counts.total} rows</strong>: ${counts.core} core, ${counts.standard} standard and ${counts.deep} deep,
from ${Object.entries(providers)
    .map(([name, count]) => `${name} (${count})`)
    .join(", ")}.</p>
<p>For programs: <a href="api/grammar">JSON</a>, <a href="api/grammar?format=markdown">a system prompt</a>,
<a href="api/openapi.json">OpenAPI</a>.</p>
${shapes.map(({ name, rule, example }, index) => html`<h2>${index + 1}. ${name}</h2><p>${rule}</p><pre>${example}</pre>`)}
<h2>Traps</h2>
<ul>${traps.map((trap) => html`<li>${trap}</li>`)}</ul>
</main>
</html>`;
  return new Response(page.toString(), { headers: HEADERS });
}
