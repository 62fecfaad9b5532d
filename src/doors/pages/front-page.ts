import { html } from "hono/html";
import type { Grammar } from "../../directory/grammar-capability.js";
import type { Page } from "./layout.js";

export const frontPage = ({ shapes, traps, counts, providers }: Grammar): Page => ({
  title: "The build grammar",
  main: html`<h1>The build grammar</h1>
<p><strong>${counts.total} rows</strong>: ${counts.core} core, ${counts.standard} standard and ${counts.deep} deep,
from ${Object.entries(providers)
    .map(([name, count]) => `${name} (${count})`)
    .join(", ")}.</p>
<p><a href="a">Read the articles</a> that are published here.</p>
<p>For programs: <a href="api/grammar">JSON</a>, <a href="api/grammar?format=markdown">a system prompt</a>,
<a href="api/openapi.json">OpenAPI</a>.</p>
${shapes.map(({ name, rule, example }, index) => html`<h2>${index + 1}. ${name}</h2><p>${rule}</p><pre>${example}</pre>`)}
<h2>Traps</h2>
<ul>${traps.map((trap) => html`<li>${trap}</li>`)}</ul>`,
});
