import { html } from "hono/html";
import { actionForm, button, checkbox, input, radio } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import {
  type Action,
  type Fields,
  needing,
  type PageContext,
  type Pages,
  type Screen,
} from "../../../doors/web/page.js";
import { badge, card, facts } from "../../../doors/web/parts.js";
import { approvalFields, approvalIn, NO_MINTING, reachOf } from "../../../doors/web/token-fields.js";
import { termsIn } from "../../../kernel/authority/scope.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";
import { PATHS } from "../protocol.js";

const MOST_PROVIDERS = 30;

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

async function reachFields(context: PageContext): Promise<Content> {
  const grammar = (await context.mayCall("GRAMMAR")) && (await context.read("GRAMMAR"));
  const providers = Object.entries(typeof grammar === "object" ? grammar.providers : {})
    .filter(([provider]) => provider !== "grammar")
    .slice(0, MOST_PROVIDERS)
    .map(([provider, rows]) =>
      checkbox("provider", `${provider} (${counted(rows, "row")})`, { value: provider }),
    );
  return html`<fieldset class="stack"><legend>It may call</legend>
${radio("reach", "read", "Rows that only read", { checked: true })}
${radio("reach", "act", "Rows that read, and rows that change things")}
${radio("reach", "chosen", "Only the rows that I choose")}
<div class="stack chosen">${providers}${input("scope", "Scope terms", {
    placeholder: "row:ECHO pfx:GITHUB_",
    hint: html`As for any token, such as <code>read except:provider:mail</code>.`,
  })}</div></fieldset>`;
}

function scopeIn(fields: Fields): string[] {
  const reach = fields.text("reach");
  const chosen = [
    ...fields.all("provider").map((name) => `provider:${name}`),
    ...termsIn(fields.text("scope")),
  ];
  const terms = reach === "chosen" ? chosen : [reach];
  if (terms.length > 0) return fields.has("mint") ? terms : [...terms, NO_MINTING];
  throw new GrammarError("bad_arguments", "No rows are chosen.", "Choose some, or another reach.", {
    argument: "scope",
  });
}

const previewOf = async (context: PageContext, scope: string[]): Promise<Content> =>
  (await context.mayCall("TOKEN_PREVIEW")) && reachOf(await context.read("TOKEN_PREVIEW", { scope }));

async function consentScreen(context: PageContext): Promise<Screen> {
  const request = new URL(context.relink({}), context.baseUrl).search;
  const asked = await context.read("GRANT_REQUEST", { request });
  const form = actionForm({
    id: "consent",
    action: "grant-allow",
    fixed: { request },
    preview: "grant-preview",
    previewed: await previewOf(context, ["read", NO_MINTING]),
    fields: [
      await reachFields(context),
      // A model that has been misled could put what it has read into an address.
      approvalFields(["write", "row:HTTP_FETCH"]),
      checkbox("mint", "Let it mint tokens for others, within its own reach"),
      input("name", "Name", { value: asked.name, hint: "Its token and its receipts go under this name." }),
    ],
    buttons: [button("Allow", { look: "primary" }), html`<a class="button" href="${asked.denial}">Deny</a>`],
  });
  return {
    title: "Connect a client",
    lead: `It gets a token of its own${context.kind === "token" ? ", which never reaches more than yours" : ""}. You can change or revoke that at any time.`,
    main: html`<div class="narrow consent">${whoAsks(asked)}${card("What it gets", form)}</div>`,
  };
}

const preview: Action = async (context, fields) => ({ show: await previewOf(context, scopeIn(fields)) });

const allow: Action = async (context, fields) => {
  const { redirect } = await context.call("GRANT_ALLOW", {
    request: fields.text("request"),
    scope: scopeIn(fields),
    approve: approvalIn(fields),
    name: fields.optional("name"),
  });
  return { goto: redirect };
};

export const pages: Pages = {
  section: "tokens",
  screens: {},
  aliases: { [PATHS.authorize]: needing(["GRANT_ALLOW", "TOKEN_MINT"], consentScreen) },
  actions: { "grant-allow": needing(["GRANT_ALLOW"], allow), "grant-preview": needing([], preview) },
};
