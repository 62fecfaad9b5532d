import { html } from "hono/html";
import type { Html } from "../../../doors/web/layout.js";
import {
  badge,
  card,
  type Entry,
  empty,
  listing,
  receiptLink,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import { counted } from "../../../util/wording.js";
import type { Feedback } from "../../articles/views.js";
import type { UpstreamsView } from "../../import/mcp/listing.js";

const EACH = 3;

type Page<Name extends string, Item> = { total: number } & Record<Name, Item[]>;
type Kind = { heading: string; total: number; address: string; entries: Entry[] };

async function approvals(context: PageContext): Promise<Kind> {
  type Pending = { id: string; key: string; expires_at?: string };
  const filter = { state: "pending" };
  const { total, receipts } = await context.readUntyped<Page<"receipts", Pending>>("RECEIPT_LIST", {
    ...filter,
    limit: EACH,
  });
  return {
    heading: `${counted(total, "call")} to approve`,
    total,
    address: context.link("receipts", filter),
    entries: receipts.map(({ id, key, expires_at }) => ({
      title: receiptLink(context, id, key),
      aside: expires_at && html`until ${time(expires_at)}`,
    })),
  };
}

async function tasks(context: PageContext): Promise<Kind> {
  type Stuck = { task_id: string; objective: string; reason: string | null };
  const filter = { state: "needs_owner" };
  const { total, tasks } = await context.readUntyped<Page<"tasks", Stuck>>("WORK_LIST", {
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
  const { total } = await context.readUntyped<Page<"proposals", Feedback>>("REVIEW_LIST", { limit: 1 });
  return {
    heading: `${counted(total, "proposal")} to review`,
    total,
    address: context.link("inbox"),
    entries: [],
  };
}

async function heldChanges(context: PageContext): Promise<Kind[]> {
  const wanted = { holding: true, brief: true, limit: EACH };
  const { upstreams, total } = await context.readUntyped<UpstreamsView>("DIR_UPSTREAMS", wanted);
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
    approvals(context),
    tasks(context),
    proposals(context),
    heldChanges(context),
  ]);
  const kinds = all.flat().filter(({ total }) => total > 0);
  const sum = kinds.reduce((count, { total }) => count + total, 0);
  if (sum === 0)
    return card("Waiting for you", empty("Nothing waits", "Whatever needs your decision shows here."));
  return card(
    "Waiting for you",
    kinds.map(
      ({ heading, address, entries }) =>
        html`<div class="kind"><h3><a href="${address}">${heading}</a></h3>${entries.length > 0 && listing(entries)}</div>`,
    ),
    badge(sum.toLocaleString("en"), "wait"),
  );
}
