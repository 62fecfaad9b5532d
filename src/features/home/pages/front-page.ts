import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import type { PageContext, PublicPage } from "../../../doors/web/page.js";
import { structured } from "../../../doors/web/row-views.js";
import { GrammarError } from "../../../kernel/errors.js";
import { type JsonObject, stringifyJson } from "../../../kernel/json.js";
import { type Grammar, SHAPES, TRAPS } from "../../../kernel/rows/grammar.js";
import { shellQuoted } from "../../../kernel/syntax/curl.js";
import { counted } from "../../../util/wording.js";

type SampleCall = { does: string; command: string };
type Echo = { hash: string; tier: string };

/** It runs in a fresh terminal on the server's machine, and anywhere that the key is exported. */
const KEY_HEADER = `-H "x-terminal-key: \${TERMINAL_KEY:-$(grammar key)}"`;

/** A call for each shape, in their order. Each can be run any number of times, and none alters a row's definition. */
function sampleCalls(baseUrl: string, readsNeedKey: boolean, echo?: Echo): SampleCall[] {
  const curl = (first: string, path: string, ...lines: string[]): string =>
    [`${first} ${shellQuoted(baseUrl + path)}`, ...lines].join(" \\\n  ");
  const read = (path: string): string => curl("curl -sS", path, ...(readsNeedKey ? [KEY_HEADER] : []));
  const send = (method: string, path: string, body: JsonObject): string =>
    curl(`curl -sS -X ${method}`, path, KEY_HEADER, `-d ${shellQuoted(stringifyJson(body))}`);
  return [
    { does: "List the core rows", command: read("/api/directory?tier=core&brief=1") },
    { does: "Read ECHO’s block", command: read("/api/directory/ECHO") },
    { does: "Call ECHO", command: send("POST", "/api/dispatch", { key: "ECHO", body: "hello" }) },
    { does: "Search by what you need", command: read("/api/directory/search?q=fetch+a+web+page") },
    {
      does: echo ? "Write ECHO’s tier back, with its hash" : "Send a wrong hash, and see STALE",
      command: send("PATCH", "/api/directory/ECHO", {
        tier: echo?.tier ?? "core",
        expected_hash: echo?.hash ?? "0".repeat(64),
      }),
    },
    { does: "Run ECHO’s test", command: send("POST", "/api/dispatch", { key: "DIR_TEST", body: "ECHO" }) },
  ];
}

const figure = (count: number, noun: string, rest: string): Html =>
  html`<strong>${count.toLocaleString("en")}</strong> ${noun}${count === 1 ? "" : "s"} ${rest}`;

/** A count for each shape, in their order. Each is of what this viewer may read. */
function countsOf(grammar?: Grammar, receipts?: number, articles?: number): (Html | undefined)[] {
  if (!grammar) return [];
  const { counts, providers, ontologies, documented, enabled, test_states } = grammar;
  const kinds = (names: object, noun: string): string => counted(Object.keys(names).length, noun);
  const alongside = articles ? `and ${counted(articles, "article")}, ` : "";
  return [
    figure(counts.total, "row", `from ${kinds(providers, "provider")}`),
    figure(documented, "block", "with both WHAT and WHEN_TO_USE"),
    receipts !== undefined ? figure(receipts, "receipt", "so far") : figure(enabled, "row", "enabled"),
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

function unlessRefused(error: unknown): undefined {
  if (error instanceof GrammarError) return undefined;
  throw error;
}

export async function frontPage({ read, kind, root, baseUrl }: PageContext): Promise<PublicPage> {
  const [grammar, echo, articles, receipts] = await Promise.all([
    read("GRAMMAR").then(structured).catch(unlessRefused),
    read("DIR_GET", { key: "ECHO" }).catch(unlessRefused),
    read("ARTICLE_LIST", { limit: 1 }).catch(unlessRefused),
    kind === "anonymous" ? undefined : read("RECEIPT_LIST", { limit: 1 }).catch(unlessRefused),
  ]);
  const counts = countsOf(grammar, receipts?.total ?? undefined, articles?.total);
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
