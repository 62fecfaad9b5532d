import { html } from "hono/html";
import { agreeToDependents } from "../../../doors/web/dependents.js";
import { actionForm, button, checkbox, fieldRow, input, select } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Effect, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, facts, time } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import type { RowResult } from "../../../kernel/capability.js";
import { isLoopback } from "../../../util/loopback.js";
import type { VaultEntry } from "../secrets.js";

/** A provider sends no browser to plain HTTP elsewhere, so there the answer is pasted from a page that fails to load. */
const PASTED_REDIRECT = "http://127.0.0.1:8976/callback";

export const hostsIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

export const loginBadge = ({ login }: VaultEntry): Content =>
  login && (login.ended ? badge("login ended", "bad") : badge("login", "good"));

const entryNamed = async (context: PageContext, name: string | undefined): Promise<VaultEntry | undefined> =>
  name ? (await context.read("VAULT_LIST", { name })).secrets[0] : undefined;

function ownRedirect(context: PageContext): string | undefined {
  const url = new URL(context.link(["vault", "login", "finish"]), context.baseUrl);
  return url.protocol === "https:" || isLoopback(url.hostname) ? url.href : undefined;
}

export async function loginScreen(context: PageContext): Promise<Screen> {
  const entry = await entryNamed(context, context.query("name"));
  const present =
    entry?.login &&
    card(
      html`${entry.name} ${loginBadge(entry)}`,
      facts({
        Provider: entry.login.provider,
        Scope: entry.login.scope,
        "Sent to": entry.hosts.join(", "),
        Renewed: time(entry.updated_at),
      }),
      logoutForm(entry),
    );
  return {
    title: "Log in by OAuth",
    lead: html`For the rows whose auth is <code>oauth:NAME</code>. The vault keeps the tokens, and renews them.`,
    trail: [["Vault", context.link("vault")]],
    main: html`<div class="narrow">${present}${card(present ? "Log in again" : "New login", loginForm(context))}</div>`,
  };
}

const loginForm = (context: PageContext): Html =>
  actionForm({
    id: "login",
    action: "vault-login",
    fields: html`${input("name", "Name", { required: true, value: context.query("name"), placeholder: "TRACKER" })}
${input("resource", "Server", {
  value: context.query("resource"),
  placeholder: "https://mcp.example.com/mcp",
  hint: "Left blank, the last login is repeated, or the provider is found from the rows.",
})}
<details><summary>A client that you registered</summary><div class="stack">${fieldRow(
      input("client_id", "Client id"),
      input("client_secret", "Client secret", { type: "password" }),
      select("client_auth", "Send the secret", [
        ["", "as the provider prefers"],
        ["basic", "in a header"],
        ["post", "in the body"],
      ]),
    )}${input("redirect_uri", "Redirect address", {
      hint: html`Leave it blank if the client is registered with <code>${ownRedirect(context) ?? PASTED_REDIRECT}</code>.`,
    })}${checkbox("client_credentials", "Log in as the client itself, with no consent page")}</div></details>
<details><summary>Scope, hosts and the provider’s addresses</summary><div class="stack">${fieldRow(
      input("scope", "Scope", { hint: "By default, what the server asks for." }),
      input("hosts", "Hosts", {
        value: context.query("hosts"),
        hint: "Where the token may go. By default, the server.",
      }),
    )}${input("issuer", "Issuer", { hint: "In place of the authorization server that is found." })}${fieldRow(
      input("authorization_url", "Consent page", { hint: "For a provider with no metadata." }),
      input("token_url", "Token endpoint"),
    )}</div></details>`,
    buttons: button("Log in", { look: "primary" }),
  });

