import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, type Entry, empty, listing, pager, time } from "../../../doors/web/parts.js";
import { problemOf } from "../../../doors/web/problems.js";
import { serverList } from "../../../doors/web/row-views.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import type { Report } from "../merge.js";
import { titleOf, whyNotFetchable } from "../openapi/origin.js";
import type { OriginView } from "../rows/origins.js";
import { countsOf, isDryRun } from "./report.js";

const PAGE = 50;

export async function listScreen(context: PageContext): Promise<Screen> {
  const holding = context.query("holding");
  const view = await context.read("DIR_UPSTREAMS", {
    limit: PAGE,
    cursor: context.query("cursor"),
    holding,
    brief: true,
  });
  const { origins } = await context.read("DIR_ORIGINS");
  const servers =
    holding && view.total === 0
      ? empty("No changes are held")
      : [
          serverList(context, view),
          view.total > PAGE && pager(context, view.next, counted(view.total, "server")),
        ];
  const descriptions =
    origins.length === 0
      ? empty(
          "No API descriptions",
          html`<a href="${context.link("import")}">Import one</a>, and it can be synced from here.`,
        )
      : listing(
          origins.map((origin) => ({
            title: descriptionLink(context, origin),
            aside: counted(origin.rows, "row"),
            detail: origin.synced_at && html`Synced ${time(origin.synced_at)}`,
          })),
        );
  const sync = actionForm({
    id: "sync-all",
    action: "upstreams-sync",
    buttons: [button("Sync all"), button("Dry run", { choice: "dry" })],
  });
  return {
    title: "Upstreams",
    lead: "The MCP servers and API descriptions that rows come from.",
    tools: html`<a class="button primary" href="${context.link("import")}">Import</a>`,
    main: holding
      ? card("With held changes", servers, html`<a href="${context.link("upstreams")}">Show all</a>`)
      : [
          html`<div class="columns">${card("MCP servers", servers)}${card("API descriptions", descriptions)}</div>`,
          view.total + origins.length > 0 && sync,
        ],
  };
}

const descriptionLink = (context: PageContext, origin: OriginView): Html =>
  html`<a href="${context.link(["upstreams", "-", "description"], { source: origin.source })}">${origin.provider} <span class="quiet">· ${titleOf(origin)}</span></a>`;

export const syncAll: Action = async (context, fields) => {
  const dry_run = isDryRun(fields);
  const { upstreams } = await context.read("DIR_UPSTREAMS", { brief: true });
  const entries = await Promise.all(
    upstreams.map(({ name }) =>
      entryOf(
        html`<a href="${context.link(["upstreams", name])}">${name}</a>`,
        context.call("DIR_SYNC", { name, dry_run }),
      ),
    ),
  );
  // One at a time, since a description can take much memory.
  for (const origin of (await context.read("DIR_ORIGINS")).origins) {
    const [title, obstacle] = [descriptionLink(context, origin), whyNotFetchable(origin)];
    entries.push(
      obstacle
        ? { title: html`${title} ${badge("passed over")}`, detail: obstacle }
        : await entryOf(title, context.call("DIR_ORIGIN_SYNC", { source: origin.source, dry_run })),
    );
  }
  return {
    show: card(dry_run ? "Dry run: nothing was written" : "What the sync did", listing(entries)),
    refresh: true,
    repeatable: true,
  };
};

async function entryOf(title: Content, syncing: Promise<Report & { held?: unknown[] }>): Promise<Entry> {
  try {
    return { title: html`${title} ${countsOf(await syncing)}` };
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    return { title: html`${title} ${badge("failed")}`, detail: problemOf(error).message };
  }
}
