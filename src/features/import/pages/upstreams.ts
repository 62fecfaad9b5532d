import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import {
  badge,
  card,
  code,
  facts,
  jsonToApprove,
  pager,
  region,
  rowLink,
  time,
} from "../../../doors/web/parts.js";
import { serverList } from "../../../doors/web/row-views.js";
import { differences } from "../../../doors/web/wording.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { CONFINEMENT_WORDS } from "../../../kernel/syntax/row-sandbox.js";
import { counted } from "../../../util/wording.js";
import type { Difference } from "../mcp/upstream.js";

const PAGE = 50;

export async function upstreamsScreen(context: PageContext): Promise<Screen> {
  const view = await context.read("DIR_UPSTREAMS", {
    limit: PAGE,
    cursor: context.query("cursor"),
    holding: context.query("holding"),
    brief: true,
  });
  const title = context.query("holding") ? "With held changes" : "Health";
  const list = [
    serverList(context, view),
    view.total > 0 && pager(context, view.next, counted(view.total, "server")),
  ];
  return {
    title: "Upstream servers",
    section: "overview",
    trail: [["Overview", context.link("")]],
    main: region("servers", card(title, list)),
  };
}

export async function upstreamScreen(context: PageContext): Promise<Screen> {
  const name = context.param("name");
  const [server] = (await context.read("DIR_UPSTREAMS", { name })).upstreams;
  if (!server)
    throw new GrammarError(
      "not_found",
      `No server is named ${quoted(name)}.`,
      "Choose one from the overview.",
    );
  const { state, rows, pin, synced_at, last_error, sync_error, last_output, retry_at, held, held_hash } =
    server;
  const health = facts({
    State: badge(state),
    Rows: html`<a href="${context.link("directory", { provider: name })}">${counted(rows, "row")}</a>`,
    Changes: pin ? "Held for your approval" : "Applied as they come, unless they weaken an effect",
    Machine: server.machine,
    Sandbox: server.sandbox && CONFINEMENT_WORDS[server.sandbox],
    Synced: time(synced_at),
    "Last error": last_error,
    "Sync error": sync_error,
    "Next try": retry_at && time(retry_at),
    "Last output": last_output && code(last_output),
  });
  const accept =
    held_hash &&
    actionForm({
      id: "accept",
      action: "upstream-accept",
      fixed: { name, expected_hash: held_hash },
      buttons: button(`Accept ${counted(held.length, "change")}`, {
        look: "primary",
        confirm: "Apply them now?",
      }),
    });
  return {
    title: name,
    lead: "An imported MCP server.",
    section: "overview",
    trail: [["Overview", context.link("")]],
    // The changes that the owner accepts must be the ones they read.
    costly: Boolean(accept),
    main: region("server", [
      card("Health", health),
      accept ? card("Held changes", [held.map((change) => heldChange(context, change)), accept]) : false,
    ]),
  };
}

export const acceptHeld: Action = async (context, fields) => {
  await context.call("DIR_SYNC_ACCEPT", {
    name: fields.text("name"),
    expected_hash: fields.text("expected_hash"),
  });
  return { notice: "The changes are applied.", refresh: true };
};

const textOf = (tool: Difference["before"]): string => (tool ? jsonToApprove(tool) : "");

const heldChange = (context: PageContext, { key, change, before, after }: Difference): Html =>
  html`<h3>${before ? rowLink(context, key) : html`<span class="key">${key}</span>`} ${badge(change)}</h3>${differences(textOf(before), textOf(after))}`;
