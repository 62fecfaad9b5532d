import { html } from "hono/html";
import { actionForm, checkbox, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { card, code, facts, tabs } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { TIERS } from "../../../kernel/row.js";
import { loginSecret } from "../../../kernel/syntax/auth.js";
import { readTypedServer } from "../mcp/typed-server.js";
import { prefixOf } from "../naming.js";
import {
  IMPORT_BUTTONS,
  importReport,
  isDryRun,
  resultHeading,
  secretsToSet,
  shortList,
  withLastOutput,
} from "./report.js";
import { machineField } from "./server.js";

/** What every kind of import takes, folded after the fields of its own that few need. */
const moreOptions = (context: PageContext, own: Content, overwrite: string): Html =>
  html`<details><summary>More options</summary><div class="stack">${own}${fieldRow(
    select("tier", "Tier", [["", "automatic"], ...TIERS], { value: context.query("tier") }),
    input("ontology", "Job", { value: context.query("ontology"), placeholder: "automatic" }),
  )}${checkbox("overwrite", overwrite)}</div></details>`;

const optionsIn = (fields: Fields) => ({
  tier: fields.optional("tier"),
  ontology: fields.optional("ontology"),
  overwrite: fields.has("overwrite"),
  dry_run: isDryRun(fields),
});

/** Undefined if nothing was typed. */
const listIn = (fields: Fields, name: string, separator: RegExp): string[] | undefined =>
  fields.optional(name)?.split(separator).filter(Boolean);

const openApiForm = (context: PageContext): Html =>
  actionForm({
    id: "import-openapi",
    action: "import-openapi",
    ifTooLarge: "Import it with `grammar import openapi FILE --provider NAME`.",
    fields: [
      input("provider", "Provider", {
        required: true,
        value: context.query("provider"),
        placeholder: "shop",
        hint: "Each key starts with this.",
      }),
      fieldRow(
        input("file", "File", { type: "file" }),
        input("url", "Or its URL", {
          secret: true,
          value: context.query("url"),
          placeholder: "https://shop.example/openapi.yaml",
        }),
      ),
      textArea("text", "Or its text", {
        source: true,
        secret: true,
        hint: "OpenAPI 2.0 to 3.2, in JSON or YAML.",
      }),
      fieldRow(
        input("base_url", "Base URL", {
          value: context.query("base_url"),
          hint: "Optional. Replaces the description's address.",
        }),
        input("auth", "Auth", {
          secret: true,
          value: context.query("auth"),
          placeholder: "bearer:SHOP_KEY",
          hint: "Optional. A vault name, never the key itself.",
        }),
      ),
      moreOptions(
        context,
        [
          textArea("headers", "Headers to fetch it with", {
            source: true,
            secret: true,
            placeholder: "Authorization: Bearer …",
            hint: "One a line. They are not kept, so a later sync needs a new copy.",
          }),
          input("source", "Source", {
            value: context.query("source"),
            hint: "What a later import is merged with. By default, its title.",
          }),
        ],
        "Let the description win over edits made here",
      ),
    ],
    buttons: IMPORT_BUTTONS,
  });

export const importOpenApi: Action = async (context, fields) => {
  const [given, second] = ["file", "url", "text"].filter(fields.optional);
  if (!given) throw refusal("Choose the description's file, or give its URL or its text.", "file");
  if (second)
    throw refusal("The description is given twice. Leave only its file, its URL or its text.", second);
  const options = optionsIn(fields);
  const report = await context
    .call("DIR_IMPORT_OPENAPI", {
      provider: fields.text("provider"),
      ...(given === "url" ? { url: fields.optional("url") } : { text: fields.text(given) }),
      base_url: fields.optional("base_url"),
      auth: fields.optional("auth"),
      source: fields.optional("source"),
      headers: listIn(fields, "headers", /\n/),
      ...options,
    })
    .catch(reword({ text: { field: given }, otherwise: { field: given } }));
  return {
    show: html`${importReport(context, report, report.provider, options.dry_run)}${secretsToSet(context, report.missing_secrets)}`,
  };
};

const curlForm = (context: PageContext): Html =>
  actionForm({
    id: "import-curl",
    action: "import-curl",
    fields: [
      textArea("command", "Command", {
        source: true,
        secret: true,
        required: true,
        placeholder: "curl https://shop.example/items/{id} -H 'X-Key: …'",
        hint: "Nothing is run or sent. Its credentials move to the vault.",
      }),
      fieldRow(
        input("key", "Key", { required: true, placeholder: "SHOP_ITEM" }),
        input("provider", "Provider", { hint: "Optional. By default, from the host." }),
      ),
      input("what", "What it does", { hint: "Optional. Search goes by this sentence." }),
      moreOptions(context, false, "Replace a row with this key, and vault values with the same names"),
    ],
    buttons: IMPORT_BUTTONS,
  });

export const importCurl: Action = async (context, fields) => {
  const options = optionsIn(fields);
  const { row, replaced, secrets, warnings } = await context
    .call("DIR_IMPORT_CURL", {
      key: fields.text("key"),
      command: fields.text("command"),
      provider: fields.optional("provider"),
      what: fields.optional("what"),
      ...options,
    })
    .catch(reword({ exists: { field: "overwrite" }, otherwise: { field: "command" } }));
  const missing = secrets.filter(({ state }) => state === "missing");
  return {
    reset: !options.dry_run,
    show: html`${resultHeading(options.dry_run, `${replaced ? "Replaced" : "Added"} ${row.key}`)}
${facts({
  Request: html`<code>${row.target}</code>`,
  Auth: row.auth && html`<code>${row.auth}</code>`,
  Vault: shortList(
    secrets.filter((secret) => !missing.includes(secret)),
    ({ name, hosts, state }) =>
      `${name} ${options.dry_run ? "would be" : "was"} ${state}, for ${hosts.join(", ")}.`,
  ),
  Warnings: shortList(warnings, (warning) => warning),
})}
${code(row.content)}${secretsToSet(context, missing)}
${!options.dry_run && html`<p><a class="button" href="${context.link(["directory", row.key])}">Try the row</a></p>`}`,
  };
};

const mcpForm = async (context: PageContext): Promise<Html> =>
  actionForm({
    id: "import-mcp",
    action: "import-mcp",
    fields: [
      input("name", "Name", { required: true, placeholder: "notes", hint: "Each key starts with this." }),
      input("address", "Command or URL", {
        required: true,
        secret: true,
        placeholder: "npx -y @modelcontextprotocol/server-memory",
        hint: "A command is started, for a dry run too.",
      }),
      textArea("settings", "Variables or headers", {
        source: true,
        secret: true,
        placeholder: "API_TOKEN=…",
        hint: "Optional, one a line. Secrets move to the vault, and $NAME uses one that is there.",
      }),
      checkbox("oauth", "Its URL needs a login by OAuth"),
      checkbox("pin", "Hold later changes to its tools for my approval"),
      moreOptions(
        context,
        [
          await machineField(context),
          fieldRow(
            input("include_tools", "Only these tools", { placeholder: "all" }),
            input("exclude_tools", "Not these tools", { placeholder: "none" }),
          ),
          checkbox("per_caller", "Give each caller a session of its own"),
        ],
        "Replace another server of this name, and edits made here",
      ),
    ],
    buttons: IMPORT_BUTTONS,
  });

export const importMcp: Action = async (context, fields) => {
  const options = optionsIn(fields);
  const name = fields.text("name").trim().toLowerCase();
  const { secrets: existing } = await context.read("VAULT_LIST");
  const { server, secrets } = readTypedServer(
    { name, address: fields.text("address"), settings: fields.text("settings") },
    existing.map((secret) => secret.name),
  );
  const login = fields.has("oauth") ? prefixOf(name) || "MCP" : undefined;
  if (login && !("url" in server)) throw refusal("Only a server at a URL can be logged in to.", "oauth");
  if (
    login &&
    "url" in server &&
    !existing.some((entry) => entry.name === login && entry.login?.ended === false)
  )
    return {
      show: html`<p class="notice">Nothing is imported yet. <a href="${context.link(["vault", "login"], { name: login, resource: server.url })}" target="_blank">Log in as ${login}</a> in a new tab, and then press Import again.</p>`,
    };
  const names = secrets.map((secret) => secret.name).join(", ");
  if (options.dry_run && secrets.length > 0)
    return {
      show: html`${resultHeading(true, "")}<p>The vault would hold ${names}. The server cannot be asked for its tools until then. It would be kept as:</p>${code(server)}`,
    };
  const stored: string[] = [];
  try {
    for (const secret of secrets) stored.push((await context.call("VAULT_SET", secret)).name);
    const report = await context
      .call("DIR_IMPORT_MCP", {
        name,
        server: { ...server, ...(fields.has("per_caller") && { sessions: "per_caller" }) },
        auth: login && loginSecret(login),
        pin: fields.has("pin") || undefined,
        machine: fields.optional("machine"),
        include_tools: listIn(fields, "include_tools", /[\s,]+/),
        exclude_tools: listIn(fields, "exclude_tools", /[\s,]+/),
        ...options,
      })
      .catch(withLastOutput)
      .catch(
        reword({
          server: { field: "address" },
          otherwise: { field: "address" },
          exists: {
            message: "Another server has this name. Choose another, or replace it under More options.",
          },
        }),
      );
    return {
      reset: !options.dry_run,
      show: html`${importReport(context, report, name, options.dry_run)}${names && html`<p>The vault now holds ${names}.</p>`}`,
    };
  } catch (error) {
    // Undo the vault writes. The names were unused before, so nothing is lost, and a retry can take them again.
    for (const name of stored) await context.call("VAULT_DELETE", { name });
    throw error;
  }
};

const KINDS = [
  { from: "openapi", label: "OpenAPI description", title: "One row for each operation", form: openApiForm },
  { from: "curl", label: "curl command", title: "One row from a request that works", form: curlForm },
  { from: "mcp", label: "MCP server", title: "One row for each tool", form: mcpForm },
] as const;

export async function importScreen(context: PageContext): Promise<Screen> {
  const chosen = KINDS.find(({ from }) => from === context.query("from")) ?? KINDS[0];
  const links = KINDS.map(({ from, label }) => ({
    label,
    address: context.link("import", { from }),
    current: from === chosen.from,
  }));
  return {
    title: "Import",
    lead: "Turn the tools that you already have into rows. A dry run shows what would change.",
    trail: [["Upstreams", context.link("upstreams")]],
    main: html`${tabs("What to import", links)}<div class="narrow">${card(chosen.title, await chosen.form(context))}</div>`,
  };
}
