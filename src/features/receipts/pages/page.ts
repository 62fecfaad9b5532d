import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  card,
  code,
  duration,
  facts,
  receiptLink,
  region,
  rowLink,
  table,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { isJsonObject, type Json, objectOr, stringsOf, textOf } from "../../../kernel/json.js";
import { codeOf, labelOfState, type ReceiptView } from "../../../kernel/ledger/receipt-view.js";
import { counted } from "../../../util/wording.js";
import { replayCards, verifyCard } from "./actions.js";
import { decisionCard, nextWaiting } from "./approval.js";
import { type CurrentRow, isOpen, keyOf } from "./receipt.js";
import { saveCard, scriptCard, sourceOf } from "./script.js";

const MOST_LINKS = 20;
const QUICKLY_READ_CHARS = 100_000;

const WITHOUT_RESULT: Record<string, string> = {
  running: "It is still running.",
  expired: "Nobody approved it in time, so it did not run.",
  interrupted:
    "The server stopped, or lost its machine, while it ran. Check whether it took effect before you call it again.",
};

export async function receiptScreen(context: PageContext): Promise<Screen> {
  const receipt = await context.read("RECEIPT_GET", { id: context.param("id"), links: MOST_LINKS });
  const nameOf = await namesOf(context, [receipt.actor, receipt.lent_by]);
  const isReader = context.kind === "owner" || (receipt.actor === context.actor && !receipt.lent);
  const row = isReader ? await currentRow(context, receipt) : undefined;
  const again = isReader ? await replayCards(context, receipt, row, nameOf) : {};
  const isWaiting = receipt.state === "pending";
  const next = await nextWaiting(context, receipt.id).catch(ifOutOfReach);
  const mainCards =
    receipt.args === undefined
      ? card("Arguments and result", html`<p class="quiet">Only its caller and the owner can read these.</p>`)
      : isWaiting
        ? await decisionCard(context, receipt, nameOf)
        : await recordCards(context, receipt, row, isReader);
  return {
    title: `${keyOf(receipt)} receipt`,
    heading: html`${keyOf(receipt)} ${badge(labelOfState(receipt))}`,
    lead: html`<code>${receipt.id}</code>`,
    costly: !isOpen(receipt) && isLarge(receipt),
    trail: [["Receipts", context.link("receipts")]],
    main: html`<div class="columns aside"><div>${region("story", isWaiting ? [mainCards, next] : [next, mainCards])}${region("save", context.kind === "owner" && saveCard(receipt, nameOf))}${region("repair", again.repair)}</div>
<div>${region("details", card("Details", detailsOf(context, receipt, nameOf)))}${region("replay", again.replay)}${isReader && verifyCard(receipt.id)}</div></div>`,
  };
}

/** A receipt outlives its row, and is still shown where that cannot be read. */
const currentRow = async ({ read }: PageContext, { key }: ReceiptView): Promise<CurrentRow | undefined> =>
  key
    ? read("DIR_GET", { key }).catch((error: unknown) => {
        if (error instanceof GrammarError) return undefined;
        throw error;
      })
    : undefined;

async function recordCards(
  context: PageContext,
  receipt: ReceiptView,
  row: CurrentRow | undefined,
  isReader: boolean,
): Promise<Content> {
  const source = sourceOf(receipt, row);
  const hasSteps = Boolean(receipt.children?.length) && isReader;
  return [
    outcomeCard(context, receipt),
    source !== undefined && scriptCard(source, receipt),
    hasSteps && (await waterfall(context, receipt.id).catch(ifOutOfReach)),
    !receipt.pruned && argumentsCard(receipt),
  ];
}

function argumentsCard(receipt: ReceiptView): Content {
  const { args, withheld, truncated } = receipt;
  const isScript = codeOf(receipt) !== undefined;
  const shown = isScript ? objectOr(args).input : (args ?? {});
  const body = [
    shown !== undefined && code(shown),
    withheld && html`<p class="quiet">Secrets in this call were not recorded.</p>`,
    truncated && html`<p class="quiet">The call did not run, so its long arguments were not recorded.</p>`,
  ];
  return body.some(Boolean) && card(isScript ? "Input" : "Arguments", body);
}

const isLarge = ({ children = [], args = null, result = null }: ReceiptView): boolean =>
  children.length === MOST_LINKS || textOf([args, result]).length > QUICKLY_READ_CHARS;

