import { html } from "hono/html";
import { filterForm, input } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import { badge, empty, pager, region, rowLink, table } from "../../../doors/web/parts.js";
import type { PageContext, Screen } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { Browsed } from "../rows/browse.js";
import { bulkForm, tickAll, tickBox } from "./bulk.js";
import { chosenIn, facetList } from "./facets.js";

export async function listScreen(context: PageContext): Promise<Screen> {
  const [q, chosen] = [context.query("q"), chosenIn(context)];
  let page: Browsed;
  try {
    page = await context.readUntyped<Browsed>("DIR_BROWSE", {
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
      ? rowTable(context, page)
      : empty("No row matches", html`Try other words, or take a filter off. ${showAll}.`);
  return {
    title: "Directory",
    lead: isNarrowed
      ? html`${counted(page.total, "row")} found. ${showAll}`
      : `${counted(page.total, "row")}: all that an agent can call here.`,
    tools: html`<a class="button" href="${context.link(["directory", "-", "missed"])}">Missed searches</a><a class="button" href="${context.link(["directory", "-", "new"])}">New row</a><a class="button primary" href="${context.link("import")}">Import</a>`,
    main: html`${filterForm(context, "directory", search)}
<div class="browse">${region("facets", facetList(context, page))}<div class="card">${bulkForm}${region("rows", rows)}</div></div>`,
  };
}

function rowTable(context: PageContext, { rows, next, total }: Browsed): Html {
  const first = (next ?? total) - rows.length + 1;
  return html`${table<Browsed["rows"][number]>("Rows", rows, [
    { label: tickAll, cell: tickBox },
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
