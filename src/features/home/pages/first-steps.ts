import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext } from "../../../doors/web/page.js";
import { badge, card, copyable } from "../../../doors/web/parts.js";
import { structured } from "../../../doors/web/row-views.js";
import { isReservedKey } from "../../../kernel/row.js";
import { STARTER_ROWS } from "../server.js";

/** Past this many entries, a server is in use, whichever steps its owner has chosen to skip. */
const NEW_SERVER_ENTRIES = 500;

async function hasOwnRows(context: PageContext): Promise<boolean> {
  const { counts, providers } = structured(await context.read("GRAMMAR"));
  const starters = await Promise.allSettled(STARTER_ROWS.map(({ key }) => context.read("DIR_GET", { key })));
  const kept = starters.filter(({ status }) => status === "fulfilled").length;
  return counts.total > (providers.grammar ?? 0) + kept;
}

async function hasToken(context: PageContext): Promise<boolean> {
  const { tokens } = await context.read("TOKEN_LIST", { limit: 20 });
  return tokens.some(({ state }) => state === "active");
}

/** Signing in and importing leave receipts too, but nobody thinks of those as a first call. */
async function hasCalled(context: PageContext): Promise<boolean> {
  const { receipts } = await context.read("RECEIPT_LIST", {
    state: "ok",
    limit: 100,
    count: false,
  });
  return receipts.some(({ key }) => key === "ECHO" || (key !== null && !isReservedKey(key)));
}

const step = (isDone: boolean, title: string, about: string, means: Content): Html =>
  html`<li class="${isDone && "done"}"><h3>${title} ${isDone && badge("done", "good")}</h3><p class="quiet">${about}</p>${!isDone && means}</li>`;

export async function firstSteps(context: PageContext, auditEntries: number): Promise<Content> {
  if (auditEntries > NEW_SERVER_ENTRIES) return false;
  const done = await Promise.all([hasOwnRows(context), hasToken(context), hasCalled(context)]);
  if (done.every(Boolean)) return false;
  const [imported, connected, called] = done;
  const steps = [
    step(imported, "Import your tools", "MCP servers, OpenAPI descriptions and curl commands become rows.", [
      html`<div class="row"><a class="button primary" href="${context.link("import")}">Import</a></div>`,
      copyable("Or move your clients’ servers here", "grammar setup"),
    ]),
    step(
      connected,
      "Connect an agent",
      "Its client gets one entry for this server, with a token of its own.",
      copyable("For Claude Code", "grammar connect claude-code --write"),
    ),
    step(
      called,
      "Make a first call",
      "ECHO answers with the text that it is given. Like every call, it leaves a receipt.",
      actionForm({ id: "first-call", action: "first-call", buttons: button("Call ECHO") }),
    ),
  ];
  return card(
    "Get started",
    html`<ol class="steps">${steps}</ol>`,
    html`<span class="quiet">${done.filter(Boolean).length} of ${done.length} done</span>`,
  );
}

export const firstCall: Action = async (context) => ({
  notice: `ECHO answered “${await context.call("ECHO", { text: "hello" })}”. Its receipt is under Receipts.`,
  refresh: true,
});
