import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import { badge, card, duration, receiptLink, table } from "../../../doors/web/parts.js";
import { labelOfState } from "../../../doors/web/row-views.js";
import type { PageContext } from "../../../doors/web/screen.js";
import { counted } from "../../../util/wording.js";
import { keyOf, type Summary } from "./receipt.js";

const DEEPEST_INDENT = 6;
/** In hundredths of the width, so that an instant call still leaves a mark. */
const THINNEST_BAR = 0.8;

type Step = Summary & { depth: number; start_ms: number };

export async function waterfall(context: PageContext, id: string): Promise<Content> {
  const { calls, truncated } = await context.readUntyped<{ calls: Step[]; truncated: boolean }>(
    "RECEIPT_TREE",
    { id },
  );
  const span = Math.max(1, ...calls.map(({ start_ms, ms }) => start_ms + (ms ?? 0)));
  const bar = ({ start_ms, ms, state }: Step): Content => {
    const taken = ms ?? (state === "running" ? span - start_ms : 0);
    const width = Math.max(THINNEST_BAR, (100 * taken) / span);
    const x = Math.min(100 - width, (100 * start_ms) / span);
    return html`<svg class="bar ${state}" role="img" aria-label="Began at ${duration(start_ms)}"><rect x="${x.toFixed(2)}%" width="${width.toFixed(2)}%" height="100%" rx="2"/></svg>`;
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
