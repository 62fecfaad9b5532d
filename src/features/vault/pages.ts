import { html } from "hono/html";
import { actionForm, button, checkbox, input } from "../../doors/web/forms.js";
import type { Content } from "../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../doors/web/page.js";
import { badge, card, empty, pager, region, table, time } from "../../doors/web/parts.js";
import { GrammarError } from "../../kernel/errors.js";
import { counted } from "../../util/wording.js";
import type { VaultEntry } from "./secrets.js";

const PAGE = 50;

const hostsIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

async function vaultScreen(context: PageContext): Promise<Screen> {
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
            { label: html`<span class="unseen">Actions</span>`, cell: deleteForm },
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
    main: html`<div class="columns aside">${region("secrets", html`<div class="card">${list}</div>`)}${card("Set a secret", form)}</div>`,
  };
}

function summaryOf(context: PageContext, { name, hosts, login }: VaultEntry): Content {
  const where = html`<p class="quiet">${hosts.join(", ") || "Exec rows only"}</p>`;
  if (!login)
    return html`<a class="key" href="${context.link("vault", { name })}#secret" title="Replace it">${name}</a>${where}`;
  return html`<span class="key">${name}</span> ${login.ended ? badge("login ended", "bad") : badge("login", "good")}${where}
<p class="quiet">OAuth at ${login.provider}${login.scope && `, for ${login.scope}`}</p>`;
}

const deleteForm = ({ name }: VaultEntry): Content =>
  actionForm({
    id: `delete-${name}`,
    action: "vault-delete",
    fixed: { name },
    inline: true,
    buttons: button("Delete", { look: "danger", confirm: "Delete it?" }),
  });

const setSecret: Action = async (context, fields) => {
  const [typed, file] = [fields.text("value"), fields.text("file")];
  if (typed && file)
    throw new GrammarError("bad_arguments", "There is both a typed secret and a file.", "Give only one.", {
      argument: "value",
    });
  const listed = hostsIn(fields.text("hosts"));
  const { name } = await context.call("VAULT_SET", {
    name: fields.text("name").trim(),
    value: typed || file,
    hosts: fields.text("unbound") ? [] : listed.length > 0 ? listed : undefined,
  });
  return { notice: `${name} is stored.`, reset: true, refresh: true };
};

const deleteSecret: Action = async (context, fields) => {
  const { name } = await context.call("VAULT_DELETE", { name: fields.text("name") });
  return { notice: `${name} is deleted.`, refresh: true };
};

export const pages: Pages = {
  section: "vault",
  menuOrder: 80,
  screens: { "/vault": needing(["VAULT_LIST"], vaultScreen) },
  actions: {
    "vault-set": needing(["VAULT_SET"], setSecret),
    "vault-delete": needing(["VAULT_DELETE"], deleteSecret),
  },
};
