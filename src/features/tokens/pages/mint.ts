import { html } from "hono/html";
import { actionForm, button, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, copyable } from "../../../doors/web/parts.js";
import type { Approve } from "../../../kernel/authority/approval-rule.js";
import { termsIn } from "../../../kernel/authority/scope.js";
import { GrammarError } from "../../../kernel/errors.js";
import { BYTES_IN, counted } from "../../../util/wording.js";

const SAMPLE = 12;
const DAY = 24 * 60 * 60;

export const scopeField = (value?: string): Content =>
  input("scope", "Scope", {
    value,
    required: true,
    placeholder: "read pfx:GITHUB_",
    hint: html`Terms add up: <code>read</code>, <code>act</code>, <code>row:KEY</code>, <code>rows:A,B</code>, <code>pfx:GITHUB_</code>, <code>provider:name</code>, <code>ontology:name</code>, <code>article:slug</code>. <code>except:row:KEY</code> takes a row away, and so with the other terms.`,
  });

export const allowanceField = (bytes: number | null): Content =>
  input("allowance", "Megabytes stored a day", {
    value: bytes === null ? "" : String(bytes / BYTES_IN.MB),
    placeholder: "The default",
    hint: "Its receipts and all that it writes count, with those of the tokens minted from it.",
  });

export function allowanceIn(fields: Parameters<Action>[1]): number | undefined {
  const megabytes = fields.optional("allowance");
  if (megabytes === undefined) return undefined;
  if (Number(megabytes) > 0) return Math.ceil(Number(megabytes) * BYTES_IN.MB);
  throw new GrammarError("bad_arguments", "That is not a number of megabytes.", "Write one such as 500.", {
    argument: "allowance",
  });
}

export function approvalFields(approve: Approve | null): Content {
  const terms = [approve ?? []].flat();
  const effect = ["write", "destructive"].find((term) => terms.includes(term)) ?? "";
  return fieldRow(
    select(
      "approve_effect",
      "Ask me before",
      [
        ["", "Nothing"],
        ["destructive", "Destructive calls"],
        ["write", "Every change"],
      ],
      { value: effect },
    ),
    input("approve", "Also ask for these rows", {
      value: terms.filter((term) => term !== effect).join(" "),
      placeholder: "row:SLACK_POST",
    }),
  );
}

export const approvalIn = (fields: Parameters<Action>[1]): string[] =>
  termsIn(`${fields.optional("approve_effect") ?? ""} ${fields.optional("approve") ?? ""}`);

export async function mintScreen(context: PageContext): Promise<Screen> {
  const fields = [
    input("name", "Name", { placeholder: "Release agent", hint: "Its receipts are shown under this name." }),
    scopeField(),
    fieldRow(
      input("ttl", "Expires after", { type: "number", placeholder: "Never" }),
      select("unit", "Unit", [
        [String(DAY), "days"],
        ["3600", "hours"],
        ["60", "minutes"],
        ["1", "seconds"],
      ]),
    ),
    fieldRow(
      input("uses", "Calls in all", { type: "number", placeholder: "No limit" }),
      input("rate", "Calls a minute", { type: "number", placeholder: "No limit" }),
    ),
    allowanceField(null),
    approvalFields(null),
    html`<details><summary>Give it secrets of its own</summary>${textArea("vault", "Vault names", {
      source: true,
      placeholder: "GITHUB_TOKEN=GITHUB_TOKEN_BOT",
      hint: "One a line: the name that a row asks for, and the one to use in its place.",
    })}</details>`,
  ];
  return {
    title: "Mint a token",
    lead: "Give an agent only the rows that it needs.",
    trail: [["Tokens", context.link("tokens")]],
    main: html`<div class="narrow"><div class="card">${actionForm({ id: "mint", action: "token-mint", preview: "token-preview", fields, buttons: button("Mint", { look: "primary" }) })}</div></div>`,
  };
}

export const notices = (warnings: string[]): Content =>
  warnings.map((warning) => html`<p class="notice">${warning}</p>`);

export const previewScope: Action = async (context, fields) => {
  const scope = fields.optional("scope");
  if (!scope) return {};
  const { rows_reached, effects, rows, sensitive, warnings } = await context.read("TOKEN_PREVIEW", {
    scope,
  });
  return {
    show: html`<div class="reach stack"><p class="row"><strong>Reaches ${counted(rows_reached, "row")}</strong>${Object.entries(
      effects,
    ).map(
      ([effect, count]) =>
        count > 0 &&
        badge(`${count.toLocaleString("en")} ${effect}`, effect === "destructive" ? "bad" : "plain"),
    )}</p>
${rows.length > 0 && html`<p class="row">${rows.slice(0, SAMPLE).map((key) => html`<code>${key}</code>`)}${rows_reached > SAMPLE && html`<span class="quiet">and ${(rows_reached - SAMPLE).toLocaleString("en")} more</span>`}</p>`}
${sensitive.length > 0 && html`<p class="notice"><strong>Sensitive:</strong> ${sensitive.join(", ")}. Give this token only to someone you trust with these.</p>`}${notices(warnings)}
<p class="quiet">Every token can also search the directory, read its own receipts and mint narrower tokens.</p></div>`,
  };
};

function vaultMapOf(text: string): Record<string, string> {
  const pairs = text.split("\n").flatMap((line, index) => {
    if (!line.trim()) return [];
    const [, name, other] = /^(\w+)\s*=\s*(\w+)$/.exec(line.trim()) ?? [];
    if (name && other) return [[name, other]];
    throw new GrammarError(
      "bad_arguments",
      `Line ${index + 1} is not a pair of vault names.`,
      "Write it as GITHUB_TOKEN=GITHUB_TOKEN_BOT.",
      { argument: "vault", line: index + 1 },
    );
  });
  return Object.fromEntries(pairs);
}

export const mint: Action = async (context, fields) => {
  const number = (name: string, unit = 1): number | undefined =>
    fields.optional(name) ? Number(fields.text(name)) * unit : undefined;
  const { token, warnings } = await context.call("TOKEN_MINT", {
    scope: fields.text("scope"),
    name: fields.optional("name"),
    ttl: number("ttl", number("unit")),
    uses: number("uses"),
    rate: number("rate"),
    allowance: allowanceIn(fields),
    approve: approvalIn(fields),
    vault: vaultMapOf(fields.text("vault")),
  });
  return {
    reset: true,
    show: html`<p class="notice"><strong>Copy it now.</strong> Only its hash is kept, so it cannot be shown again.</p>${copyable("The new token", token)}${notices(warnings)}<p><a href="${context.link("tokens")}">Back to the tokens</a></p>`,
  };
};
