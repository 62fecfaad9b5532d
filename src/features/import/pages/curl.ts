import { html } from "hono/html";
import { actionForm, checkbox, fieldRow, input, textArea } from "../../../doors/web/forms.js";
import { code, facts } from "../../../doors/web/parts.js";
import type { Action } from "../../../doors/web/screen.js";
import type { RowDraft } from "../../../kernel/row.js";
import type { PlannedSecret } from "../curl/convert.js";
import { BUTTONS, secretsToSet, some, termsOf, verdict } from "./report.js";

type Imported = { row: RowDraft; replaced: boolean; secrets: PlannedSecret[]; warnings: string[] };

export const CURL_FORM = actionForm({
  id: "import-curl",
  action: "import-curl",
  fields: [
    textArea("command", "Command", {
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

export const importCurl: Action = async (context, fields) => {
  const terms = termsOf(fields);
  const { row, replaced, secrets, warnings } = await context.callUntyped<Imported>("DIR_IMPORT_CURL", {
    key: fields.text("key"),
    command: fields.text("command"),
    provider: fields.optional("provider"),
    what: fields.optional("what"),
    ...terms,
  });
  const missing = secrets.filter(({ state }) => state === "missing");
  return {
    reset: !terms.dry_run,
    show: html`${verdict(terms.dry_run, `${replaced ? "Replaced" : "Added"} ${row.key}`)}
${facts({
  Request: html`<code>${row.target}</code>`,
  Auth: row.auth && html`<code>${row.auth}</code>`,
  Vault: some(
    secrets.filter((secret) => !missing.includes(secret)),
    ({ name, hosts, state }) =>
      `${name} ${terms.dry_run ? "would be" : "was"} ${state}, for ${hosts.join(", ")}.`,
  ),
  Warnings: some(warnings, (warning) => warning),
})}
${code(row.content)}${secretsToSet(context, missing)}
${!terms.dry_run && html`<p><a class="button" href="${context.link(["directory", row.key])}">Try the row</a></p>`}`,
  };
};
