import { html } from "hono/html";
import { actionForm, button, fieldRow, input, select } from "../../../doors/web/forms.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card } from "../../../doors/web/parts.js";
import { approvalFields, approvalIn, notices } from "../../../doors/web/token-fields.js";
import { labelOfToken } from "../../../kernel/authority/names.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { allowanceField, allowanceIn, scopeField, scopePreview } from "./mint.js";
import { sessionForms } from "./people.js";

const DAY = 24 * 60 * 60;

export async function editScreen(context: PageContext): Promise<Screen> {
  const id = context.param("id");
  const [token] = (await context.read("TOKEN_LIST", { ids: [id] })).tokens;
  if (!token)
    throw new GrammarError(
      "not_found",
      `There is no token ${quoted(id)}.`,
      "Choose one from the list of tokens.",
    );
  const usesLeft = String(token.uses_left ?? "");
  const fields = [
    input("name", "Name", { value: token.name ?? "" }),
    scopeField(scopeText(token.scope)),
    approvalFields(token.approve),
    fieldRow(
      select("ttl", "Expires", [
        [
          "",
          token.expires_at
            ? `As now: ${token.expires_at.slice(0, 16).replace("T", " ")} UTC`
            : "As now: never",
        ],
        ["3600", "In an hour"],
        [String(DAY), "In a day"],
        [String(30 * DAY), "In 30 days"],
        ["never", "Never"],
      ]),
      input("uses", "Calls left", { type: "number", value: usesLeft, placeholder: "No limit" }),
      input("rate", "Calls a minute", {
        type: "number",
        value: String(token.rate ?? ""),
        placeholder: "No limit",
      }),
    ),
    allowanceField(token.allowance),
  ];
  return {
    title: `Edit ${labelOfToken(token)}`,
    lead: "Its secret stays the same. A change holds from its next call, and for every token minted from it.",
    trail: [["Tokens", context.link("tokens")]],
    main: html`<div class="narrow"><div class="card">${actionForm({ id: "edit", action: "token-edit", preview: await scopePreview(context), fixed: { id, uses_shown: usesLeft }, fields, buttons: button("Save", { look: "primary" }) })}</div>${token.personal && token.state !== "expired" && token.state !== "revoked" && card("Sign a person in", sessionForms(id, "They see and do in the console what this token reaches."))}</div>`,
  };
}

export const edit: Action = async (context, fields) => {
  const [ttl, uses] = [fields.optional("ttl"), fields.optional("uses")];
  const { warnings } = await context.call("TOKEN_UPDATE", {
    id: fields.text("id"),
    name: fields.optional("name") ?? null,
    scope: fields.text("scope"),
    approve: approvalIn(fields),
    ttl: ttl === "never" ? null : ttl,
    // Saving an untouched count would give back the uses that were spent while the page was open.
    uses: uses === fields.optional("uses_shown") ? undefined : (uses ?? null),
    rate: fields.optional("rate") ?? null,
    allowance: allowanceIn(fields) ?? null,
  });
  return { notice: "Saved.", show: notices(warnings) };
};
