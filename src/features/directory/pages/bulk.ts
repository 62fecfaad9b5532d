import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import { rowLink } from "../../../doors/web/parts.js";
import type { Action } from "../../../doors/web/screen.js";
import { GrammarError } from "../../../kernel/errors.js";
import { TIERS } from "../../../kernel/row.js";
import { counted } from "../../../util/wording.js";

export const tickAll = html`<input type="checkbox" data-all="row" aria-label="Tick every row on this page">`;

/** It carries the hash that was shown, so that a change made since is never overwritten. */
export const tickBox = ({ key, hash }: { key: string; hash: string }): Html =>
  html`<input type="checkbox" form="bulk" name="row" value="${key} ${hash}" aria-label="Tick ${key}">`;

export const bulkForm = actionForm({
  id: "bulk",
  action: "rows-change",
  buttons: [
    html`<span class="quiet">Ticked rows</span><select name="tier" aria-label="Tier for the ticked rows">${TIERS.map((tier) => html`<option>${tier}</option>`)}</select>`,
    button("Set tier", { choice: "tier" }),
    button("Enable", { choice: "enable" }),
    button("Disable", { choice: "disable", look: "danger", confirm: "Disable them?" }),
  ],
});

export const changeRows: Action = async (context, fields) => {
  const ticked = fields.all("row");
  if (ticked.length === 0)
    throw new GrammarError("bad_request", "No row is ticked.", "Tick the rows to change.");
  const choice = fields.text("choice");
  const change = choice === "tier" ? { tier: fields.text("tier") } : { enabled: choice === "enable" };
  const left: Html[] = [];
  for (const [key = "", expected_hash] of ticked.map((value) => value.split(" "))) {
    const answer = await context.dispatch({ key: "DIR_PATCH", args: { key, expected_hash, ...change } });
    if (answer.ok) continue;
    const reason =
      answer.error === "STALE"
        ? "It changed after this page showed it. Look at it, and tick it again."
        : `${answer.message} ${answer.fix}`;
    left.push(html`<li>${rowLink(context, key)}: ${reason}</li>`);
  }
  const done = choice === "tier" ? `moved to ${fields.text("tier")}` : `${choice}d`;
  return {
    notice: `${counted(ticked.length - left.length, "row")} ${done}.`,
    show:
      left.length > 0 &&
      html`<div class="notice"><p><strong>${counted(left.length, "row")} not changed</strong></p><ul>${left}</ul></div>`,
    reset: true,
    refresh: true,
  };
};
