import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import { badge, card, facts, region, time } from "../../../doors/web/parts.js";
import type { Action, PageContext } from "../../../doors/web/screen.js";
import type { StoredVerdict } from "../../../kernel/ledger/verify-stored.js";
import { numeral } from "../../../util/wording.js";

export type Chain = { total: number; head_hash: string };

export const readChain = (context: PageContext): Promise<Chain> =>
  context.readUntyped("AUDIT_LIST", { limit: 1 });

export const chainCard = ({ total, head_hash }: Chain): Html =>
  card("Audit chain", [
    region("chain", facts({ Entries: numeral(total), Head: html`<code>${head_hash}</code>` }), "live"),
    actionForm({ id: "verify", action: "chain-verify", buttons: button("Verify the chain") }),
  ]);

export const verifyChain: Action = async (context) => {
  const { from, through, payloads, fault } = await context.readUntyped<StoredVerdict>("AUDIT_VERIFY");
  if (fault)
    return {
      show: html`<p>${badge("Broken", "bad")} ${fault.message}</p><p class="quiet">Keep a copy of the database as it is, and compare it with a backup.</p>`,
    };
  const [verdict, stretch, rest] =
    from === 1
      ? ["Intact", `All ${numeral(through)} entries`, ""]
      : [
          "Latest stretch intact",
          `Entries ${numeral(from)} to ${numeral(through)}`,
          html`Earlier entries were not checked: <code>grammar audit verify</code> checks them all. `,
        ];
  return {
    show: html`<p>${badge(verdict, "good")} ${stretch} and their ${numeral(payloads)} payloads matched their hashes at ${time(new Date().toISOString())}.</p>
<p class="quiet">${rest}Only a checkpoint kept elsewhere shows a chain that was cut short or wholly rewritten.</p>`,
  };
};
