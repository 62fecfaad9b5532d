// The part of the consent form that says what a client may call, and which of its calls wait.
import { html } from "hono/html";
import { checkbox, input, radio } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { Fields, PageContext } from "../../../doors/web/page.js";
import { approvalFields, approvalIn, NO_MINTING } from "../../../doors/web/token-fields.js";
import { termsIn } from "../../../kernel/authority/scope.js";
import type { RowKey } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted } from "../../../util/wording.js";

const MOST_PROVIDERS = 30;

/** What the server itself holds, in the parts that a person would think of. */
const OWN_DATA: { label: string; keys: [RowKey, ...RowKey[]]; checked?: boolean }[] = [
  { label: "Tasks and how they went", keys: ["WORK_LIST", "WORK_GET"], checked: true },
  {
    label: "Articles, private ones too",
    keys: [
      "ARTICLE_GET",
      "ARTICLE_IMAGE_GET",
      "ARTICLE_LIST",
      "BLOCK_COMMENTS",
      "BLOCK_GET",
      "BLOCK_GRAPH",
      "BLOCK_HISTORY",
      "BLOCK_SEARCH",
    ],
  },
  {
    label: "The workspace’s files and stored objects",
    keys: ["OBJECT_READ", "OBJECT_LIST", "OBJECT_HISTORY"],
  },
];

async function providersOf(context: PageContext): Promise<[name: string, rows: number][]> {
  const grammar = (await context.mayCall("GRAMMAR")) && (await context.read("GRAMMAR"));
  return Object.entries(typeof grammar === "object" ? grammar.providers : {})
    .filter(([provider]) => provider !== "grammar")
    .slice(0, MOST_PROVIDERS);
}

export async function termFields(context: PageContext): Promise<Content> {
  const providers = await providersOf(context);
  const ownData = await Promise.all(
    OWN_DATA.map(
      async ({ label, keys, checked }) =>
        (await context.mayCall(keys[0])) && checkbox("unasked", label, { value: `rows:${keys}`, checked }),
    ),
  );
  const decider = context.kind === "owner" ? "you approve" : "the owner or an approver approves";
  return html`<fieldset class="stack"><legend>It may</legend>
${radio("reach", "read", "Read, and change nothing", { checked: true })}
<fieldset class="stack if-read"><legend>It can see which tools there are, and reads these freely:</legend>
${ownData}${providers.map(([name]) => checkbox("unasked", name, { value: `provider:${name}` }))}
<p class="quiet">Any other read, and any web address that it wants to open, waits until ${decider} that call in the console.</p></fieldset>
${radio("reach", "act", "Read everything, private or not, and change things")}
${radio("reach", "chosen", "Call only the rows that I choose")}
<div class="stack if-chosen">${providers.map(([name, rows]) =>
    checkbox("provider", `${name} (${counted(rows, "row")})`, { value: name }),
  )}${input("scope", "Scope terms", {
    placeholder: "row:ECHO pfx:GITHUB_",
    hint: html`As for any token, such as <code>read except:provider:mail</code>.`,
  })}</div></fieldset>
<div class="unless-read">${
    // A model that has been misled could put what it has read into an address.
    approvalFields(["write", "row:HTTP_FETCH"])
  }</div>
${checkbox("mint", "Let it mint tokens for others, within its own reach")}`;
}

export function scopeIn(fields: Fields): string[] {
  const reach = fields.text("reach");
  const chosen = [
    ...fields.all("provider").map((name) => `provider:${name}`),
    ...termsIn(fields.text("scope")),
  ];
  const terms = reach === "chosen" ? chosen : [reach];
  if (terms.length > 0) return fields.has("mint") ? terms : [...terms, NO_MINTING];
  throw new GrammarError("bad_arguments", "No rows are chosen.", "Choose some, or another reach.", {
    argument: "scope",
  });
}

/** A reader's rule names what need not wait, so a provider that is added later waits too. */
export const heldIn = (fields: Fields): string[] =>
  fields.text("reach") === "read"
    ? ["act", ...["row:ECHO", ...fields.all("unasked")].map((term) => `except:${term}`)]
    : approvalIn(fields);
