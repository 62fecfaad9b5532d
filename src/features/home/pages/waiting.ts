import { html } from "hono/html";
import type { Feedback } from "../../articles/views.js";
import { counted } from "../../../util/wording.js";
import type { UpstreamsView } from "../../import/rows/upstreams.js";
import type { Html } from "../../../doors/web/layout.js";
import { openingOf } from "../../../doors/web/wording.js";
import { badge, card, empty, receiptLink, taskLink, time } from "../../../doors/web/parts.js";
import type { Desk } from "../../../doors/web/screen.js";
import { type Entry, listing } from "./listing.js";

const EACH = 3;

type Page<Name extends string, Item> = { total: number } & Record<Name, Item[]>;
type Kind = { heading: string; total: number; address: string; entries: Entry[] };

async function approvals(desk: Desk): Promise<Kind> {
  type Pending = { id: string; key: string; expires_at?: string };
  const filter = { state: "pending" };
  const { total, receipts } = await desk.read<Page<"receipts", Pending>>("RECEIPT_LIST", {
    ...filter,
    limit: EACH,
  });
  return {
    heading: `${counted(total, "call")} to approve`,
    total,
    address: desk.link("receipts", filter),
    entries: receipts.map(({ id, key, expires_at }) => ({
      title: receiptLink(desk, id, key),
      aside: expires_at && html`until ${time(expires_at)}`,
    })),
  };
}

async function tasks(desk: Desk): Promise<Kind> {
  type Stuck = { task_id: string; objective: string; reason: string | null };
  const filter = { state: "needs_owner" };
  const { total, tasks } = await desk.read<Page<"tasks", Stuck>>("WORK_LIST", { ...filter, limit: EACH });
  return {
    heading: `${counted(total, "task")} to decide`,
    total,
    address: desk.link("work", filter),
    entries: tasks.map(({ task_id, objective, reason }) => ({
      title: taskLink(desk, task_id, openingOf(objective, 90)),
      detail: reason && openingOf(reason, 140),
    })),
  };
}

async function proposals(desk: Desk): Promise<Kind> {
  const { total } = await desk.read<Page<"proposals", Feedback>>("REVIEW_LIST", { limit: 1 });
  return {
    heading: `${counted(total, "proposal")} to review`,
    total,
    address: desk.link("inbox"),
    entries: [],
  };
}

async function heldChanges(desk: Desk): Promise<Kind[]> {
  const wanted = { holding: true, brief: true, limit: EACH };
  const { upstreams, total } = await desk.read<UpstreamsView>("DIR_UPSTREAMS", wanted);
  const kinds = upstreams.map(({ name, held_count }) => ({
    heading: `${counted(held_count, "held change")} from ${name}`,
    total: held_count,
    address: desk.link(["upstreams", name]),
    entries: [],
  }));
  const others = total - kinds.length;
  const heading = `${counted(others, "more server")} with held changes`;
  return [
    ...kinds,
    { heading, total: others, address: desk.link("upstreams", { holding: "true" }), entries: [] },
  ];
}

export async function waiting(desk: Desk): Promise<Html> {
  const all = await Promise.all([approvals(desk), tasks(desk), proposals(desk), heldChanges(desk)]);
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
