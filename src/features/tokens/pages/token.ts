// One token: how it stands, what would end with it, and its revocation.
import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, facts, listing, taskLink, time } from "../../../doors/web/parts.js";
import { namesOf } from "../../../doors/web/row-views.js";
import type { StorageUse } from "../../../kernel/authority/allowances.js";
import { labelOfToken } from "../../../kernel/authority/names.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import type { TokenView } from "../../../kernel/authority/token.js";
import { numeral, sizeText } from "../../../util/wording.js";
import { editForm, readToken } from "./edit.js";
import { sessionForms } from "./people.js";

const MOST_NAMED = 50;

const isEditable = ({ state, task, invitation }: TokenView): boolean =>
  state !== "revoked" && !task && !invitation;

const isAlive = ({ state }: TokenView): boolean => state === "active" || state === "exhausted";

export const storedText = ({ stored_today, allowance_left }: StorageUse): string =>
  `stored ${sizeText(stored_today)} today, with ${allowance_left > 0 ? sizeText(allowance_left) : "nothing"} left`;

async function endingWith(context: PageContext, id: string): Promise<Content[]> {
  const { tokens, total } = await context.read("TOKEN_LIST", { ends_with: id, limit: MOST_NAMED });
  const labels = tokens.map(
    (token) =>
      html`<a dir="auto" href="${context.link(["tokens", token.id])}">${labelOfToken(token)}</a>${token.task && html`, the lease on ${taskLink(context, token.task)}`}`,
  );
  return total > tokens.length ? [...labels, `${numeral(total - tokens.length)} more`] : labels;
}

export async function tokenScreen(context: PageContext): Promise<Screen> {
  const token = await readToken(context, context.param("id"));
  const { id, state, parent, task, expires_at } = token;
  const nameOf = await namesOf(context, [parent]);
  const lines = (texts: string[]): Content =>
    texts.length > 0 && texts.map((text) => html`<div><code>${text}</code></div>`);
  const details = card(
    "Details",
    facts({
      Scope: lines([scopeText(token.scope)]),
      Within: lines(token.ancestor_scopes.map(scopeText)),
      Minted: html`${time(token.created_at)}${parent && html` by <bdi>${nameOf(parent)}</bdi>`}`,
      [state === "expired" ? "Expired" : "Expires"]:
        state !== "revoked" && (expires_at ? time(expires_at) : "Never"),
      "Lease on": task && taskLink(context, task),
      "Invites to": token.invitation,
      Secrets: lines(Object.entries(token.vault).map(([name, other]) => `${other} for ${name}`)),
      Storage: `It has ${storedText(token)}.`,
    }),
  );
  const beneath = isAlive(token) ? await endingWith(context, id) : [];
  const aside = [
    details,
    beneath.length > 0 && card("These end with it", listing(beneath.map((title) => ({ title })))),
    token.personal &&
      isAlive(token) &&
      card("Sign a person in", sessionForms(id, "They see and do in the console what this token reaches.")),
  ];
  const edits = isEditable(token) && (await context.mayCall("TOKEN_UPDATE"));
  return {
    title: labelOfToken(token),
    heading: html`<bdi>${labelOfToken(token)}</bdi> ${badge(state)}`,
    lead: html`<span class="key">${id}</span>`,
    trail: [["Tokens", context.link("tokens")]],
    tools: html`<a class="button" href="${context.link("receipts", { actor: id })}">Its receipts</a>${revokeForm(token)}`,
    main: edits
      ? html`<div class="columns aside">${card("Edit", await editForm(context, token))}<div>${aside}</div></div>`
      : html`<div class="narrow">${aside}</div>`,
  };
}

export const revokeForm = (token: TokenView): Content =>
  isAlive(token) &&
  actionForm({
    id: `revoke-${token.id}`,
    action: "token-revoke",
    fixed: { id: token.id },
    inline: true,
    buttons: button("Revoke", { look: "danger" }),
  });

export const revoke: Action = async (context, fields) => {
  const token = await readToken(context, fields.text("id"));
  const { id } = token;
  const beneath = await endingWith(context, id);
  requireAgreement(fields, {
    question: `Revoke ${labelOfToken(token)}?`,
    detail: "These stop working at once, and for good:",
    // Agreement is to the token alone, or a leaked one could hold its revocation off by minting more.
    items: [html`<bdi>${labelOfToken(token)}</bdi>`, ...beneath].map((label) => ({ id, label })),
    agree: "Revoke it",
    danger: true,
  });
  await context.call("TOKEN_REVOKE", { id });
  return {
    notice: beneath.length > 0 ? "Revoked, with every token minted from it." : "Revoked.",
    refresh: true,
  };
};
