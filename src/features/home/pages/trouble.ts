import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import { badge, card, empty, listing, rowLink } from "../../../doors/web/parts.js";
import { serverList } from "../../../doors/web/row-views.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { Statistics } from "../../receipts/statistics-periods.js";
import { SHOWN } from "./listing.js";

const MOST_SERVERS = 8;

export async function redRows(context: PageContext): Promise<Html> {
  const filter = { test_state: "red" };
  const { total, rows } = await context.readUntyped<{ total: number; rows: { key: string; what: string }[] }>(
    "DIR_LIST",
    { ...filter, brief: true, limit: SHOWN },
  );
  if (total === 0) return card("Red rows", empty("No row is red", "A row turns red when its test fails."));
  return card(
    "Red rows",
    listing(rows.map(({ key, what }) => ({ title: rowLink(context, key), detail: openingOf(what, 100) }))),
    html`<a href="${context.link("directory", filter)}">${counted(total, "red row")}</a>`,
  );
}

export const failingRows = (context: PageContext, { failing, period }: Statistics): Html | false =>
  failing.length > 0 &&
  card(
    `Failing most in the last ${period}`,
    listing(
      failing.map(({ key, failures, last_error }) => ({
        title: html`<a class="key" href="${context.link("receipts", { key, state: "failed" })}">${key || "(no key)"}</a> ${last_error && badge(last_error, "plain")}`,
        aside: counted(failures, "failure"),
      })),
    ),
  );

export async function upstreamHealth(context: PageContext): Promise<Html> {
  const view = await context.read("DIR_UPSTREAMS", {
    limit: MOST_SERVERS,
    brief: true,
  });
  return card(
    "Upstream servers",
    serverList(context, view),
    view.next !== null && html`<a href="${context.link("upstreams")}">All ${view.total}</a>`,
  );
}
