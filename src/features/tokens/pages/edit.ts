import { html } from "hono/html";
import { actionForm, button, checkbox, fieldRow, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { notices } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { approvalFields, approvalIn } from "../../../doors/web/token-fields.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import {
  allowanceField,
  allowanceIn,
  LIFETIME_WORDS,
  lifetimeFields,
  lifetimeIn,
  scopeField,
  scopePreview,
} from "./mint.js";

export type ListedToken = RowResult<"TOKEN_LIST">["tokens"][number];

export async function readToken(context: PageContext, id: string): Promise<ListedToken> {
  const [token] = (await context.read("TOKEN_LIST", { ids: [id] })).tokens;
  if (token) return token;
  throw new GrammarError(
    "not_found",
    `There is no token ${quoted(id)}.`,
    "Choose one from the list of tokens.",
  );
}

export async function editForm(context: PageContext, token: ListedToken): Promise<Content> {
  const { id, terms_hash, expires_at } = token;
  const uses_shown = String(token.uses_left ?? "");
  return actionForm({
    id: `edit-${id}`,
    action: "token-edit",
    preview: await scopePreview(context),
    fixed: { id, terms_hash, uses_shown },
    fields: [
      html`<p class="quiet">Its secret stays the same. A change holds from its next call, and for every token minted from it.</p>`,
      input("name", "Name", { value: token.name ?? "" }),
      scopeField(scopeText(token.scope)),
      approvalFields(token.approve),
      lifetimeFields("Expires in", "As now"),
      expires_at !== null && checkbox("lasting", "Let it never expire"),
      fieldRow(
        input("uses", "Calls left", { type: "number", value: uses_shown, placeholder: "No limit" }),
        input("rate", "Calls a minute", {
          type: "number",
          value: String(token.rate ?? ""),
          placeholder: "No limit",
        }),
      ),
      allowanceField(token.allowance),
    ],
    buttons: button("Save", { look: "primary" }),
  });
}

const STALE = {
  message:
    "Someone changed this token first, so nothing was saved. The page now shows their change, and keeps what you typed.",
};

export const edit: Action = async (context, fields) => {
  const token = await readToken(context, fields.text("id"));
  const [uses, approve] = [fields.optional("uses"), approvalIn(fields)];
  const { warnings } = await context
    .call("TOKEN_UPDATE", {
      id: token.id,
      expected_hash: fields.text("terms_hash"),
      name: fields.optional("name") ?? null,
      scope: fields.text("scope"),
      // The rule that is shown may be an ancestor's, and must not become its own unasked.
      approve:
        String(approve.toSorted()) === String([token.approve ?? []].flat().sort()) ? undefined : approve,
      ttl: fields.has("lasting") ? null : lifetimeIn(fields),
      // Saving an untouched count would give back the uses that were spent while the page was open.
      uses: uses === fields.optional("uses_shown") ? undefined : (uses ?? null),
      rate: fields.optional("rate") ?? null,
      allowance: allowanceIn(fields) ?? null,
    })
    .catch(reword({ ...LIFETIME_WORDS, STALE }));
  // A lifetime that stayed in its field would be given again by the next save.
  return { notice: "Saved.", show: notices(warnings), set: { ttl: "" }, refresh: true };
};
