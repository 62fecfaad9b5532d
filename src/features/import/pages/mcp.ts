import { html } from "hono/html";
import { actionForm, checkbox, input, textArea } from "../../../doors/web/forms.js";
import { code } from "../../../doors/web/parts.js";
import type { Action } from "../../../doors/web/screen.js";
import { GrammarError } from "../../../kernel/errors.js";
import { readTypedServer } from "../mcp/typed-server.js";
import type { Report, StoredSecret } from "../merge.js";
import { BUTTONS, changes, termsOf, verdict } from "./report.js";

const MOST_OUTPUT_CHARS = 500;

export const MCP_FORM = actionForm({
  id: "import-mcp",
  action: "import-mcp",
  fields: [
    input("name", "Name", { required: true, placeholder: "notes", hint: "Each key starts with this." }),
    input("address", "Command or URL", {
      required: true,
      placeholder: "npx -y @modelcontextprotocol/server-memory",
      hint: "A command is started on the server's machine, for a dry run too.",
    }),
    textArea("settings", "Variables or headers", {
      source: true,
      placeholder: "API_TOKEN=…",
      hint: "Optional, one a line. Secrets move to the vault, and $NAME uses one that is there.",
    }),
    checkbox("pin", "Hold later changes to its tools for my approval"),
    checkbox("overwrite", "Replace another server of this name, and edits made here"),
  ],
  buttons: BUTTONS,
});

export const importMcp: Action = async (context, fields) => {
  const terms = termsOf(fields);
  const name = fields.text("name").trim().toLowerCase();
  const { secrets: held } = await context.readUntyped<{ secrets: StoredSecret[] }>("VAULT_LIST");
  const { server, secrets } = readTypedServer(
    { name, address: fields.text("address"), settings: fields.text("settings") },
    held.map((secret) => secret.name),
  );
  const names = secrets.map((secret) => secret.name).join(", ");
  if (terms.dry_run && secrets.length > 0)
    return {
      show: html`${verdict(true, "")}<p>The vault would hold ${names}. The server cannot be asked for its tools until then. It would be kept as:</p>${code(server)}`,
    };
  const stored: string[] = [];
  try {
    for (const secret of secrets)
      stored.push((await context.callUntyped<StoredSecret>("VAULT_SET", secret)).name);
    const report = await context.callUntyped<Report>("DIR_IMPORT_MCP", {
      name,
      server,
      pin: fields.has("pin") || undefined,
      ...terms,
    });
    return {
      reset: !terms.dry_run,
      show: html`${changes(context, report, name, terms.dry_run)}${names && html`<p>The vault now holds ${names}.</p>`}`,
    };
  } catch (error) {
    // The names were free, so this loses nothing, and the next try gets them again.
    for (const name of stored) await context.callUntyped("VAULT_DELETE", { name });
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
