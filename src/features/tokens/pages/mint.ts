import { html } from "hono/html";
import { actionForm, button, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { copyable } from "../../../doors/web/parts.js";
import { approvalFields, approvalIn, notices, reachOf } from "../../../doors/web/token-fields.js";
import { GrammarError } from "../../../kernel/errors.js";
import { BYTES_IN } from "../../../util/wording.js";

const DAY = 24 * 60 * 60;

export const scopeField = (value?: string): Content =>
  input("scope", "Scope", {
    value,
    required: true,
    placeholder: "read pfx:GITHUB_",
    hint: html`Terms add up: <code>viewer</code>, <code>member</code>, <code>approver</code>, <code>read</code>, <code>act</code>, <code>row:KEY</code>, <code>rows:A,B</code>, <code>pfx:GITHUB_</code>, <code>provider:name</code>, <code>ontology:name</code>, <code>article:slug</code>. <code>except:row:KEY</code> takes a row away, and so with the other terms.`,
  });

export const scopePreview = async ({ mayCall }: PageContext): Promise<string | undefined> =>
  (await mayCall("TOKEN_PREVIEW")) ? "token-preview" : undefined;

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
    context.kind === "owner" &&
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
    main: html`<div class="narrow"><div class="card">${actionForm({ id: "mint", action: "token-mint", preview: await scopePreview(context), fields, buttons: button("Mint", { look: "primary" }) })}</div></div>`,
  };
}

export const previewScope: Action = async (context, fields) => {
  const scope = fields.optional("scope");
  if (!scope) return {};
  return { show: reachOf(await context.read("TOKEN_PREVIEW", { scope })) };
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
