import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import {
  badge,
  card,
  type Entry,
  empty,
  listing,
  receiptLink,
  rowLink,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { serverList } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { Statistics } from "./chart.js";
import { figureLinks } from "./figures.js";

const EACH = 3;

type Kind = { heading: string; total: number; address: string; entries: Entry[] };

async function approvals(context: PageContext): Promise<Kind> {
  const filter = { state: "pending", whose: context.kind === "token" ? "decidable" : undefined };
  const { total, receipts } = await context.read("RECEIPT_LIST", {
    ...filter,
    limit: EACH,
  });
  return {
    heading: `${counted(total ?? 0, "call")} to approve`,
    total: total ?? 0,
    address: context.link("receipts", filter),
    entries: receipts.map(({ id, key, actor, actor_name, expires_at }) => ({
      title: receiptLink(context, id, key ?? undefined),
      detail: `Asked by ${actor_name ?? actor}`,
      aside: expires_at && html`until ${time(expires_at)}`,
    })),
  };
}

async function tasks(context: PageContext): Promise<Kind> {
  const filter = { state: "needs_owner" };
  const { total, tasks } = await context.read("WORK_LIST", {
    ...filter,
    limit: EACH,
  });
  return {
    heading: `${counted(total, "task")} to decide`,
    total,
    address: context.link("work", filter),
    entries: tasks.map(({ task_id, objective, reason }) => ({
      title: taskLink(context, task_id, openingOf(objective, 90)),
      detail: reason && openingOf(reason, 140),
    })),
  };
}

async function proposals(context: PageContext): Promise<Kind> {
  const { total } = await context.read("REVIEW_LIST", { limit: 1 });
  return {
    heading: `${counted(total, "suggestion")} to review`,
    total,
    address: context.link("inbox"),
    entries: [],
  };
}

async function heldChanges(context: PageContext): Promise<Kind[]> {
  const wanted = { holding: true, brief: true, limit: EACH };
  const { upstreams, total } = await context.read("DIR_UPSTREAMS", wanted);
  const kinds = upstreams.map(({ name, held_count }) => ({
    heading: `${counted(held_count, "held change")} from ${name}`,
    total: held_count,
    address: context.link(["upstreams", name]),
    entries: [],
  }));
  const others = total - kinds.length;
  const heading = `${counted(others, "more server")} with held changes`;
  return [
    ...kinds,
    { heading, total: others, address: context.link("upstreams", { holding: "true" }), entries: [] },
  ];
}

export async function waiting(context: PageContext): Promise<Html> {
  const all = await Promise.all([
    approvals(context).catch(ifOutOfReach),
    context.kind === "owner" ? tasks(context) : [],
    proposals(context).catch(ifOutOfReach),
    heldChanges(context).catch(ifOutOfReach),
  ]);
  const kinds = all.flatMap((kind) => kind ?? []).filter(({ total }) => total > 0);
  const sum = kinds.reduce((count, { total }) => count + total, 0);
  if (sum === 0)
    return card("Waiting for you", empty("Nothing waits", "Whatever needs your decision shows here."));
  return card(
    "Waiting for you",
    kinds.map(
      ({ heading, address, entries }) =>
        html`<div class="kind"><h3><a href="${address}">${heading}</a></h3>${entries.length > 0 && listing(entries)}</div>`,
    ),
    html`<span class="waits">${badge(sum.toLocaleString("en"), "wait")}</span>`,
  );
}

const MOST_RED_ROWS = 5;
const MOST_SERVERS = 8;

export async function redRows(context: PageContext): Promise<Html> {
  const filter = { test_state: "red" };
  const { total, rows } = await context.read("DIR_BROWSE", { ...filter, limit: MOST_RED_ROWS });
  if (total === 0) return card("Red rows", empty("No row is red", "A row turns red when its test fails."));
  return card(
    "Red rows",
    listing(
      rows.map((row) => ({
        title: rowLink(context, row.key),
        detail: openingOf(row.what, 100),
      })),
    ),
    html`<a href="${context.link("directory", filter)}">${counted(total, "red row")}</a>`,
  );
}

export async function failingRows(
  context: PageContext,
  { failing, period }: Statistics,
): Promise<Html | false> {
  const link = await figureLinks(context, period);
  return (
    failing.length > 0 &&
    card(
      `Failing most in the last ${period}`,
      listing(
        failing.map(({ key, failures, last_error }) => ({
          title: html`<span class="key">${link(key || "(no key)", "failures", key ? { key } : { keyless: "true" })}</span> ${last_error && badge(last_error, "plain")}`,
          aside: counted(failures, "failure"),
        })),
      ),
    )
  );
}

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
