import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { rowItems } from "../../../doors/web/dependents.js";
import { actionForm, button, filterForm, input } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, empty, pager, region, rowLink, table } from "../../../doors/web/parts.js";
import { problemOf, refusal } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { openingOf } from "../../../doors/web/wording.js";
import { errorOf } from "../../../kernel/answer.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { hashJson } from "../../../kernel/hash.js";
import { TIERS } from "../../../kernel/row.js";
import { counted } from "../../../util/wording.js";
import type { Facet, FacetCount } from "../rows/browse.js";
import { deletedRowsAddress } from "./row-frame.js";

type Browsed = RowResult<"DIR_BROWSE">;

export async function listScreen(context: PageContext): Promise<Screen> {
  const [q, chosen] = [context.query("q"), chosenIn(context)];
  let page: Browsed;
  try {
    page = await context.read("DIR_BROWSE", {
      q,
      ...chosen,
      cursor: context.query("cursor"),
    });
  } catch (error) {
    if (!(error instanceof GrammarError && error.code === "disabled")) throw error;
    const advice = html`This list is read from it. <a href="${context.link(["directory", "DIR_BROWSE", "edit"])}">Enable it again</a>.`;
    return { title: "Directory", main: empty("DIR_BROWSE is disabled", advice) };
  }
  const isNarrowed = q !== undefined || Object.keys(chosen).length > 0;
  const showAll = html`<a href="${context.link("directory")}">Show all rows</a>`;
  const search = html`${input("q", "Search", { type: "search", value: q, placeholder: "A key, or a few words about the job" })}${Object.entries(
    chosen,
  ).map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`)}`;
  const rows =
    page.rows.length > 0
      ? rowTable(context, page, await context.mayCall("DIR_PATCH"))
      : empty(
          "No row matches",
          html`Try other words, or take a filter off. ${showAll}.${q && (await offerMeaning(context))}`,
        );
  return {
    title: "Directory",
    lead: isNarrowed
      ? html`${counted(page.total, "row")} found. ${showAll}`
      : `${counted(page.total, "row")}: all that ${context.kind === "owner" ? "an agent" : "you"} can call here.`,
    tools: html`<a class="button" href="${context.link(["directory", "-", "missed"])}">Missed searches</a><a class="button" href="${context.link(["directory", "-", "new"])}">New row</a><a class="button primary" href="${context.link("import")}">Import</a>`,
    main: html`${filterForm(context, "directory", search)}
<div class="browse">${region("facets", facetList(context, page))}<div class="card">${bulkForm}${region("rows", rows)}</div></div>
${context.kind === "owner" && html`<p><a href="${deletedRowsAddress(context)}">Deleted rows</a></p>`}`,
  };
}

async function offerMeaning(context: PageContext): Promise<Content> {
  const status = await context.read("DIR_EMBEDDINGS", {}).catch(() => undefined);
  return (
    status?.state === "off" &&
    status.installable &&
    html` To search by meaning too, run <code>grammar embeddings install</code> on the server's computer.`
  );
}

function rowTable(context: PageContext, { rows, next, total }: Browsed, canTick: boolean): Html {
  const first = (next ?? total) - rows.length + 1;
  return html`${table<Browsed["rows"][number]>("Rows", rows, [
    canTick && { label: selectAll, cell: rowCheckbox },
    {
      label: "Row",
      look: ["wide"],
      cell: ({ key, enabled, effect, what, needs }) =>
        html`${rowLink(context, key)} ${!enabled && badge("disabled", "wait")} ${effect === "destructive" && badge(effect)}<p class="quiet">${openingOf(what, 140)}${needs && ` Needs ${needs.join(" and ")}.`}</p>`,
    },
    { label: "Provider", look: ["minor"], cell: ({ provider }) => openingOf(provider, 16) },
    { label: "Tier", look: ["minor"], cell: ({ tier }) => tier },
    {
      label: "Test",
      cell: ({ test_state, needs }) => (needs ? badge("needs secret", "wait") : badge(test_state)),
    },
  ])}${pager(context, next, `${first.toLocaleString("en")}–${(next ?? total).toLocaleString("en")} of ${total.toLocaleString("en")}`)}`;
}

const VALUES_SHOWN = 6;

const LABELS: Record<Facet, string> = {
  provider: "Provider",
  ontology: "Job",
  tier: "Tier",
  test_state: "Test",
  effect: "Effect",
  type: "Type",
  enabled: "State",
};
const FACETS = Object.keys(LABELS) as Facet[];

/** The facets that the address sets. */
const chosenIn = (context: PageContext): Record<string, string> =>
  Object.fromEntries(FACETS.map((facet) => [facet, context.query(facet)]).filter(([, value]) => value));

