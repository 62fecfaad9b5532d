import { html } from "hono/html";
import { actionForm, checkbox, fieldRow, input, textArea } from "../../../doors/web/forms.js";
import type { Action } from "../../../doors/web/screen.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Report } from "../merge.js";
import type { Secret } from "../openapi/convert.js";
import { BUTTONS, changes, secretsToSet, termsOf } from "./report.js";

export const OPENAPI_FORM = actionForm({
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
      input("url", "Or its URL", { placeholder: "https://shop.example/openapi.yaml" }),
    ),
    textArea("text", "Or its text", { source: true, hint: "OpenAPI 2.0 to 3.2, in JSON or YAML." }),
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

export const importOpenApi: Action = async (context, fields) => {
  const [text, second] = [fields.text("file"), fields.text("text")].filter((given) => given.trim());
  if (second)
    throw new GrammarError("bad_request", "There is both a file and pasted text.", "Leave one of them.", {
      field: "text",
    });
  const terms = termsOf(fields);
  const report = await context.callUntyped<
    Report & { provider: string; missing_secrets: Secret[]; warnings: string[] }
  >("DIR_IMPORT_OPENAPI", {
    provider: fields.text("provider"),
    text,
    url: fields.optional("url"),
    base_url: fields.optional("base_url"),
    auth: fields.optional("auth"),
    ...terms,
  });
  return {
    show: html`${changes(context, report, report.provider, terms.dry_run, report.warnings)}${secretsToSet(context, report.missing_secrets)}`,
  };
};
