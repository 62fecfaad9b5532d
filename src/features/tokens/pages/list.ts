import { html } from "hono/html";
import { filterForm, input, select } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import type { PageContext, Screen } from "../../../doors/web/page.js";
import { badge, copyable, empty, pager, table, tabs, taskLink, time } from "../../../doors/web/parts.js";
import { type NameOf, namesOf } from "../../../doors/web/row-views.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { Approve } from "../../../kernel/authority/approval-rule.js";
import { labelOfToken } from "../../../kernel/authority/names.js";
import { scopeText } from "../../../kernel/authority/presets.js";
import type { TokenView } from "../../../kernel/authority/token.js";
import { GrammarError } from "../../../kernel/errors.js";
import { counted, numeral } from "../../../util/wording.js";
import type { ListedToken } from "./edit.js";
import { revokeForm, storedText } from "./token.js";

const PAGE = 50;
const WHEN_EMPTY: Record<string, [string, string]> = {
  plain: ["No tokens yet", "Mint one for each agent, so that it reaches only the rows it needs."],
  lease: ["No leases", "A worker gets a token here for as long as it holds a task."],
  invitation: ["No invitations", "Invite a critic from an article's page."],
};

export async function tokensScreen(context: PageContext): Promise<Screen> {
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
      ? html`${counted(used.calls, "call")}${used.failures > 0 && html`<p class="quiet">${counted(used.failures, "failure")}</p>`}${used.model_tokens > 0 && html`<p class="quiet">${counted(used.model_tokens, "model token")}</p>`}`
      : "–";
  };
  const [title, advice] = (!q && WHEN_EMPTY[kind]) || [
    "No token matches",
    "Try other words, or another kind.",
  ];
  const list =
    tokens.length === 0
      ? empty(title, advice)
      : html`${table<ListedToken>("Tokens", tokens, [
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
            cell: revokeForm,
          },
        ])}${pager(context, next, counted(total, "token"))}`;
  return {
    title: "Tokens",
    lead: `${context.kind === "owner" ? "Who may call what" : "The tokens minted from yours"}. Open one to edit it, or to sign a person in.`,
    tools: html`<a class="button" href="${context.link(["tokens", "usage"])}">Usage</a><a class="button" href="${context.link(["tokens", "invite"])}">Invite a person</a><a class="button primary" href="${context.link(["tokens", "new"])}">Mint a token</a>`,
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
    ])}<div class="card">${list}</div>${visitors && visitors.stored_today > 0 && html`<p class="quiet">Visitors ${storedText(visitors)}.</p>`}
${context.kind === "owner" && html`<details><summary>Connect an MCP client</summary><div class="card narrow">${copyable("Run this, with your client’s name", "grammar connect claude-code --write")}${copyable("Or give it this address, and log in", `${context.baseUrl}/api/mcp`)}</div></details>`}`,
  };
}

const heldCalls = (approve: Approve): string =>
  typeof approve === "string"
    ? { write: "writes", destructive: "destructive calls" }[approve]
    : `calls of ${openingOf(approve.join(" "), 200)}`;

function summaryOf(context: PageContext, token: ListedToken, nameOf: NameOf): Content {
  const { id, scope, parent, task, invitation, approve, rate, vault, created_at } = token;
  const notes = [
    html`Minted ${time(created_at)}${parent && ` by ${nameOf(parent)}`}`,
    task && html`for ${taskLink(context, task)}`,
    !token.personal && !task && !invitation && "from an MCP client’s login",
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
  return html`<a class="token" dir="auto" href="${context.link(["tokens", id])}">${labelOfToken(token)}</a>
<p><code>${openingOf(scopeText(scope), 200)}</code></p><p class="quiet notes minor">${notes.map((note, index) => html`${index > 0 && " · "}${note}`)}</p>`;
}

export async function usageScreen(context: PageContext): Promise<Screen> {
  const periods = ["hour", "day", "week"] as const;
  const period = periods.find((each) => each === context.query("period")) ?? "day";
  const { actors } = await context.read("AUDIT_STATS", { period });
  // Each lease is a token with its worker's name, and a filter by that name finds them all.
  const byName = new Map<string, (typeof actors)[number]>();
  for (const one of actors) {
    const sum = byName.get(one.name);
    byName.set(
      one.name,
      sum
        ? {
            ...one,
            actor: one.name,
            calls: sum.calls + one.calls,
            failures: sum.failures + one.failures,
            model_tokens: sum.model_tokens + one.model_tokens,
          }
        : one,
    );
  }
  const callers = [...byName.values()].sort((one, other) => other.calls - one.calls);
  const views = periods.map((each) => ({
    label: `Last ${each}`,
    address: context.relink({ period: each }),
    current: each === period,
  }));
  const list = table("Callers", callers, [
    {
      label: "Caller",
      look: ["wide"],
      cell: ({ actor, name }) =>
        html`<a dir="auto" href="${context.link("receipts", { actor })}">${name}</a>`,
    },
    { label: "Calls", look: ["number"], cell: ({ calls }) => numeral(calls) },
    { label: "Failures", look: ["number"], cell: ({ failures }) => numeral(failures) },
    { label: "Model tokens", look: ["number"], cell: ({ model_tokens }) => numeral(model_tokens) },
  ]);
  return {
    title: "Usage",
    lead: "Each caller’s share, the busiest first.",
    trail: [["Tokens", context.link("tokens")]],
    main: html`${tabs("Period", views)}<div class="card">${actors.length > 0 ? list : empty(`No calls in the last ${period}`)}</div>`,
  };
}
