import { html } from "hono/html";
import { actionForm, checkbox, fieldRow, input, textArea } from "../../../doors/web/forms.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { card, code, facts, tabs } from "../../../doors/web/parts.js";
import { GrammarError } from "../../../kernel/errors.js";
import { readTypedServer } from "../mcp/typed-server.js";
import { BUTTONS, importReport, mergeOptionsOf, resultHeading, secretsToSet, shortList } from "./report.js";
import { acceptHeld, upstreamScreen, upstreamsScreen } from "./upstreams.js";

const OPENAPI_FORM = actionForm({
  id: "import-openapi",
  action: "import-openapi",
  ifTooLarge: "Import it with `grammar import openapi FILE --provider NAME`.",
  fields: [
    input("provider", "Provider", {
      required: true,
      placeholder: "shop",
      hint: "Each key starts with this.",
    }),
    fieldRow(
      input("file", "File", { type: "file" }),
      input("url", "Or its URL", { secret: true, placeholder: "https://shop.example/openapi.yaml" }),
    ),
    textArea("text", "Or its text", {
      secret: true,
      source: true,
      hint: "OpenAPI 2.0 to 3.2, in JSON or YAML.",
    }),
    fieldRow(
      input("base_url", "Base URL", { hint: "Optional. Replaces the description's address." }),
      input("auth", "Auth", {
        placeholder: "bearer:SHOP_KEY",
        hint: "Optional. A vault name, never the key itself.",
      }),
    ),
    checkbox("overwrite", "Let the description win over edits made here"),
  ],
  buttons: BUTTONS,
});

const importOpenApi: Action = async (context, fields) => {
  const [text, second] = [fields.text("file"), fields.text("text")].filter((given) => given.trim());
  if (second)
    throw new GrammarError("bad_request", "There is both a file and pasted text.", "Leave one of them.", {
      field: "text",
    });
  const options = mergeOptionsOf(fields);
  const report = await context.call("DIR_IMPORT_OPENAPI", {
    provider: fields.text("provider"),
    text,
    url: fields.optional("url"),
    base_url: fields.optional("base_url"),
    auth: fields.optional("auth"),
    ...options,
  });
  return {
    show: html`${importReport(context, report, report.provider, options.dry_run, report.warnings)}${secretsToSet(context, report.missing_secrets)}`,
  };
};

const CURL_FORM = actionForm({
  id: "import-curl",
  action: "import-curl",
  fields: [
    textArea("command", "Command", {
      secret: true,
      source: true,
      required: true,
      placeholder: "curl https://shop.example/items/{id} -H 'X-Key: …'",
      hint: "Nothing is run or sent. Its credentials move to the vault.",
    }),
    fieldRow(
      input("key", "Key", { required: true, placeholder: "SHOP_ITEM" }),
      input("provider", "Provider", { hint: "Optional. By default, from the host." }),
    ),
    input("what", "What it does", { hint: "Optional. Search goes by this sentence." }),
    checkbox("overwrite", "Replace a row with this key, and vault values with the same names"),
  ],
  buttons: BUTTONS,
});

const importCurl: Action = async (context, fields) => {
  const options = mergeOptionsOf(fields);
  const { row, replaced, secrets, warnings } = await context.call("DIR_IMPORT_CURL", {
    key: fields.text("key"),
    command: fields.text("command"),
    provider: fields.optional("provider"),
    what: fields.optional("what"),
    ...options,
  });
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

const MOST_OUTPUT_CHARS = 500;

const MCP_FORM = actionForm({
  id: "import-mcp",
  action: "import-mcp",
  fields: [
    input("name", "Name", { required: true, placeholder: "notes", hint: "Each key starts with this." }),
    input("address", "Command or URL", {
      secret: true,
      required: true,
      placeholder: "npx -y @modelcontextprotocol/server-memory",
      hint: "A command is started on the server's machine, for a dry run too.",
    }),
    textArea("settings", "Variables or headers", {
      secret: true,
      source: true,
      placeholder: "API_TOKEN=…",
      hint: "Optional, one a line. Secrets move to the vault, and $NAME uses one that is there.",
    }),
    checkbox("pin", "Hold later changes to its tools for my approval"),
    checkbox("overwrite", "Replace another server of this name, and edits made here"),
  ],
  buttons: BUTTONS,
});

const importMcp: Action = async (context, fields) => {
  const options = mergeOptionsOf(fields);
  const name = fields.text("name").trim().toLowerCase();
  const { secrets: existing } = await context.read("VAULT_LIST");
  const { server, secrets } = readTypedServer(
    { name, address: fields.text("address"), settings: fields.text("settings") },
    existing.map((secret) => secret.name),
  );
  const names = secrets.map((secret) => secret.name).join(", ");
  if (options.dry_run && secrets.length > 0)
    return {
      show: html`${resultHeading(true, "")}<p>The vault would hold ${names}. The server cannot be asked for its tools until then. It would be kept as:</p>${code(server)}`,
    };
  const stored: string[] = [];
  try {
    for (const secret of secrets) stored.push((await context.call("VAULT_SET", secret)).name);
    const report = await context.call("DIR_IMPORT_MCP", {
      name,
      server,
      pin: fields.has("pin") || undefined,
      ...options,
    });
    return {
      reset: !options.dry_run,
      show: html`${importReport(context, report, name, options.dry_run)}${names && html`<p>The vault now holds ${names}.</p>`}`,
    };
  } catch (error) {
    // Undo the vault writes. The names were unused before, so nothing is lost, and a retry can take them again.
    for (const name of stored) await context.call("VAULT_DELETE", { name });
    throw withLastOutput(error);
  }
};

function withLastOutput(error: unknown): unknown {
  if (!(error instanceof GrammarError)) return error;
  const output = String(error.details.last_output ?? "")
    .trim()
    .slice(-MOST_OUTPUT_CHARS);
  if (!output || error.message.includes(output)) return error;
  return new GrammarError(
    error.code,
    error.message,
    `${error.fix} Its last output: ${output}`,
    error.details,
  );
}

const KINDS = [
  { from: "openapi", label: "OpenAPI description", title: "One row for each operation", form: OPENAPI_FORM },
  { from: "curl", label: "curl command", title: "One row from a request that works", form: CURL_FORM },
  { from: "mcp", label: "MCP server", title: "One row for each tool", form: MCP_FORM },
] as const;

async function importScreen(context: PageContext): Promise<Screen> {
  const chosen = KINDS.find(({ from }) => from === context.query("from")) ?? KINDS[0];
  const links = KINDS.map(({ from, label }) => ({
    label,
    address: context.link("import", { from }),
    current: from === chosen.from,
  }));
  return {
    title: "Import",
    lead: "Turn the tools that you already have into rows. A dry run shows what would change.",
    trail: [["Directory", context.link("directory")]],
    main: html`${tabs("What to import", links)}<div class="narrow">${card(chosen.title, chosen.form)}</div>`,
  };
}

export const pages: Pages = {
  section: "directory",
  screens: {
    "/import": needing(["DIR_IMPORT_OPENAPI"], importScreen),
    "/upstreams": needing(["DIR_UPSTREAMS"], upstreamsScreen),
    "/upstreams/:name": needing(["DIR_UPSTREAMS"], upstreamScreen),
  },
  actions: {
    "import-openapi": needing(["DIR_IMPORT_OPENAPI"], importOpenApi),
    "import-curl": needing(["DIR_IMPORT_CURL"], importCurl),
    "import-mcp": needing(["DIR_IMPORT_MCP"], importMcp),
    "upstream-accept": needing(["DIR_SYNC_ACCEPT"], acceptHeld),
  },
};
