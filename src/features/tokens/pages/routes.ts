import { html } from "hono/html";
import { actionForm, button, filterForm, input, select } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { badge, empty, pager, region, table, taskLink, time } from "../../../doors/web/parts.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { StorageUse } from "../../../kernel/authority/allowances.js";
import type { Approve } from "../../../kernel/authority/approval-rule.js";
import { labelOfToken } from "../../../kernel/authority/names.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import { Scope } from "../../../kernel/authority/scope.js";
import type { TokenView } from "../../../kernel/authority/token.js";
import type { RowKey } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted, sizeText } from "../../../util/wording.js";
import { edit, editScreen } from "./edit.js";
import { mint, mintScreen, previewScope } from "./mint.js";
import { invite, inviteScreen, makeLink, selfScreen, signOutEverywhere } from "./people.js";

const PAGE = 50;
const WHEN_EMPTY: Record<string, [string, string]> = {
  plain: ["No tokens yet", "Mint one for each agent, so that it reaches only the rows it needs."],
  lease: ["No leases", "A worker gets a token here for as long as it holds a task."],
  invitation: ["No invitations", "Invite a critic from an article's page."],
};

async function tokensScreen(context: PageContext): Promise<Screen> {
  const kind = context.query("kind") ?? "plain";
  const q = context.query("q");
  const { total, tokens, next, visitors } = await context.read("TOKEN_LIST", {
    kind,
    q: q?.trim(),
    limit: PAGE,
    cursor: context.query("cursor"),
  });
  const nameOf = await namesOf(
    context,
    tokens.map(({ parent }) => parent),
  );
  // The owner may have disabled that row, and the tokens are still worth showing.
  const usage = await context.read("AUDIT_STATS", { period: "week" }).catch((error: unknown) => {
    if (!(error instanceof GrammarError)) throw error;
  });
  const usageOf = ({ id }: TokenView): Content => {
    const used = usage?.actors.find(({ actor }) => actor === id);
    return used
      ? html`${counted(used.calls, "call")}<p class="quiet">${counted(used.failures, "failure")}, ${counted(used.model_tokens, "model token")}</p>`
      : "–";
  };
  const [title, advice] = (!q && WHEN_EMPTY[kind]) || [
    "No token matches",
    "Try other words, or another kind.",
  ];
  const list =
    tokens.length === 0
      ? empty(title, advice)
      : html`${table<TokenView & StorageUse>("Tokens", tokens, [
          { label: "Token", look: ["wide"], cell: (token) => summaryOf(context, token, nameOf) },
          { label: "Last week", look: ["minor"], cell: usageOf },
          { label: "State", cell: ({ state }) => badge(state) },
          {
            label: "Uses left",
            look: ["number", "minor"],
            cell: ({ uses_left }) => uses_left?.toLocaleString("en") ?? "No limit",
          },
          {
            label: "Expires",
            look: ["minor"],
            cell: ({ expires_at }) => (expires_at ? time(expires_at) : "Never"),
          },
          {
            label: html`<span class="unseen">Actions</span>`,
            cell: (token) => html`<div class="row">${editLink(context, token)}${revokeForm(token)}</div>`,
          },
        ])}${pager(context, next, counted(total, "token"))}`;
  return {
    title: "Tokens",
    lead: `${context.kind === "owner" ? "Who may call what" : "The tokens minted from yours"}. Revoking a token also ends every token minted from it.`,
    tools: html`<a class="button" href="${context.link(["tokens", "invite"])}">Invite a person</a><a class="button primary" href="${context.link(["tokens", "new"])}">Mint a token</a>`,
    main: html`${filterForm(context, "tokens", [
      input("q", "Search", { type: "search", value: q, placeholder: "A name or an id" }),
      select(
        "kind",
        "Kind",
        [
          ["", "Tokens"],
          ["lease", "Task leases"],
          ["invitation", "Invitations"],
        ],
        { value: kind },
      ),
    ])}${region("tokens", html`<div class="card">${list}</div>`)}${visitors && visitors.stored_today > 0 && html`<p class="quiet">Visitors ${storedText(visitors)}.</p>`}`,
  };
}

const storedText = ({ stored_today, allowance_left }: StorageUse): string =>
  `stored ${sizeText(stored_today)} today, with ${allowance_left > 0 ? sizeText(allowance_left) : "nothing"} left`;

const heldCalls = (approve: Approve): string =>
  typeof approve === "string"
    ? { write: "writes", destructive: "destructive calls" }[approve]
    : `calls of ${openingOf(approve.join(" "), 200)}`;

function summaryOf(context: PageContext, token: TokenView & StorageUse, nameOf: NameOf): Content {
  const { id, scope, parent, task, invitation, approve, rate, vault, created_at } = token;
  const notes = [
    html`Minted ${time(created_at)}${parent && ` by ${nameOf(parent)}`}`,
    task && html`for ${taskLink(context, task)}`,
    invitation && `invites to ${invitation}`,
    approve && `${heldCalls(approve)} wait for approval`,
    rate !== null && `${counted(rate, "call")} a minute`,
    token.stored_today > 0 && storedText(token),
    openingOf(
      Object.entries(vault)
        .map(([name, other]) => `${other} for ${name}`)
        .join(", "),
      200,
    ),
  ].filter(Boolean);
  return html`<a class="token" dir="auto" href="${context.link("receipts", { actor: id })}" title="The receipts of ${id}">${labelOfToken(token)}</a>
<p><code>${openingOf(scopeText(scope), 200)}</code></p><p class="quiet notes">${notes.map((note, index) => html`${index > 0 && " · "}${note}`)}</p>`;
}

const editLink = (context: PageContext, { id, state, task, invitation }: TokenView): Content =>
  state !== "revoked" &&
  !task &&
  !invitation &&
  html`<a class="button" href="${context.link(["tokens", id])}">Edit</a>`;

const revokeForm = ({ id, state }: TokenView): Content =>
  (state === "active" || state === "exhausted") &&
  actionForm({
    id: `revoke-${id}`,
    action: "token-revoke",
    fixed: { id },
    inline: true,
    buttons: button("Revoke", { look: "danger", confirm: "Revoke it?" }),
  });

const revoke: Action = async (context, fields) => {
  await context.call("TOKEN_REVOKE", { id: fields.text("id") });
  return { notice: "Revoked, with every token minted from it.", refresh: true };
};

/** With the least of the presets, there is one to offer. */
const INVITING = ["TOKEN_MINT", "SESSION_LINK", ...new Scope("viewer").named] as RowKey[];

export const pages: Pages = {
  section: "tokens",
  menuOrder: 70,
  screens: {
    "/tokens": needing(["TOKEN_LIST"], tokensScreen),
    "/tokens/new": needing(["TOKEN_MINT"], mintScreen),
    "/tokens/invite": needing(INVITING, inviteScreen),
    "/tokens/self": needing(["TOKEN_SELF"], selfScreen),
    "/tokens/:id": needing(["TOKEN_LIST", "TOKEN_UPDATE"], editScreen),
  },
  actions: {
    "token-mint": needing(["TOKEN_MINT"], mint),
    "token-edit": needing(["TOKEN_UPDATE"], edit),
    "token-preview": needing(["TOKEN_PREVIEW"], previewScope),
    "token-invite": needing(INVITING, invite),
    "token-link": needing(["SESSION_LINK"], makeLink),
    "token-sign-out": needing(["SESSION_REVOKE"], signOutEverywhere),
    "token-revoke": needing(["TOKEN_REVOKE"], revoke),
  },
};
