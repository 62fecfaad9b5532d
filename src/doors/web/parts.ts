import { html } from "hono/html";
import { type Json, stringifyJson } from "../../kernel/json.js";
import { linesOfCode } from "../../util/code-lines.js";
import type { Content, Html } from "./layout.js";
import type { PageContext } from "./page.js";

const MOST_SHOWN_CHARS = 20_000;

type Tone = "good" | "bad" | "wait" | "busy" | "plain";
const STATES_BY_TONE: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["ok", "green", "completed", "active", "passed", "accepted"],
  bad: ["failed", "red", "denied", "refused", "failing", "interrupted", "destructive"],
  wait: ["pending", "paused", "needs_owner", "repair_required", "held", "could_not_run", "sensitive"],
  busy: ["running", "leased", "starting"],
};

/** A state in words. Its colour only repeats them. */
export function badge(state: string, tone?: Tone): Html {
  const [found = "plain"] = Object.entries(STATES_BY_TONE).find(([, states]) => states.includes(state)) ?? [];
  return html`<span class="badge ${tone ?? found}">${state.replaceAll("_", " ")}</span>`;
}

/** Cards or other parts, one beneath another, under a name that styles and links can use. */
export const region = (id: string, content: Content): Html =>
  html`<div id="${id}" data-region>${content}</div>`;

export const card = (title: Content, body: Content, tools?: Content): Html =>
  html`<section class="card"><header><h2>${title}</h2>${tools && html`<div class="row">${tools}</div>`}</header>${body}</section>`;

export const empty = (title: string, advice?: Content): Html =>
  html`<div class="empty"><p><strong>${title}</strong></p>${advice && html`<p>${advice}</p>`}</div>`;

export interface Column<Item> {
  label: Content;
  cell(item: Item): Content;
  /** `wide` takes the spare room and wraps, `number` aligns right, and `minor` is left out on a phone. */
  look?: ("wide" | "number" | "minor")[];
}

/** One that is wider than the window scrolls by itself, which a keyboard can do once it has the focus. */
export function table<Item>(caption: string, items: Item[], offered: (Column<Item> | false)[]): Html {
  const columns = offered.filter((column) => column !== false);
  const classOf = ({ look = [] }: Column<Item>): string => look.join(" ");
  return html`<div class="scrolls" role="group" aria-label="${caption}" tabindex="0"><table><caption class="unseen">${caption}</caption>
<thead><tr>${columns.map((column) => html`<th scope="col" class="${classOf(column)}">${column.label}</th>`)}</tr></thead>
<tbody>${items.map((item) => html`<tr>${columns.map((column) => html`<td class="${classOf(column)}">${column.cell(item)}</td>`)}</tr>`)}</tbody></table></div>`;
}

export interface Entry {
  title: Content;
  aside?: Content;
  detail?: Content | null;
}

export const listing = (entries: Entry[]): Html =>
  html`<ul class="listing">${entries.map(
    ({ title, aside, detail }) =>
      html`<li><div>${title}${detail && html`<p class="quiet">${detail}</p>`}</div><span class="quiet">${aside}</span></li>`,
  )}</ul>`;

/** Names and values. One with no value is left out. */
export const facts = (pairs: Record<string, Content | null>): Html =>
  html`<dl class="facts">${Object.entries(pairs).map(([name, value]) => value && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;

/** Text or JSON, cut at a length that a page can hold. HTML drops the line end after the opening tag. */
export function code(value: Json): Html {
  const text = typeof value === "string" ? value : stringifyJson(value, 2);
  const rest = text.length - MOST_SHOWN_CHARS;
  return html`<pre tabindex="0">\n${text.slice(0, MOST_SHOWN_CHARS)}</pre>${
    rest > 0 && html`<p class="quiet">${rest.toLocaleString("en")} more characters are not shown.</p>`
  }`;
}

/** A page can hold this many lines as elements. The rest are shown too, under one number. */
const MOST_NUMBERED_LINES = 2000;

/** A script, whole and with its lines numbered. */
export function numberedCode(source: string, marked?: number): Html {
  const lines = linesOfCode(source);
  const rest = lines.splice(MOST_NUMBERED_LINES);
  const shown = [...lines, ...(rest.length > 0 ? [rest.join("\n")] : [])].map((line, index) =>
    index + 1 === marked ? html`<mark>${line}\n</mark>` : html`<span>${line}\n</span>`,
  );
  return html`<pre class="numbered">${shown}</pre>`;
}

export const copyable = (label: string, text: string): Html =>
  html`<div class="copyable"><div class="row"><span>${label}</span><button type="button" data-copy aria-label="Copy: ${label}">Copy</button></div><pre tabindex="0">\n${text}</pre></div>`;

export const tabs = (label: string, links: { label: Content; address: string; current: boolean }[]): Html =>
  html`<nav class="tabs" aria-label="${label}">${links.map(
    (link) => html`<a href="${link.address}"${link.current && html` aria-current="page"`}>${link.label}</a>`,
  )}</nav>`;

export function pager(
  context: PageContext,
  next: string | number | null | undefined,
  summary?: Content,
): Html {
  return html`<div class="pager"><span>${summary}</span><span class="row">${
    context.query("cursor") && html`<a class="button" href="${context.relink({})}">First page</a>`
  }${next !== null && next !== undefined && html`<a class="button" href="${context.relink({ cursor: next })}">Next page</a>`}</span></div>`;
}

/** The browser rewrites it in the reader's own zone. */
export const time = (at: string): Html =>
  html`<time datetime="${at}" title="${at}">${at.slice(0, 19).replace("T", " ")} UTC</time>`;

export const duration = (ms: number | null | undefined): string =>
  ms === null || ms === undefined
    ? ""
    : ms >= 1000
      ? `${(ms / 1000).toFixed(1)} s`
      : `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms`;

export const rowLink = (context: PageContext, key: string): Html =>
  html`<a class="key" href="${context.link(["directory", key])}">${key}</a>`;

export const receiptLink = (
  context: PageContext,
  id: string,
  label: Content = `inv_…${id.slice(-6)}`,
): Html => html`<a class="key" href="${context.link(["receipts", id])}">${label}</a>`;

export const notices = (warnings: string[]): Content =>
  warnings.map((warning) => html`<p class="notice">${warning}</p>`);

export const heldNotice = (context: PageContext, receipt: string): Html =>
  html`<p class="notice"><strong>It is waiting for approval,</strong> and nothing has changed yet. It runs once it is approved: <a href="${context.link(["receipts", receipt])}">follow it here</a>.</p>`;

export const taskLink = (context: PageContext, id: string, label: Content = id): Html =>
  html`<a href="${context.link(["work", "task", id])}">${label}</a>`;
