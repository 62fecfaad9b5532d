import { html } from "hono/html";
import { actionForm, button, fieldRow, input, select, textArea } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Action, Fields, PageContext, Screen } from "../../../doors/web/page.js";
import { copyable, notices } from "../../../doors/web/parts.js";
import { refusal, reword } from "../../../doors/web/problems.js";
import { approvalFields, approvalIn, reachOf } from "../../../doors/web/token-fields.js";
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

export const lifetimeFields = (label: string, placeholder: string): Content =>
  fieldRow(
    input("ttl", label, { type: "number", placeholder, attributes: html` min="1"` }),
    select("unit", "Unit", [
      [String(DAY), "days"],
      ["3600", "hours"],
      ["60", "minutes"],
      ["1", "seconds"],
    ]),
  );

export const lifetimeIn = (fields: Fields): number | undefined =>
  fields.optional("ttl") ? Number(fields.text("ttl")) * Number(fields.optional("unit") ?? 1) : undefined;

/** The row counts a lifetime in seconds, and the form does not. */
export const LIFETIME_WORDS = { ttl: { message: "Give a whole number above 0, for at most 100 years." } };

const megabytesOf = (bytes: number | null): string => (bytes === null ? "" : String(bytes / BYTES_IN.MB));

export const allowanceField = (bytes: number | null): Content =>
  input("allowance", "Megabytes stored a day", {
    value: megabytesOf(bytes),
    placeholder: "The default",
    hint: "Its receipts and all that it writes count, with those of the tokens minted from it.",
  });

export function allowanceIn(fields: Fields): number | undefined {
  const megabytes = fields.optional("allowance");
  if (megabytes === undefined) return undefined;
  const bytes = Math.ceil(Number(megabytes) * BYTES_IN.MB);
  if (bytes >= 1 && Number.isSafeInteger(bytes)) return bytes;
  throw refusal("Write a number of megabytes, such as 500.", "allowance");
}

export async function mintScreen(context: PageContext): Promise<Screen> {
  const fields = [
    input("name", "Name", { placeholder: "Release agent", hint: "Its receipts are shown under this name." }),
    scopeField(),
    lifetimeFields("Expires after", "Never"),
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
    throw refusal(
      `Write line ${index + 1} as a pair of names, such as GITHUB_TOKEN=GITHUB_TOKEN_BOT.`,
      "vault",
      index + 1,
    );
  });
  return Object.fromEntries(pairs);
}

export const mint: Action = async (context, fields) => {
  const { token, warnings } = await context
    .call("TOKEN_MINT", {
      scope: fields.text("scope"),
      name: fields.optional("name"),
      ttl: lifetimeIn(fields),
      uses: fields.optional("uses"),
      rate: fields.optional("rate"),
      allowance: allowanceIn(fields),
      approve: approvalIn(fields),
      vault: vaultMapOf(fields.text("vault")),
    })
    .catch(reword(LIFETIME_WORDS));
  return {
    reset: true,
    show: html`<p class="notice"><strong>Copy it now.</strong> Only its hash is kept, so it cannot be shown again.</p>${copyable("The new token", token)}${notices(warnings)}<p><a href="${context.link("tokens")}">Back to the tokens</a></p>`,
  };
};
