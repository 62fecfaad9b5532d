import { html } from "hono/html";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { badge, card, facts, time } from "../../../doors/web/parts.js";
import { reachOf } from "../../../doors/web/token-fields.js";
import type { RowResult } from "../../../kernel/capability.js";
import { PATHS } from "../protocol.js";
import { heldIn, scopeIn, termFields } from "./terms.js";

type Asked = RowResult<"GRANT_REQUEST">;

function whereTo({ destination, redirect_uri }: Asked): Content {
  const { host, protocol } = new URL(redirect_uri);
  const place = {
    site: html`<strong>${host}</strong>`,
    device: html`<strong>A program on this device</strong>, which could be any that runs here`,
    app: html`<strong>The app on this device</strong> that opens <code>${protocol}</code> links`,
  }[destination];
  return html`${place}<p class="quiet">${redirect_uri}</p>`;
}

const whoAsks = (asked: Asked): Content =>
  card("Who asks", [
    facts({
      "Calls itself": html`<bdi>${asked.name}</bdi> ${badge("unverified", "wait")}`,
      "Described by": asked.publisher && html`<strong>${asked.publisher}</strong>`,
      "Answer goes to": whereTo(asked),
    }),
    html`<p class="notice">Any client can take any name. Allow it only if you have just started this yourself, and know where the answer goes.</p>`,
  ]);

/** Nothing tells a login that is repeated from one on a second computer or account, so the person says which it is. */
async function earlierLogins(context: PageContext, name: string): Promise<Content> {
  if (!(await context.mayCall("TOKEN_LIST"))) return false;
  const { tokens } = await context.read("TOKEN_LIST", { q: name, kind: "plain" });
  const person = context.kind === "token" ? context.actor : null;
  return tokens
    .filter((token) => token.name === name && token.parent === person)
    .filter(({ state, personal }) => state === "active" && !personal)
    .map(({ id, created_at }) =>
      checkbox("replaces", html`Revoke my earlier login of this name, made ${time(created_at)}`, {
        value: id,
      }),
    );
}

async function consentScreen(context: PageContext): Promise<Screen> {
  const request = new URL(context.relink({}), context.baseUrl).search;
  const asked = await context.read("GRANT_REQUEST", { request });
  const form = actionForm({
    id: "consent",
    action: "grant-allow",
    fixed: { request },
    preview: "grant-preview",
    fields: [
      await termFields(context),
      input("name", "Name", { value: asked.name, hint: "Its token and its receipts go under this name." }),
      await earlierLogins(context, asked.name),
    ],
    buttons: [button("Allow", { look: "primary" }), html`<a class="button" href="${asked.denial}">Deny</a>`],
  });
  return {
    title: "Connect a client",
    // Reading the request can fetch the client's description from its site.
    costly: true,
    lead: `It gets a token of its own${context.kind === "token" ? ", which never reaches more than yours" : ""}. You can change or revoke that at any time.`,
    main: html`<div class="narrow consent">${whoAsks(asked)}${card("What it gets", form)}</div>`,
  };
}

/** A reader's rows are not listed, since most of them wait, and its choice says so in words. */
const preview: Action = async (context, fields) => ({
  show:
    fields.text("reach") !== "read" &&
    (await context.mayCall("TOKEN_PREVIEW")) &&
    reachOf(await context.read("TOKEN_PREVIEW", { scope: scopeIn(fields) })),
});

const allow: Action = async (context, fields) => {
  const { redirect } = await context.call("GRANT_ALLOW", {
    request: fields.text("request"),
    scope: scopeIn(fields),
    approve: heldIn(fields),
    name: fields.optional("name"),
  });
  for (const id of fields.all("replaces")) await context.call("TOKEN_REVOKE", { id });
  return { goto: redirect };
};

export const pages: Pages = {
  section: "tokens",
  screens: {},
  aliases: { [PATHS.authorize]: needing(["GRANT_ALLOW", "TOKEN_MINT"], consentScreen) },
  actions: { "grant-allow": needing(["GRANT_ALLOW"], allow), "grant-preview": needing([], preview) },
};