const facetList = (context: PageContext, { facets, total }: Browsed): Html =>
  html`<nav class="facets" aria-label="Filters">${FACETS.map((facet) => group(context, facet, facets[facet], total))}</nav>`;

function group(context: PageContext, facet: Facet, counts: FacetCount[], total: number): Content {
  const chosen = context.query(facet)?.toLowerCase();
  const isChosen = ({ value }: FacetCount): boolean => String(value) === chosen;
  const link = (entry: FacetCount): Html => {
    const value = String(entry.value);
    const label = facet === "enabled" ? ({ true: "enabled", false: "disabled" }[value] ?? value) : value;
    return html`<a href="${context.relink({ [facet]: isChosen(entry) ? null : value })}"${isChosen(entry) && html` aria-current="true"`}><span>${label}</span> <span class="count">${entry.count.toLocaleString("en")}</span></a>`;
  };
  const shown = counts.slice(0, VALUES_SHOWN);
  // The chosen value stays in sight even when it is rare or matches nothing, so that it can be taken off.
  if (chosen && !shown.some(isChosen)) shown.push({ value: chosen, count: total });
  const folded = counts.slice(VALUES_SHOWN).filter((entry) => !isChosen(entry));
  return (
    shown.length > 0 &&
    html`<section><h2>${LABELS[facet]}</h2>${shown.map(link)}${
      folded.length > 0 &&
      html`<details><summary>${folded.length} more</summary>${folded.map(link)}</details>`
    }</section>`
  );
}

const selectAll = html`<input type="checkbox" data-all="row" aria-label="Tick every row on this page">`;

/** It carries the hash that was shown, so that a change made since is never overwritten. */
const rowCheckbox = ({ key, hash }: { key: string; hash: string }): Html =>
  html`<input type="checkbox" form="bulk" name="row" value="${key} ${hash}" aria-label="Tick ${key}">`;

const bulkForm = actionForm({
  id: "bulk",
  action: "rows-change",
  buttons: [
    html`<span class="quiet">Ticked rows</span><select name="tier" aria-label="Tier for the ticked rows">${TIERS.map((tier) => html`<option>${tier}</option>`)}</select>`,
    button("Set tier", { choice: "tier" }),
    button("Enable", { choice: "enable" }),
    button("Disable", { choice: "disable", look: "danger" }),
  ],
});

/** Names the flows that would fail, and gives each row's `expected_dependents`. */
async function agreeToDisable(
  context: PageContext,
  fields: Fields,
  keys: string[],
): Promise<Map<string, string>> {
  const hashes = new Map<string, string>();
  const flows = new Set<string>();
  for (const key of keys) {
    const found = await context.read("DIR_DEPENDENTS", { key, limit: 1000 }).catch(ifOutOfReach);
    if (!found) break;
    hashes.set(key, found.hash);
    for (const flow of found.keys) if (!keys.includes(flow)) flows.add(flow);
  }
  requireAgreement(fields, {
    question: `Disable ${counted(keys.length, "row")}?`,
    detail: "These flows fail when they come to one of them.",
    items: rowItems(hashJson([...hashes.values()]), [...flows].sort()),
    agree: "Disable them",
    danger: true,
  });
  return hashes;
}

export const changeRows: Action = async (context, fields) => {
  const ticked = new Map(fields.all("row").map((value) => value.split(" ") as [key: string, hash: string]));
  if (ticked.size === 0) throw refusal("No row is ticked. Tick the rows to change.");
  const choice = fields.text("choice");
  const change = choice === "tier" ? { tier: fields.text("tier") } : { enabled: choice === "enable" };
  const dependents =
    choice === "disable" ? await agreeToDisable(context, fields, [...ticked.keys()]) : undefined;
  const left: Html[] = [];
  for (const [key, expected_hash] of ticked) {
    const agreed = dependents?.get(key);
    const args = { key, expected_hash, ...change, ...(agreed && { expected_dependents: agreed }) };
    const answer = await context.dispatch({ key: "DIR_PATCH", args });
    if (answer.ok) continue;
    const reason =
      answer.error === "STALE"
        ? "It changed after this page showed it. Look at it, and tick it again."
        : problemOf(errorOf(answer)).message;
    left.push(html`<li>${rowLink(context, key)}: ${reason}</li>`);
  }
  const done = choice === "tier" ? `moved to ${fields.text("tier")}` : `${choice}d`;
  return {
    notice: `${counted(ticked.size - left.length, "row")} ${done}.`,
    show:
      left.length > 0 &&
      html`<div class="notice"><p><strong>${counted(left.length, "row")} not changed</strong></p><ul>${left}</ul></div>`,
    reset: true,
    refresh: true,
  };
};
