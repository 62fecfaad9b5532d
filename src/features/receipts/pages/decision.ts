import { html } from "hono/html";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { card, jsonToApprove, time } from "../../../doors/web/parts.js";
import type { NameOf } from "../../../doors/web/row-views.js";
import type { Action } from "../../../doors/web/screen.js";
import type { Receipt } from "./receipt.js";

/** The request is never cut short, since what is approved must be what was shown. */
export const decisionCard = ({ id, actor, request, expires_at }: Receipt, nameOf: NameOf): Content =>
  card(
    "Waiting for your approval",
    html`<p><bdi>${nameOf(actor)}</bdi> asks to make this request. Nothing has run${expires_at && html`, and it lapses at ${time(expires_at)}`}.</p>
<pre tabindex="0">${jsonToApprove(request ?? null)}</pre>
${actionForm({ id: "approve", action: "receipt-decide", fixed: { id }, buttons: button("Approve and run", { look: "primary", choice: "approve", confirm: "Run it now?" }) })}
${actionForm({ id: "deny", action: "receipt-decide", fixed: { id }, fields: input("reason", "Or deny it, with a reason for the caller", { placeholder: "Optional" }), buttons: button("Deny", { look: "danger" }) })}`,
  );

export const decide: Action = async (context, fields) => {
  const id = fields.text("id");
  if (fields.text("choice") !== "approve") {
    await context.callUntyped("RECEIPT_DENY", { id, reason: fields.optional("reason") });
    return { notice: "Denied. It will not run.", refresh: true };
  }
  const { failure } = await context.callUntyped<{ failure?: object }>("RECEIPT_APPROVE", { id });
  return { notice: failure ? "Approved, but the call failed." : "Approved, and it ran.", refresh: true };
};
