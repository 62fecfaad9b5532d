import { html } from "hono/html";
import { fieldRow, filterForm, input, select } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  duration,
  empty,
  listing,
  pager,
  receiptLink,
  region,
  table,
  time,
} from "../../../doors/web/parts.js";
import { ifOutOfReach, meets } from "../../../doors/web/reach.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { labelOfToken } from "../../../kernel/authority/names.js";
import { labelOfState, type ReceiptSummary } from "../../../kernel/ledger/receipt-view.js";
import { RECEIPT_STATES } from "../../../kernel/store/schema.js";
import { counted } from "../../../util/wording.js";
import { ALL_CALLS } from "../rights.js";
import { PERIODS, startOfPeriod } from "../tally.js";
import { keyOf } from "./receipt.js";

const PAGE = 50;
const SPANS: [span: string, label: string][] = [
  ["15", "Last 15 minutes"],
  ...PERIODS.map((period): [string, string] => [period, `Last ${period}`]),
];
const MORE_FILTERS = ["task", "parent", "since", "until"];

export async function receiptsScreen(context: PageContext): Promise<Screen> {
  const given = (name: string): string | undefined => context.query(name)?.trim() || undefined;
  // The overview's figures link here, with the same period and the same idea of what counts.
  const figure = given("counted");
  const filters = {
    ...Object.fromEntries(
      ["q", "actor", "counted", "keyless", ...MORE_FILTERS].map((name) => [name, given(name)]),
    ),
    key: figure ? context.query("key") : given("key"),
    state: given("state") ?? given("outcome"),
    since: given("since") ?? startOf(given("within")),
  };
  const isHeld = filters.state === "pending";
  const cursor = given("cursor");
  const seesAll = await meets(context, ALL_CALLS);
  const whose = given("whose") ?? (seesAll ? "all" : "own");
  const { receipts, next, total } = await context.read("RECEIPT_LIST", {
    ...filters,
    whose,
    cursor,
    limit: PAGE,
    count: figure !== undefined || isHeld,
  });
  const nameOf = await namesOf(context, [given("actor"), ...receipts.map(({ actor }) => actor)]);
  const nothing =
    next !== null
      ? empty("Nothing in the receipts searched so far", "The next page searches further back.")
      : Object.values(filters).some(Boolean)
        ? empty(
            "No receipt matches",
            html`A row's key must be given whole. <a href="${context.link("receipts")}">Clear the filters</a>`,
          )
        : empty(
            "No calls yet",
            html`Each call appears here as it is made. <a class="shortcut" href="${context.link(["directory", "ECHO"])}">Try one</a>`,
          );
  const list = html`<div class="card">${receipts.length > 0 ? (isHeld ? heldList : tableOf)(context, receipts, nameOf) : nothing}${(receipts.length > 0 || next !== null) && pager(context, next, total === null ? "Newest first" : `${counted(total, "receipt")}, newest first`)}</div>`;
  return {
    title: "Receipts",
    lead:
      figure && total !== null
        ? html`${counted(total, figure.slice(0, -1))}${given("keyless") && " that named no row"}, as the overview counts them. <a href="${context.link("receipts")}">Show all receipts</a>`
        : whose === "decidable"
          ? "Held calls that wait for your decision."
          : isHeld
            ? "Calls that wait for approval."
            : seesAll
              ? "Every call, whoever made it and however it ended."
              : "Your calls, however they ended.",
    // A search reads payloads, and a span of time may take thousands of receipts to find.
    costly: ["q", "within", "since", "until", "counted"].some(given),
    main: html`${await filtersOf(context, nameOf, seesAll)}${region("receipts", list)}`,
  };
}

function startOf(span?: string): string | undefined {
  const period = PERIODS.find((name) => name === span);
  if (period) return startOfPeriod(period);
  return /^\d{1,6}$/.test(span ?? "")
    ? new Date(Date.now() - Number(span) * 60_000).toISOString()
    : undefined;
}

const heldList = (context: PageContext, receipts: ReceiptSummary[], nameOf: NameOf): Content =>
  listing(
    receipts.map((receipt) => ({
      title: receiptLink(context, receipt.id, keyOf(receipt)),
      detail: html`Asked by <bdi>${nameOf(receipt.actor)}</bdi> at ${time(receipt.at)}`,
      aside: html`<a class="button" href="${context.link(["receipts", receipt.id])}">Review</a>`,
    })),
  );

const tableOf = (context: PageContext, receipts: ReceiptSummary[], nameOf: NameOf): Content =>
  table("Receipts", receipts, [
    { label: "State", cell: (receipt) => badge(labelOfState(receipt)) },
    {
      label: "Row",
      look: ["wide"],
      cell: (receipt) =>
        html`${receiptLink(context, receipt.id, keyOf(receipt))} <span class="quiet">${[receipt.parent && "step", receipt.error !== receipt.state && receipt.error].filter(Boolean).join(" · ")}</span>`,
    },
    {
      label: "Caller",
      look: ["minor"],
      cell: ({ actor }) =>
        html`<a class="caller" dir="auto" href="${context.relink({ actor })}">${nameOf(actor)}</a>`,
    },
    { label: "Took", look: ["number", "minor"], cell: ({ ms }) => duration(ms) },
    { label: "When", look: ["number"], cell: ({ at }) => time(at) },
  ]);

async function filtersOf(context: PageContext, nameOf: NameOf, seesAll: boolean): Promise<Content> {
  const value = (name: string): { value?: string } => ({ value: context.query(name) });
  const listed = await context.read("TOKEN_LIST", { kind: "plain", limit: PAGE }).catch(ifOutOfReach);
  const callers = new Map([
    ["", "Anyone"],
    ["owner", "owner"],
  ]);
  if (context.kind === "token") callers.set(context.actor, context.name);
  for (const token of listed?.tokens ?? []) callers.set(token.id, labelOfToken(token));
  const actor = context.query("actor");
  if (actor) callers.set(actor, nameOf(actor));
  const moment = (name: string, label: string): Content =>
    input(name, label, { type: "datetime-local", value: asUtcField(context.query(name)) });
  return filterForm(context, "receipts", [
    input("q", "Search", {
      ...value("q"),
      type: "search",
      placeholder: context.kind === "owner" ? "Words in the arguments or result" : "Words in your own calls",
    }),
    input("key", "Row", { ...value("key"), placeholder: "Any key" }),
    select("state", "State", [["", "Any"], ...RECEIPT_STATES], {
      value: context.query("state") ?? context.query("outcome"),
    }),
    ["whose", "counted", "keyless"].map(
      (name) =>
        context.query(name) && html`<input type="hidden" name="${name}" value="${context.query(name)}">`,
    ),
    seesAll && select("actor", "Caller", [...callers], { value: actor }),
    select("within", "Time", [["", "Any"], ...SPANS], value("within")),
    html`<details${MORE_FILTERS.some((name) => context.query(name)) && html` open`}><summary>More filters</summary>${fieldRow(
      input("task", "Task", value("task")),
      input("parent", "Steps of receipt", value("parent")),
      moment("since", "From (UTC)"),
      moment("until", "Before (UTC)"),
    )}</details>`,
  ]);
}

/** The control takes neither a zone nor a bare date, and a link may bring either. */
function asUtcField(text = ""): string | undefined {
  const at = new Date(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
  return Number.isNaN(at.getTime()) ? undefined : at.toISOString().slice(0, 19);
}
