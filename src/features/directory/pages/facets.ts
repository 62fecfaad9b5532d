import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/screen.js";
import type { Browsed, Facet, FacetCount } from "../rows/browse.js";

const UNFOLDED = 6;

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
export const chosenIn = (context: PageContext): Record<string, string> =>
  Object.fromEntries(FACETS.map((facet) => [facet, context.query(facet)]).filter(([, value]) => value));

export const facetList = (context: PageContext, { facets, total }: Browsed): Html =>
  html`<nav class="facets" aria-label="Filters">${FACETS.map((facet) => group(context, facet, facets[facet], total))}</nav>`;

function group(context: PageContext, facet: Facet, counts: FacetCount[], total: number): Content {
  const chosen = context.query(facet)?.toLowerCase();
  const isChosen = ({ value }: FacetCount): boolean => String(value) === chosen;
  const link = (entry: FacetCount): Html => {
    const value = String(entry.value);
    const label = facet === "enabled" ? ({ true: "enabled", false: "disabled" }[value] ?? value) : value;
    return html`<a href="${context.relink({ [facet]: isChosen(entry) ? null : value })}"${isChosen(entry) && html` aria-current="true"`}><span>${label}</span> <span class="count">${entry.count.toLocaleString("en")}</span></a>`;
  };
  const shown = counts.slice(0, UNFOLDED);
  // The chosen value stays in sight even when it is rare or matches nothing, so that it can be taken off.
  if (chosen && !shown.some(isChosen)) shown.push({ value: chosen, count: total });
  const folded = counts.slice(UNFOLDED).filter((entry) => !isChosen(entry));
  return (
    shown.length > 0 &&
    html`<section><h2>${LABELS[facet]}</h2>${shown.map(link)}${
      folded.length > 0 &&
      html`<details><summary>${folded.length} more</summary>${folded.map(link)}</details>`
    }</section>`
  );
}
