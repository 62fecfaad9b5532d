import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, duration, empty, pager, receiptLink, table, time } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { namesOf } from "../../../doors/web/row-views.js";
import { isJsonObject, member, parseStored } from "../../../kernel/json.js";
import { labelOfState } from "../../../kernel/ledger/receipt-view.js";
import type { RowDefinition } from "../../../kernel/row.js";
import { type FieldTexts, textsOf } from "./draft.js";
import { fieldDifferences } from "./editor.js";
import { readRow, rowFrame } from "./row-frame.js";

const SHOWN = 10;

export async function historyScreen(context: PageContext): Promise<Screen> {
  const row = await readRow(context);
  const { key } = row;
  const [versions, calls, tests] = await Promise.all([
    versionsOf(context, key).catch(ifOutOfReach),
    callsOf(context, key),
    (await context.mayCall("DIR_TEST")) && testsOf(context, key),
  ]);
  const all = html`<a href="${context.link("receipts", { key })}">All its receipts</a>`;
  const screen = rowFrame(
    context,
    row,
    "history",
    html`<div class="columns"><div>${card("Latest calls", calls, all)}${tests && card("Tests", tests)}</div><div>${versions && card("Versions", versions)}</div></div>`,
  );
  // Finding its tests searches the receipts.
  return { ...screen, costly: true };
}

async function callsOf(context: PageContext, key: string): Promise<Content> {
  const { receipts } = await context.read("RECEIPT_LIST", {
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

type Test = { id: string; at: string; verdict: string; reason: string | undefined };

/** The search also finds tests that only mention the key. `isPartial` says that those may have hidden others. */
async function latestTests(
  context: PageContext,
  key: string,
): Promise<{ tests: Test[]; isPartial: boolean }> {
  const { receipts, next } = await context.read("RECEIPT_LIST", {
    key: "DIR_TEST",
    state: "ok",
    q: key,
    limit: 2 * SHOWN,
  });
  const tests: Test[] = [];
  for (const { id, at } of receipts.toSorted((first, second) => second.at.localeCompare(first.at))) {
    const select = "{key: key, verdict: test_state, reason: failures[0]}";
    const result = await context.read("RECEIPT_READ", { receipt: id, select });
    if (!isJsonObject(result) || member(result, "key") !== key) continue;
    tests.push({
      id,
      at,
      verdict: String(member(result, "verdict")),
      reason: member(result, "reason")?.toString(),
    });
    if (tests.length === SHOWN) break;
  }
  return { tests, isPartial: next !== null };
}

async function testsOf(context: PageContext, key: string): Promise<Content> {
  const { tests, isPartial } = await latestTests(context, key);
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

const VERSIONS_SHOWN = 5;

async function versionsOf(context: PageContext, key: string): Promise<Content> {
  const path = `row:${key}`;
  const { versions } = await context.read("OBJECT_HISTORY", {
    path,
    limit: VERSIONS_SHOWN + 1,
    cursor: context.query("cursor"),
  });
  const textsAt = async ({
    version,
    deleted,
  }: (typeof versions)[number]): Promise<FieldTexts | undefined> => {
    if (deleted) return undefined;
    const { content } = await context.read("OBJECT_READ", { path, version });
    return textsOf(parseStored<RowDefinition>(content));
  };
  const texts = await Promise.all(versions.map(textsAt));
  const shown = versions.slice(0, VERSIONS_SHOWN);
  const nameOf = await namesOf(
    context,
    shown.map(({ actor }) => actor),
  );
  const entries = shown.map(({ version, at, actor, receipt }, index) => {
    const [after, before] = [texts[index], texts[index + 1]];
    const change =
      after && before
        ? fieldDifferences(before, after)
        : html`<p class="quiet">${after ? (actor ? "Created." : "Nothing earlier is kept to compare it with.") : "Deleted."}</p>`;
    const earlier = versions[index + 1];
    // A state from before rows had a history has no actor, and its time is when it was found.
    const origin = actor
      ? html`by ${nameOf(actor)} ${receipt ? receiptLink(context, receipt, time(at)) : time(at)}`
      : earlier
        ? html`all that changed between ${time(earlier.at)} and ${time(at)}`
        : html`as it stood at ${time(at)}`;
    return html`<h3>Version ${version} <span class="quiet">· ${origin}</span></h3>${change}`;
  });
  return html`${entries}${pager(context, versions.length > VERSIONS_SHOWN ? shown.at(-1)?.version : null, "Each write is a version.")}`;
}