function outcomeCard(
  context: PageContext,
  { state, result = null, pruned, preview, headers }: ReceiptView,
): Content {
  if (pruned)
    return card(
      "Result",
      html`<p class="quiet">The arguments and result have been pruned. Their digests remain on the chain.</p>`,
    );
  if (state === "ok" && preview)
    return card(
      "Preview",
      html`<p class="quiet">Nothing ran. This is what the call would have sent.</p>${code(result)}`,
    );
  if (state === "ok")
    return [card("Result", code(result)), headers !== undefined && card("Response headers", code(headers))];
  if (!isJsonObject(result) || result.ok !== false)
    return card("No result", html`<p>${WITHOUT_RESULT[state]}</p>`);
  const { error, message, fix, ran, reason, script_receipt, step, step_receipt, logs } = result;
  if (script_receipt && typeof step_receipt === "string")
    return card(
      "Paused",
      html`<p>Its call of ${receiptLink(context, step_receipt, textOf(step ?? ""))} needed approval. Once that is decided, the script goes on when its caller sends it again, and repeats nothing.</p>`,
    );
  const excerpt = (value: Json | undefined): string => (value ? openingOf(textOf(value), 2000) : "");
  return card(
    state === "denied" ? "It did not run" : "Failure",
    html`${facts({
      Error: html`<code>${excerpt(error)}</code>`,
      Cause: excerpt(message),
      Reason: excerpt(reason),
      // A denial's advice is for the agent that asked.
      Fix: error !== "denied" && excerpt(fix),
      Logged: Array.isArray(logs) && code(stringsOf(logs).join("\n")),
      Ran: state !== "denied" && (ran ? "Yes, so it may have taken effect" : "No"),
    })}<details><summary>The whole answer</summary>${code(result)}</details>`,
  );
}

function detailsOf(context: PageContext, receipt: ReceiptView, nameOf: NameOf): Content {
  const { key, actor, at, ms, task, parent, replay_of, repairs, repaired_by, lent_by, usage, seq } = receipt;
  const isUnknown =
    receipt.state !== "ok" && isJsonObject(receipt.result) && receipt.result.error === "unknown_key";
  const links = (ids: (string | null | undefined)[] = []): Content =>
    ids.some(Boolean) &&
    ids.map(
      (id) =>
        !!id && html`<p>${receiptLink(context, id)} ${badge(receipt.linked_states?.[id] ?? "unknown")}</p>`,
    );
  return facts({
    Row: key && !isUnknown && rowLink(context, key),
    Caller: html`<a dir="auto" href="${context.link("receipts", { actor })}">${nameOf(actor)}</a>`,
    "Lent by": lent_by && nameOf(lent_by),
    When: time(at),
    Took: duration(ms),
    Machine: receipt.machine,
    Task: task && taskLink(context, task),
    "Step of": parent && receiptLink(context, parent),
    "Replay of": links([replay_of]),
    "Replay asked by": receipt.replayer,
    "Replayed by": links(receipt.replayed_by),
    [receipt.linked_states?.[repairs ?? ""] === "paused" ? "Went on from" : "Repairs"]: links([repairs]),
    [receipt.paused ? "Went on as" : "Repaired by"]: links(repaired_by),
    Model: usage && `${usage.model}, ${counted(usage.turns, "turn")}`,
    Usage:
      usage &&
      `${counted(usage.input_tokens, "token")} in, ${usage.output_tokens.toLocaleString("en")} out${usage.estimated ? " (estimated)" : ""}`,
    "Chain entry": seq.toLocaleString("en"),
  });
}

const DEEPEST_INDENT = 6;
/** In hundredths of the width, so that an instant call still leaves a mark. */
const THINNEST_BAR = 0.8;

type Step = RowResult<"RECEIPT_TREE">["calls"][number];

async function waterfall(context: PageContext, id: string): Promise<Content> {
  const { calls, truncated } = await context.read("RECEIPT_TREE", { id });
  const span = Math.max(1, ...calls.map(({ start_ms, ms }) => start_ms + (ms ?? 0)));
  const bar = (step: Step): Content => {
    const { start_ms, ms, state } = step;
    const taken = ms ?? (state === "running" ? span - start_ms : 0);
    const width = Math.max(THINNEST_BAR, (100 * taken) / span);
    const x = Math.min(100 - width, (100 * start_ms) / span);
    return html`<svg class="bar ${state} ${step.paused && "paused"}" role="img" aria-label="Began at ${duration(start_ms)}"><rect x="${x.toFixed(2)}%" width="${width.toFixed(2)}%" height="100%" rx="2"/></svg>`;
  };
  const name = (step: Step): Content =>
    html`<div class="step">${Array.from({ length: Math.min(step.depth, DEEPEST_INDENT) }, () => html`<span class="indent"></span>`)}<span>${
      step.depth > 0
        ? html`<span class="unseen">Level ${step.depth}: </span>${receiptLink(context, step.id, keyOf(step))}`
        : html`<span class="key">${keyOf(step)}</span>`
    } ${labelOfState(step) !== "ok" && badge(labelOfState(step))}</span></div>`;
  return card(
    "Call tree",
    html`<div class="waterfall">${table("Calls", calls, [
      { label: "Call", look: ["wide"], cell: name },
      { label: `0 to ${duration(span)}`, cell: bar },
      { label: "Took", look: ["number"], cell: ({ ms }) => duration(ms) },
    ])}</div>${truncated && html`<p class="quiet">Only ${counted(calls.length - 1, "step")} are drawn. List <a href="${context.link("receipts", { parent: id })}">all its own steps</a> or <a href="${context.link("receipts", { parent: id, state: "failed" })}">those that failed</a>, and open one to see beneath it.</p>`}`,
  );
}
