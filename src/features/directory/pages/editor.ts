import { html } from "hono/html";
import { editorAction } from "../../../doors/web/conflict.js";
import { agreeToDependents } from "../../../doors/web/dependents.js";
import { actionForm, button, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { card, notices } from "../../../doors/web/parts.js";
import { refusal } from "../../../doors/web/problems.js";
import { differences } from "../../../doors/web/wording.js";
import type { RowArguments } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { stringifyJson } from "../../../kernel/json.js";
import { EFFECTS, ROW_TYPES, TIERS } from "../../../kernel/row.js";
import { ALWAYS_ENABLED } from "../../../kernel/rows/row.js";
import { counted } from "../../../util/wording.js";
import type { FullView } from "../views.js";
import {
  changedNames,
  changesBetween,
  type FieldTexts,
  labelOf,
  resolveFields,
  snapshotIn,
  snapshotOf,
  textsOf,
  typedTexts,
} from "./draft.js";
import { countVersions, deletedRowsAddress, readRow, rowFrame } from "./row-frame.js";

const BLANK_BLOCK = "# WHAT: \n# WHEN_TO_USE: \n# ARGS: \n# EX: \n# TESTS: \n";

export async function editScreen(context: PageContext): Promise<Screen> {
  const row = await readRow(context);
  const seen = snapshotOf(row, row.hash);
  const isServers = row.author === "server";
  const purpose = ALWAYS_ENABLED.get(row.key);
  const isShell = row.key === "LOCAL_EXEC";
  const form = actionForm({
    id: "editor",
    action: "row-save",
    fixed: { key: row.key, base: stringifyJson(seen) },
    fields: isServers
      ? html`<p class="quiet">This is one of the server’s own rows. ${
          purpose
            ? `It is needed to ${purpose}, so only its tier`
            : `Only its ${isShell ? "tier, state and machine" : "tier and state"}`
        } can change.</p>${fieldRow(tierField(seen.texts), !purpose && stateField(seen.texts), isShell && machineField(seen.texts))}`
      : allFields(seen.texts),
    buttons: button("Save", { look: "primary" }),
  });
  const versions = await countVersions(context, row.key);
  const history = html`<a href="${context.link(["directory", row.key, "history"])}">${versions ? counted(versions, "version") : "History"}</a>`;
  return rowFrame(context, row, "edit", [
    card("Edit", form, history),
    !isServers && card("Delete", deleteForm(row)),
  ]);
}

const deleteForm = ({ key, hash }: FullView): Html =>
  actionForm({
    id: "delete",
    action: "row-delete",
    fixed: { key, hash },
    fields: html`<p class="quiet">Its receipts are kept, and it can be restored. To pause a row, disable it instead.</p>`,
    buttons: button("Delete this row", { look: "danger" }),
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

const tierField = ({ tier }: FieldTexts): Html => select("tier", "Tier", TIERS, { value: tier });

const stateField = ({ enabled }: FieldTexts): Html =>
  select(
    "enabled",
    "State",
    [
      ["true", "enabled"],
      ["false", "disabled"],
    ],
    { value: enabled },
  );

const machineField = ({ machine }: FieldTexts): Html =>
  input("machine", "Machine", { value: machine, placeholder: "this server" });

function allFields(texts: FieldTexts): Content {
  const unset = (value: string): [string, string][] => (value === "" ? [["", "automatic"]] : []);
  const { type, target, content, provider, ontology, effect, sensitive, auth, timeout_ms } = texts;
  return html`<div class="kind">${fieldRow(
    select("type", "Type", ROW_TYPES, { value: type }),
    input("target", "Target", {
      value: target,
      placeholder: "GET https://api.example.com/weather?city=$1",
      hint: html`METHOD url, provider/model or an MCP tool. For fn, <code>script</code>, <code>exec</code> or a function. A flow has none.`,
    }),
  )}</div>
${textArea("content", "Content", {
  value: content,
  source: true,
  hint: html`The block, then any template, script, prompt or steps. Write arguments as <code>$1 = city - its name</code>, and EX as <code>[KEY]Oslo[/KEY]</code>.`,
})}
${fieldRow(
  input("provider", "Provider", { value: provider }),
  input("ontology", "Job", { value: ontology }),
  select("effect", "Effect", [...unset(effect), ...EFFECTS], { value: effect }),
  tierField(texts),
  stateField(texts),
)}
<details><summary>Auth, timeout, machine, schema and server</summary><div class="stack">${fieldRow(
    input("auth", "Auth", { value: auth, secret: true, placeholder: "bearer:VAULT_NAME" }),
    input("timeout_ms", "Timeout in ms", { value: timeout_ms }),
    machineField(texts),
    select("sensitive", "Sensitive", [...unset(sensitive), ["false", "no"], ["true", "yes"]], {
      value: sensitive,
    }),
  )}
${textArea("input_schema", "Input schema", { value: texts.input_schema, source: true, hint: "JSON Schema. Leave it blank to derive it from ARGS." })}
${textArea("server", "Server", { value: texts.server, source: true, secret: true, hint: "For an mcp row: how to reach its upstream, as JSON." })}</div></details>`;
}

export const createRow: Action = async (context, fields) => {
  const blank = textsOf({});
  // The server validates the fields, and says which required one is missing.
  const draft = { key: fields.text("key"), ...changesBetween(blank, typedTexts(fields, blank)) };
  const { key, warnings } = await context.call("DIR_PUT", draft as RowArguments<"DIR_PUT">).catch(atItsField);
  return { notice: [`${key} was created.`, ...warnings].join(" "), goto: context.link(["directory", key]) };
};

export const saveRow = editorAction(async (context, fields) => {
  const [key, base] = [fields.text("key"), snapshotIn(fields)];
  const stored = await readRow(context, key);
  const isConflict = stored.hash !== base.hash;
  const merged = isConflict
    ? resolveFields(fields, base.texts, textsOf(stored))
    : typedTexts(fields, base.texts);
  const changes = changesBetween(textsOf(stored), merged);
  const expected_dependents =
    changes.enabled === "false"
      ? await agreeToDependents(
          context,
          fields,
          { key },
          {
            question: `Disable ${key}?`,
            detail: "These flows fail when they come to it.",
            agree: "Disable it",
            danger: true,
          },
        )
      : undefined;
  const row = await context
    .call("DIR_PATCH", { key, expected_hash: stored.hash, expected_dependents, ...changes })
    .catch(atItsField);
  if (isConflict)
    return {
      notice: ["Saved.", ...row.warnings].join(" "),
      goto: context.link(["directory", key, "edit"]),
    };
  const saved = snapshotOf(row, row.hash);
  return {
    notice: row.written === "unchanged" ? "Nothing had changed." : "Saved.",
    set: { ...saved.texts, base: stringifyJson(saved) },
    show: notices(row.warnings),
    refresh: true,
  };
});

export const deleteRow: Action = async (context, fields) => {
  const key = fields.text("key");
  const expected_dependents = await agreeToDependents(
    context,
    fields,
    { key },
    {
      question: `Delete ${key}?`,
      detail:
        "These flows would lose a step, so they are deleted with it. To keep them, cancel, and edit them or disable this row.",
      ifNone: "No flow uses it.",
      agree: "Delete it",
      agreeIfAny: "Delete it and these flows",
      danger: true,
    },
  );
  const { flows = [] } = await context.call("DIR_DELETE", {
    key,
    expected_hash: fields.text("hash"),
    with_flows: expected_dependents !== undefined,
    expected_dependents,
  });
  return {
    notice: `${key} was deleted${flows.length > 0 ? `, with ${counted(flows.length, "flow")}` : ""}.`,
    offer: context.kind === "owner" && html`<a href="${deletedRowsAddress(context)}">Deleted rows</a>`,
    goto: context.link("directory"),
  };
};

export const fieldDifferences = (before: FieldTexts, after: FieldTexts): Html[] =>
  changedNames(before, after).map(
    (name) => html`<div><p class="quiet">${labelOf(name)}</p>${differences(before[name], after[name])}</div>`,
  );

/** Points a refusal that names no field at the one that it is about. */
function atItsField(error: unknown): never {
  if (!(error instanceof GrammarError) || error.details.field || error.details.argument) throw error;
  if (error.code === "exists") throw refusal(`${error.message} Choose another key.`, "key");
  const isContent = error.details.line !== undefined || /\b(?:WHAT|ARGS|TESTS)\b/.test(error.message);
  const field = isContent ? "content" : /\b(?:key|target|auth)\b/.exec(error.message)?.[0];
  throw field ? error.withDetails({ field }) : error;
}
