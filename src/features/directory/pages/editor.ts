import { html } from "hono/html";
import { actionForm, button, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import { card, region } from "../../../doors/web/parts.js";
import type { PageContext, Screen } from "../../../doors/web/screen.js";
import { stringifyJson } from "../../../kernel/json.js";
import { EFFECTS, ROW_TYPES, TIERS } from "../../../kernel/row.js";
import { counted } from "../../../util/wording.js";
import { seenOf, type Texts, textsOf } from "./draft.js";
import { countVersions, type FullRow, readRow, rowFrame } from "./row-frame.js";

const BLANK_BLOCK = "# WHAT: \n# WHEN_TO_USE: \n# ARGS: \n# EX: \n# TESTS: \n";

export async function editScreen(context: PageContext): Promise<Screen> {
  const row = await readRow(context);
  const seen = seenOf(row, row.hash);
  const isServers = row.author === "server";
  const form = actionForm({
    id: "editor",
    action: "row-save",
    fixed: { key: row.key, base: stringifyJson(seen) },
    fields: isServers
      ? html`<p class="quiet">This is one of the server’s own rows. Only its tier and state can change.</p>${fieldRow(placement(seen.texts))}`
      : allFields(seen.texts),
    buttons: button("Save", { look: "primary" }),
  });
  const versions = await countVersions(context, row.key);
  const history = html`<a href="${context.link(["directory", row.key, "history"])}">${versions ? counted(versions, "version") : "History"}</a>`;
  return rowFrame(context, row, "edit", [
    card("Edit", form, region("versions", history)),
    !isServers && card("Delete", region("delete-row", deleteForm(row))),
  ]);
}

const deleteForm = ({ key, hash }: FullRow): Html =>
  actionForm({
    id: "delete",
    action: "row-delete",
    fixed: { key, hash },
    fields: html`<p class="quiet">Its receipts are kept. To pause a row, disable it instead.</p>`,
    buttons: button("Delete this row", { look: "danger", confirm: "Delete it for good?" }),
  });

export async function newRowScreen(context: PageContext): Promise<Screen> {
  const form = actionForm({
    id: "editor",
    action: "row-create",
    fields: [
      input("key", "Key", {
        required: true,
        placeholder: "WEATHER_NOW",
        hint: "Letters, digits and underscores.",
      }),
      allFields(textsOf({ type: "http", content: BLANK_BLOCK, tier: "standard", enabled: true })),
    ],
    buttons: button("Create", { look: "primary" }),
  });
  return {
    title: "New row",
    lead: html`For a whole API or MCP server, <a href="${context.link("import")}">import it</a> instead.`,
    trail: [["Directory", context.link("directory")]],
    main: html`<div class="card">${form}</div>`,
  };
}

const placement = ({ tier, enabled }: Texts): Html[] => [
  select("tier", "Tier", TIERS, { value: tier }),
  select(
    "enabled",
    "State",
    [
      ["true", "enabled"],
      ["false", "disabled"],
    ],
    { value: enabled },
  ),
];

function allFields(texts: Texts): Content {
  const unset = (value: string): [string, string][] => (value === "" ? [["", "automatic"]] : []);
  const { type, target, content, provider, ontology, effect, sensitive, auth, timeout_ms } = texts;
  return html`<div class="kind">${fieldRow(
    select("type", "Type", ROW_TYPES, { value: type }),
    input("target", "Target", {
      value: target,
      placeholder: "GET https://api.example.com/weather?city=$1",
      hint: "METHOD url, a function, provider/model or an MCP tool. A flow has none.",
    }),
  )}</div>
${textArea("content", "Content", {
  value: content,
  source: true,
  hint: html`The block, then any template, prompt or steps. Write arguments as <code>$1 = city - its name</code>, and EX as <code>[KEY]Oslo[/KEY]</code>.`,
})}
${fieldRow(
  input("provider", "Provider", { value: provider }),
  input("ontology", "Job", { value: ontology }),
  select("effect", "Effect", [...unset(effect), ...EFFECTS], { value: effect }),
  placement(texts),
)}
<details><summary>Auth, timeout, schema and server</summary><div class="stack">${fieldRow(
    input("auth", "Auth", { value: auth, placeholder: "bearer:VAULT_NAME" }),
    input("timeout_ms", "Timeout in ms", { value: timeout_ms }),
    select("sensitive", "Sensitive", [...unset(sensitive), ["false", "no"], ["true", "yes"]], {
      value: sensitive,
    }),
  )}
${textArea("input_schema", "Input schema", { value: texts.input_schema, source: true, hint: "JSON Schema. Leave it blank to derive it from ARGS." })}
${textArea("server", "Server", { value: texts.server, source: true, hint: "For an mcp row: how to reach its upstream, as JSON." })}</div></details>`;
}
