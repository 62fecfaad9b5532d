import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import { badge, card, duration, empty, receiptLink, table, time } from "../../../doors/web/parts.js";
import { labelOfState, namesOf } from "../../../doors/web/row-views.js";
import type { PageContext, Screen } from "../../../doors/web/screen.js";
import type { Summary } from "../../receipts/pages/receipt.js";
import { receiptsAbout } from "./receipts-about.js";
import { readRow, rowFrame } from "./row-frame.js";
import { versionsOf } from "./versions.js";

const SHOWN = 10;

export async function historyScreen(context: PageContext): Promise<Screen> {
  const row = await readRow(context);
  const { key } = row;
  const [versions, calls, tests] = await Promise.all([
    versionsOf(context, key),
    callsOf(context, key),
    testsOf(context, key),
  ]);
  const all = html`<a href="${context.link("receipts", { key })}">All its receipts</a>`;
  return rowFrame(
    context,
    row,
    "history",
    html`<div class="columns"><div>${card("Latest calls", calls, all)}${card("Tests", tests)}</div><div>${card("Versions", versions)}</div></div>`,
  );
}

async function callsOf(context: PageContext, key: string): Promise<Content> {
  const { receipts } = await context.readUntyped<{ receipts: Summary[] }>("RECEIPT_LIST", {
    key,
    limit: SHOWN,
    count: false,
  });
  if (receipts.length === 0) return empty("No calls yet", "Try it from the Use tab.");
  const nameOf = await namesOf(
    context,
    receipts.map(({ actor }) => actor),
  );
  return table("Latest calls", receipts, [
    { label: "When", cell: ({ id, at }) => receiptLink(context, id, time(at)) },
    { label: "By", look: ["wide", "minor"], cell: ({ actor }) => nameOf(actor) },
    { label: "Took", look: ["number", "minor"], cell: ({ ms }) => duration(ms) },
    { label: "Outcome", cell: (receipt) => badge(labelOfState(receipt)) },
  ]);
}

async function testsOf(context: PageContext, key: string): Promise<Content> {
  const wanted = { rows: ["DIR_TEST"], fields: "verdict: test_state, reason: failures[0]", most: SHOWN };
  const { found: tests, isPartial } = await receiptsAbout<{ verdict: string; reason: string | null }>(
    context,
    key,
    wanted,
  );
  if (tests.length === 0)
    return empty(
      "No recent tests",
      isPartial
        ? html`<a href="${context.link("receipts", { key: "DIR_TEST", q: key })}">Search the earlier ones</a>`
        : "Test it from the Use tab.",
    );
  return table("Tests", tests, [
    { label: "When", cell: ({ id, at }) => receiptLink(context, id, time(at)) },
    { label: "Why", look: ["wide"], cell: ({ reason }) => reason ?? "It answered, and no check failed." },
    { label: "Verdict", cell: ({ verdict }) => badge(verdict) },
  ]);
}
