// What the pages that make or edit a token share.
import { html } from "hono/html";
import type { Approve } from "../../kernel/authority/approval-rule.js";
import { termsIn } from "../../kernel/authority/scope.js";
import type { RowResult } from "../../kernel/capability.js";
import { counted } from "../../util/wording.js";
import { fieldRow, input, select } from "./forms.js";
import type { Content } from "./layout.js";
import type { Fields } from "./page.js";
import { badge, notices } from "./parts.js";

const SAMPLE = 12;

export const NO_MINTING = "except:row:TOKEN_MINT";

export function approvalFields(approve: Approve | null): Content {
  const terms = [approve ?? []].flat();
  const effect = ["write", "destructive"].find((term) => terms.includes(term)) ?? "";
  return fieldRow(
    select(
      "approve_effect",
      "Ask me before",
      [
        ["", "Nothing"],
        ["destructive", "Destructive calls"],
        ["write", "Every change"],
      ],
      { value: effect },
    ),
    input("approve", "Also ask for these rows", {
      value: terms.filter((term) => term !== effect).join(" "),
      placeholder: "row:SLACK_POST",
    }),
  );
}

export const approvalIn = (fields: Fields): string[] =>
  termsIn(`${fields.optional("approve_effect") ?? ""} ${fields.optional("approve") ?? ""}`);

export const reachOf = ({
  scope,
  rows_reached,
  effects,
  rows,
  sensitive,
  warnings,
}: RowResult<"TOKEN_PREVIEW">): Content =>
  html`<div class="reach stack"><p class="row"><strong>Reaches ${counted(rows_reached, "row")}</strong>${Object.entries(
    effects,
  ).map(
    ([effect, count]) =>
      count > 0 &&
      badge(`${count.toLocaleString("en")} ${effect}`, effect === "destructive" ? "bad" : "plain"),
  )}</p>
${rows.length > 0 && html`<p class="row">${rows.slice(0, SAMPLE).map((key) => html`<code>${key}</code>`)}${rows_reached > SAMPLE && html`<span class="quiet">and ${(rows_reached - SAMPLE).toLocaleString("en")} more</span>`}</p>`}
${sensitive.length > 0 && html`<p class="notice"><strong>Sensitive:</strong> ${sensitive.join(", ")}. Give this token only to someone you trust with these.</p>`}${notices(warnings)}
<p class="quiet">Every token can also search the directory and read its own receipts${!scope.includes(NO_MINTING) && ", and mint narrower tokens"}.</p></div>`;
