import { html } from "hono/html";
import type { Content } from "../../../doors/web/layout.js";
import {
  badge,
  card,
  code,
  duration,
  facts,
  receiptLink,
  region,
  rowLink,
  taskLink,
  time,
} from "../../../doors/web/parts.js";
import { labelOfState, type NameOf, namesOf } from "../../../doors/web/row-views.js";
import type { PageContext, Screen } from "../../../doors/web/screen.js";
import { openingOf } from "../../../doors/web/wording.js";
import { isJsonObject, type Json, textOf } from "../../../kernel/json.js";
import { counted } from "../../../util/wording.js";
import { againCards } from "./again.js";
import { decisionCard } from "./decision.js";
import { isOpen, keyOf, type Receipt } from "./receipt.js";
import { verifyCard } from "./verify.js";
import { waterfall } from "./waterfall.js";

const WITHOUT_RESULT: Record<string, string> = {
  running: "It is still running.",
  expired: "Nobody approved it in time, so it did not run.",
  interrupted: "The server stopped while it ran. Check whether it took effect before you call it again.",
};

export async function receiptScreen(context: PageContext): Promise<Screen> {
  const receipt = await context.readUntyped<Receipt>("RECEIPT_GET", { id: context.param("id"), links: 20 });
  const nameOf = await namesOf(context, [receipt.actor, receipt.lent_by]);
  const liveness = isOpen(receipt) ? "live" : undefined;
  const again = await againCards(context, receipt, nameOf);
  const story = [
    receipt.state === "pending" ? decisionCard(receipt, nameOf) : outcomeCard(receipt),
    receipt.children.length > 0 && (await waterfall(context, receipt.id)),
    !receipt.pruned &&
      card(
        "Arguments",
        html`${code(receipt.args ?? {})}${receipt.withheld && html`<p class="quiet">Secrets in this call were not recorded.</p>`}`,
      ),
  ];
  return {
    title: `${keyOf(receipt)} receipt`,
    heading: html`${keyOf(receipt)} ${badge(labelOfState(receipt))}`,
    lead: html`<code>${receipt.id}</code>`,
    trail: [["Receipts", context.link("receipts")]],
    main: html`<div class="columns aside"><div>${region("story", story, liveness)}${region("repair", again.repair, liveness)}</div>
<div>${region("details", card("Details", detailsOf(context, receipt, nameOf)), liveness)}${region("replay", again.replay, liveness)}${verifyCard(receipt.id)}</div></div>`,
  };
}

function outcomeCard({ state, result, pruned, preview, headers }: Receipt): Content {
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
  const { error, message, fix, ran, reason } = result;
  const said = (value: Json | undefined): string => (value ? openingOf(textOf(value), 2000) : "");
  return card(
    "Failure",
    html`${facts({
      Error: html`<code>${said(error)}</code>`,
      Cause: said(message),
      Reason: said(reason),
      Fix: said(fix),
      Ran: ran ? "Yes, so it may have taken effect" : "No",
    })}<details><summary>The whole answer</summary>${code(result)}</details>`,
  );
}

function detailsOf(context: PageContext, receipt: Receipt, nameOf: NameOf): Content {
  const { key, actor, at, ms, task, parent, replay_of, repairs, repaired_by, lent_by, usage, seq } = receipt;
  const isUnknown =
    receipt.state !== "ok" && isJsonObject(receipt.result) && receipt.result.error === "unknown_key";
  const links = (ids: (string | null)[]): Content =>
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
    Task: task && taskLink(context, task),
    "Step of": parent && receiptLink(context, parent),
    "Replay of": links([replay_of]),
    "Replay asked by": receipt.replayer,
    "Replayed by": links(receipt.replayed_by),
    Repairs: links([repairs]),
    "Repaired by": links(repaired_by),
    Model: usage && `${usage.model}, ${counted(usage.turns, "turn")}`,
    Usage:
      usage &&
      `${counted(usage.input_tokens, "token")} in, ${usage.output_tokens.toLocaleString("en")} out${usage.estimated ? " (estimated)" : ""}`,
    "Chain entry": seq.toLocaleString("en"),
  });
}
