import { html } from "hono/html";
import { actionForm, button, input, radio } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, copyable, facts, notices, rowLink, time } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { approvalFields, approvalIn } from "../../../doors/web/token-fields.js";
import { capitalised } from "../../../doors/web/wording.js";
import { PRESETS, presetsIn, scopeText } from "../../../kernel/authority/presets.js";
import { Scope } from "../../../kernel/authority/scope.js";
import { counted } from "../../../util/wording.js";
import { LIFETIME_WORDS, lifetimeFields, lifetimeIn } from "./mint.js";

export const sessionForms = (token: string, about: string): Content => [
  actionForm({
    id: "sign-in-link",
    action: "token-link",
    fixed: { token },
    fields: html`<p class="quiet">${about} A new link cancels an unused one.</p>`,
    buttons: button("Make a sign-in link"),
  }),
  actionForm({
    id: "sign-out-everywhere",
    action: "token-sign-out",
    fixed: { token },
    fields: html`<p class="quiet">If a device is lost, or a link went astray, end every session. The token itself goes on.</p>`,
    buttons: button("Sign out everywhere", { look: "danger", confirm: "End every session?" }),
  }),
];

export const signOutEverywhere: Action = async (context, fields) => {
  const { id } = await context.call("SESSION_REVOKE", { token: fields.text("token") });
  return {
    notice: "Signed out of every browser.",
    repeatable: true,
    goto: id === context.actor ? context.link("") : undefined,
  };
};

async function newLink(context: PageContext, token: string): Promise<Content> {
  const { url, expires_at } = await context.call("SESSION_LINK", { token });
  return html`${copyable("Sign-in link", url)}<p class="quiet">It signs one browser in, once, until ${time(expires_at)}. Whoever opens it first gets in, so send it privately.</p>`;
}

export const makeLink: Action = async (context, fields) => ({
  show: await newLink(context, fields.text("token")),
  repeatable: true,
});

export async function inviteScreen(context: PageContext): Promise<Screen> {
  const roles: Content[] = [];
  for (const [name, { about }] of Object.entries(PRESETS)) {
    // A token cannot name a row that it does not reach.
    if ((await Promise.all([...new Scope(name).named].map(context.mayCall))).every(Boolean))
      roles.push(radio("scope", name, html`<strong>${capitalised(name)}.</strong> ${about}`));
  }
  const form = actionForm({
    id: "invite",
    action: "token-invite",
    fields: [
      input("name", "Name", { required: true, hint: "Their calls and edits are shown under this name." }),
      html`<fieldset class="stack roles"><legend>What they may do</legend>${roles}</fieldset>`,
      html`<details><summary>Limit or widen it</summary><div class="stack">${[
        input("more", "Other scope terms", { placeholder: "except:provider:stripe" }),
        lifetimeFields("Expires after", "Never"),
        approvalFields(null),
      ]}</div></details>`,
    ],
    buttons: button("Invite", { look: "primary" }),
  });
  return {
    title: "Invite a person",
    lead: "They get a token of their own, which you can edit or revoke, and a link that signs them in with it.",
    trail: [["Tokens", context.link("tokens")]],
    main: html`<div class="narrow"><div class="card">${form}</div></div>`,
  };
}

export const invite: Action = async (context, fields) => {
  const { id, warnings } = await context
    .call("TOKEN_MINT", {
      name: fields.optional("name"),
      scope: `${fields.text("scope")} ${fields.text("more")}`,
      ttl: lifetimeIn(fields),
      approve: approvalIn(fields),
    })
    .catch(reword({ ...LIFETIME_WORDS, scope: { field: fields.optional("more") ? "more" : "scope" } }));
  return { reset: true, show: [await newLink(context, id), notices(warnings)] };
};

export async function selfScreen(context: PageContext): Promise<Screen> {
  const { id, scope, rows, rows_reached, approve, uses_left, rate, expires_at } =
    await context.read("TOKEN_SELF");
  const text = scope && scopeText(scope);
  const roles = presetsIn(scope ?? []);
  const details = facts({
    Token: scope && html`<code>${id}</code>`,
    Scope: text && html`<code>${text}</code>`,
    Reaches: counted(rows_reached, "row"),
    Rows:
      roles.length === 0 &&
      html`<div class="row">${rows.map((key) => rowLink(context, key))}${rows.length < rows_reached && "…"}</div>`,
    "Needs approval for": approve && [approve].flat().join(" "),
    "Calls left": uses_left?.toLocaleString("en"),
    "Calls a minute": rate?.toLocaleString("en"),
    Expires: expires_at ? time(expires_at) : "Never",
  });
  return {
    title: "Your access",
    lead: html`You are signed in as <bdi>${context.name}</bdi>.`,
    main: html`<div class="narrow">${card("What you may do", [roles.map(([, { about }]) => html`<p>${about}</p>`), details])}${
      scope && card("Other browsers", sessionForms(id, "To sign in on your phone too, open a link there."))
    }</div>`,
  };
}