export const logIn: Action = async (context, fields) => {
  const name = fields.text("name").trim();
  if (fields.text("choice") === "finish") return finishLogin(context, fields);
  const [resource, issuer, token_url, client_id] = ["resource", "issuer", "token_url", "client_id"].map(
    fields.optional,
  );
  const isRepeat = !(resource ?? issuer ?? token_url ?? client_id);
  const registered = isRepeat ? (await entryNamed(context, name))?.login?.redirect_uri : undefined;
  const redirect_uri =
    fields.optional("redirect_uri") ?? registered ?? ownRedirect(context) ?? PASTED_REDIRECT;
  const hosts = hostsIn(fields.text("hosts"));
  const begun = await context
    .call("VAULT_LOGIN", {
      ...{ name, resource, issuer, token_url, client_id, redirect_uri },
      authorization_url: fields.optional("authorization_url"),
      client_secret: fields.optional("client_secret"),
      client_auth: fields.optional("client_auth"),
      client_credentials: fields.has("client_credentials") || undefined,
      scope: fields.optional("scope"),
      hosts: hosts.length > 0 ? hosts : undefined,
    })
    .catch(
      reword({
        exists: { field: "name", message: "A plain secret has this name. Choose another." },
        otherwise: { field: issuer ? "issuer" : "resource" },
      }),
    );
  if (begun.logged_in) return loggedIn(context, begun);
  const { url, ticket } = begun;
  const label = `Continue at ${new URL(url).host}`;
  const purpose = html`<p>The token will go to ${begun.hosts.join(", ")}. Consent before ${time(begun.expires_at)}.</p>`;
  const next =
    redirect_uri === ownRedirect(context)
      ? html`<p><a class="button primary" href="${url}" data-name="${name}" data-ticket="${ticket}">${label}</a></p>`
      : html`<p><a class="button primary" href="${url}" target="_blank" rel="noopener">${label}</a></p>
<input type="hidden" name="ticket" value="${ticket}">${input(
          "callback",
          "The address where that tab ends up",
          {
            secret: true,
            hint: `It starts with ${redirect_uri}, and its page may fail to load.`,
          },
        )}<div class="row">${button("Finish", { choice: "finish" })}</div>`;
  return { show: [purpose, next], repeatable: true };
};

/** Where the provider sends the browser. Its script fills the form in and sends it. */
export async function finishScreen(context: PageContext): Promise<Screen> {
  const form = actionForm({
    id: "finish",
    action: "vault-login-finish",
    fixed: { name: "", ticket: "", callback: "" },
    buttons: html`<a href="${context.link(["vault", "login"])}">Start again</a><button hidden>Finish</button>`,
  });
  return {
    title: "Finishing the login",
    trail: [["Vault", context.link("vault")]],
    main: html`<div class="narrow"><div class="card">${form}</div></div>`,
  };
}

export const finishLogin: Action = async (context, fields) => {
  if (!fields.text("ticket")) throw refusal("No login was begun in this tab, or it has been finished.");
  const login = await context
    .call("VAULT_LOGIN_FINISH", {
      name: fields.text("name").trim(),
      ticket: fields.text("ticket"),
      callback: fields.text("callback"),
    })
    .catch(reword({ denied: { field: "callback" } }));
  return loggedIn(context, login);
};

function loggedIn(context: PageContext, { name, hosts, refreshes }: RowResult<"VAULT_LOGIN_FINISH">): Effect {
  const warning = refreshes
    ? ""
    : " The provider gave no refresh token, so log in again when this one expires.";
  return { notice: `Logged in as ${name}, for ${hosts.join(", ")}.${warning}`, goto: context.link("vault") };
}

export const logoutForm = ({ name }: VaultEntry): Html =>
  actionForm({
    id: `logout-${name}`,
    action: "vault-logout",
    fixed: { name },
    inline: true,
    buttons: button("Log out", { look: "danger" }),
  });

export const logOut: Action = async (context, fields) => {
  const name = fields.text("name");
  const expected_dependents = await agreeToDependents(
    context,
    fields,
    { secret: name },
    {
      question: `Log out of ${name}?`,
      detail: "These rows stop working until you log in again.",
      ifNone: "No row uses it.",
      agree: "Log out",
      danger: true,
    },
  );
  const ended = await context.call("VAULT_LOGOUT", { name, expected_dependents });
  const outcome = ended.revoked
    ? "The provider has revoked its tokens."
    : `Its tokens are erased here, but were not revoked. ${ended.reason}`;
  return { notice: `Logged out of ${name}. ${outcome}`, refresh: true };
};
