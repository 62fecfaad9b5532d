import { html } from "hono/html";
import { agreeToDependents } from "../../../doors/web/dependents.js";
import { actionForm, button, checkbox, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, empty, pager, table, time } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { counted } from "../../../util/wording.js";
import type { VaultEntry } from "../secrets.js";
import { hostsIn, loginBadge, logoutForm } from "./login.js";

const PAGE = 50;

export async function vaultScreen(context: PageContext): Promise<Screen> {
  const { total, secrets, next } = await context.read("VAULT_LIST", {
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  const list =
    total === 0
      ? empty(
          "The vault is empty",
          "Set the API key that a row asks for. Agents use it without ever seeing it.",
        )
      : [
          table("Secrets", secrets, [
            { label: "Name and hosts", look: ["wide"], cell: (secret) => summaryOf(context, secret) },
            { label: "Set", look: ["minor"], cell: ({ updated_at }) => time(updated_at) },
            {
              label: html`<span class="unseen">Actions</span>`,
              cell: (secret) => (secret.login ? logoutForm(secret) : deleteForm(secret)),
            },
          ]),
          pager(context, next, counted(total, "secret")),
        ];
  const name = context.query("name");
  const [named] = name ? (await context.read("VAULT_LIST", { name })).secrets : [];
  const hosts = [...new Set([...(named?.hosts ?? []), ...hostsIn(context.query("hosts") ?? "")])].join(" ");
  const form = actionForm({
    id: "secret",
    action: "vault-set",
    fields: [
      input("name", "Name", {
        required: true,
        value: name,
        placeholder: "GITHUB_TOKEN",
        hint: "A secret of the same name is replaced.",
      }),
      input("value", "Secret", { type: "password" }),
      html`<details><summary>Or read it from a file</summary>${input("file", "File", { type: "file", hint: "For a key of several lines." })}</details>`,
      input("hosts", "Hosts", {
        value: hosts,
        placeholder: "api.github.com",
        hint: "Where it may be sent. Left blank, a secret keeps those that it has.",
      }),
      checkbox("unbound", "Send it nowhere: only exec rows get it"),
    ],
    buttons: button("Store", { look: "primary" }),
  });
  return {
    title: "Vault",
    lead: "Secrets are stored encrypted, go only to their hosts, and cannot be read back.",
    tools: html`<a class="button" href="${context.link(["vault", "login"])}">Log in by OAuth</a>`,
    main: html`<div class="columns aside"><div class="card" id="secrets">${list}</div>${card("Set a secret", form)}</div>`,
  };
}

function summaryOf(context: PageContext, entry: VaultEntry): Content {
  const { name, hosts, login } = entry;
  const where = html`<p class="quiet">${hosts.join(", ") || "Exec rows only"}</p>`;
  if (!login)
    return html`<a class="key" href="${context.link("vault", { name })}#secret" title="Replace it">${name}</a>${where}`;
  return html`<a class="key" href="${context.link(["vault", "login"], { name })}">${name}</a> ${loginBadge(entry)}${where}
<p class="quiet">OAuth at ${login.provider}${login.scope && `, for ${login.scope}`}</p>`;
}

const deleteForm = ({ name, updated_at }: VaultEntry): Content =>
  actionForm({
    id: `delete-${name}`,
    action: "vault-delete",
    fixed: { name, updated_at },
    inline: true,
    buttons: button("Delete", { look: "danger" }),
  });

export const setSecret: Action = async (context, fields) => {
  const [typed, file] = [fields.text("value"), fields.text("file")];
  if (typed && file) throw refusal("There is both a typed secret and a file. Give only one.", "value");
  const listed = hostsIn(fields.text("hosts"));
  const { name } = await context
    .call("VAULT_SET", {
      name: fields.text("name").trim(),
      value: typed || file,
      hosts: fields.text("unbound") ? [] : listed.length > 0 ? listed : undefined,
    })
    .catch(
      reword({
        value: { field: file ? "file" : "value" },
        exists: { field: "name", message: "A login has this name. Choose another, or log out of it first." },
      }),
    );
  return { notice: `${name} is stored.`, reset: true, refresh: true };
};

export const deleteSecret: Action = async (context, fields) => {
  const name = fields.text("name");
  const expected_dependents = await agreeToDependents(
    context,
    fields,
    { secret: name },
    {
      question: `Delete ${name} for good?`,
      detail: "These rows stop working until it is set again.",
      ifNone: "No row uses it.",
      agree: "Delete it",
      danger: true,
    },
  );
  await context.call("VAULT_DELETE", {
    name,
    expected_updated_at: fields.text("updated_at"),
    expected_dependents,
  });
  return { notice: `${name} is deleted.`, refresh: true };
};
