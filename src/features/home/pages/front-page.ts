import { html } from "hono/html";
import type { Html, PublicPage } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Grammar } from "../../../kernel/rows/grammar.js";
import { SHAPES, TRAPS } from "../../../kernel/rows/grammar.js";
import { counted } from "../../../util/wording.js";
import { type Echo, type SampleCall, sampleCalls } from "./front-calls.js";

type Total = { total: number };

const figure = (count: number, noun: string, rest: string): Html =>
  html`<strong>${count.toLocaleString("en")}</strong> ${noun}${count === 1 ? "" : "s"} ${rest}`;

/** A count for each shape, in their order. Each is of what this viewer may read. */
function countsOf(grammar?: Grammar, receipts?: Total, articles?: Total): (Html | undefined)[] {
  if (!grammar) return [];
  const { counts, providers, ontologies, documented, enabled, test_states } = grammar;
  const kinds = (names: object, noun: string): string => counted(Object.keys(names).length, noun);
  const alongside = articles?.total ? `and ${counted(articles.total, "article")}, ` : "";
  return [
    figure(counts.total, "row", `from ${kinds(providers, "provider")}`),
    figure(documented, "block", "with both WHAT and WHEN_TO_USE"),
    receipts ? figure(receipts.total, "receipt", "so far") : figure(enabled, "row", "enabled"),
    figure(
      counts.core,
      "core row",
      `and ${(counts.total - counts.core).toLocaleString("en")} more, in ${kinds(ontologies, "job")}`,
    ),
    figure(counts.total, "row", `${alongside}guarded by hashes`),
    figure(
      test_states.green,
      "green row",
      `and ${test_states.red.toLocaleString("en")} red, with ${test_states.untested.toLocaleString("en")} untested`,
    ),
  ];
}

const sample = ({ does, command }: SampleCall): Html =>
  html`<div class="copyable"><div class="row"><span class="quiet">${does}</span><button type="button" data-copy aria-label="Copy: ${does}">Copy</button></div><pre>${command}</pre></div>`;

const providerList = ({ providers }: Grammar): Html =>
  html`<h2>Providers</h2><p class="quiet">${Object.entries(providers)
    .map(([name, count]) => `${name} (${count})`)
    .join(", ")}</p>`;

export async function frontPage({ readUntyped, kind, root, baseUrl }: PageContext): Promise<PublicPage> {
  const ifAllowed = <Result>(key: string, args?: JsonObject): Promise<Result | undefined> =>
    readUntyped<Result>(key, args).catch((error: unknown) => {
      if (error instanceof GrammarError) return undefined;
      throw error;
    });
  const [grammar, echo, articles, receipts] = await Promise.all([
    ifAllowed<Grammar>("GRAMMAR"),
    ifAllowed<Echo>("DIR_GET", { key: "ECHO" }),
    ifAllowed<Total>("ARTICLE_LIST", { limit: 1 }),
    kind === "anonymous" ? undefined : ifAllowed<Total>("RECEIPT_LIST", { limit: 1 }),
  ]);
  const counts = countsOf(grammar, receipts, articles);
  // Only a visitor's own success shows that the directory is open to all.
  const calls = sampleCalls(baseUrl, kind !== "anonymous" || !grammar, echo);
  const shapes = SHAPES.map(({ name, rule }, index) => {
    const call = calls[index];
    return html`<li><h2>${name}</h2><p class="count">${counts[index]}</p><p>${rule}</p>${call && sample(call)}</li>`;
  });
  return {
    title: "The build grammar",
    // A private directory refuses a visitor, though the shapes themselves are no secret.
    status: !grammar && kind === "anonymous" ? 401 : undefined,
    head: html`<link rel="stylesheet" href="${root}/assets/front.css">`,
    main: html`<header class="opening"><h1>The build grammar</h1>
<p>One server between agents and their tools. Every tool is a row, every call leaves a receipt, and tests decide what is done. These six shapes are all there is to learn.</p>
<p class="ways"><a href="${root}/console">Open the console</a><a href="${root}/a">Read the articles</a></p>
<p class="quiet">${
      grammar
        ? html`For programs: <a href="${root}/api/grammar">JSON</a>, <a href="${root}/api/grammar?format=markdown">a system prompt</a>, <a href="${root}/api/openapi.json">OpenAPI</a>.`
        : "This server’s directory is private. Sign in to the console to see its counts here."
    }</p></header>
<ol class="shapes">${shapes}</ol>
<h2>Traps</h2><ul class="traps">${TRAPS.map((trap) => html`<li>${trap}</li>`)}</ul>
${grammar && providerList(grammar)}`,
  };
}
