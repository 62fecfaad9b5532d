import { html } from "hono/html";
import { jsonToApprove } from "../../../doors/approval-text.js";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { rowItems } from "../../../doors/web/dependents.js";
import { actionForm, button, checkbox, select } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { Action, PageContext, Screen } from "../../../doors/web/page.js";
import { badge, card, code, facts, time } from "../../../doors/web/parts.js";
import { refusal } from "../../../doors/web/problems.js";
import { differences } from "../../../doors/web/wording.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError, quoted } from "../../../kernel/errors.js";
import { objectOr, stringsOf } from "../../../kernel/json.js";
import { loginNamed } from "../../../kernel/syntax/auth.js";
import { confinementOf } from "../../../kernel/syntax/mcp-server.js";
import { CONFINEMENT_WORDS } from "../../../kernel/syntax/row-sandbox.js";
import { counted } from "../../../util/wording.js";
import type { Difference } from "../mcp/upstream.js";
import { removeOnceAgreed } from "./removal.js";
import { importReport, isDryRun, SYNC_BUTTONS, shortList, withLastOutput } from "./report.js";

type Server = RowResult<"DIR_UPSTREAMS">["upstreams"][number];

async function readServer(context: PageContext, name: string): Promise<Server> {
  const [server] = (await context.read("DIR_UPSTREAMS", { name })).upstreams;
  if (server) return server;
  throw new GrammarError("not_found", `No server is named ${quoted(name)}.`, "Choose one from Upstreams.");
}

export async function serverScreen(context: PageContext): Promise<Screen> {
  const server = await readServer(context, context.param("name"));
  const { name, state, pin, held } = server;
  const sync = actionForm({
    id: "sync",
    action: "upstream-sync",
    fixed: { name },
    fields: html`<p class="quiet">Asks the server for its tools, and keeps what was edited here.</p>`,
    buttons: SYNC_BUTTONS,
  });
  const removal = actionForm({
    id: "remove",
    action: "upstream-remove",
    fixed: { name },
    fields: html`<p class="quiet">You are shown its rows, and the flows that use them, first.</p>`,
    buttons: button("Remove this server", { look: "danger" }),
  });
  const move = await moveForm(context, server);
  const sandbox = sandboxForm(server);
  return {
    title: name,
    heading: html`${name} ${badge(state)} ${pin && badge("pinned")}`,
    lead: "An imported MCP server.",
    trail: [["Upstreams", context.link("upstreams")]],
    // Held changes must not be swapped for others while the owner reads them.
    costly: held.length > 0,
    main: html`${trouble(server)}${held.length > 0 && card("Held changes", acceptForm(server))}
<div class="columns"><div>${card("Details", await details(context, server))}</div><div>${card("Sync", sync)}${card("Later changes", pinForm(server))}
${move && html`<details><summary>Run it on another machine</summary><div class="card">${move}</div></details>`}
${sandbox && html`<details><summary>Change its sandbox</summary><div class="card">${sandbox}</div></details>`}
<details><summary>Remove it</summary><div class="card">${removal}</div></details></div></div>`,
  };
}

/** What is wrong now. An error that it has recovered from is among the details. */
function trouble(server: Server): Content {
  const { state, failures, last_error, last_error_at, last_output, retry_at, sync_error, sync_error_at } =
    server;
  const failure =
    state === "failing" &&
    last_error_at !== null &&
    html`<p class="notice"><strong>${failures > 1 ? `${failures} failures in a row` : "Failed"} · ${time(last_error_at)}</strong><br>${last_error}${
      retry_at && html` A call tries it again from ${time(retry_at)}, and a sync at once.`
    }</p>${last_output && code(last_output)}`;
  const syncFailure =
    sync_error_at !== null &&
    sync_error !== last_error &&
    html`<p class="notice"><strong>Its last sync failed · ${time(sync_error_at)}</strong><br>${sync_error}</p>`;
  return [failure, syncFailure];
}

async function details(context: PageContext, server: Server): Promise<Html> {
  const { name, state, rows, auth, machine, answered_at, last_error, last_error_at } = server;
  const { url, command, args } = objectOr(server.server);
  const login = loginNamed(auth ?? "");
  return facts({
    Rows: html`<a href="${context.link("directory", { provider: name })}">${counted(rows, "row")}</a>`,
    [url ? "URL" : "Command"]:
      html`<code>${stringsOf([url ?? command ?? "", args ?? []].flat()).join(" ")}</code>`,
    Login: login && (await loginState(context, login)),
    Auth: !login && auth && html`<code>${auth}</code>`,
    Machine: machine && html`<a href="${context.link("machines")}">${machine}</a>`,
    Sandbox: server.sandbox && CONFINEMENT_WORDS[server.sandbox],
    Protocol: server.revision && `MCP ${server.revision}, ${counted(server.sessions, "session")}`,
    Answered: answered_at ? time(answered_at) : "Not since this server started",
    Synced: time(server.synced_at),
    Recovered:
      state !== "failing" &&
      last_error_at &&
      html`<details><summary>From an error · ${time(last_error_at)}</summary>${last_error}</details>`,
  });
}

async function loginState(context: PageContext, name: string): Promise<Html> {
  const login = (await context.read("VAULT_LIST", { name })).secrets[0]?.login;
  const isLive = login !== undefined && !login.ended;
  return html`${isLive ? badge("logged in", "good") : badge("logged out", "bad")} <a href="${context.link(["vault", "login"], { name })}">${isLive ? "Log out, or in again" : "Log in"}</a>`;
}

const textOf = (tool: Difference["before"]): string => (tool ? jsonToApprove(tool) : "");

const titleOf = ({ key, change }: Difference): Html => html`<span class="key">${key}</span> ${badge(change)}`;

const changeIn = ({ before, after }: Difference): Html => differences(textOf(before), textOf(after));

const acceptForm = ({ name, held, held_hash }: Server): Html =>
  actionForm({
    id: "accept",
    action: "upstream-accept",
    fixed: { name, expected_hash: held_hash ?? "" },
    fields: held.map((change) => [
      checkbox("key", titleOf(change), { value: change.key, checked: true }),
      changeIn(change),
    ]),
    buttons: button(held.length === 1 ? "Accept 1 change" : "Accept the ticked changes", {
      look: "primary",
      confirm: "Apply now?",
    }),
  });

export const acceptHeld: Action = async (context, fields) => {
  const keys = fields.all("key");
  if (keys.length === 0) throw refusal("Tick the changes to accept.");
  await context.call("DIR_SYNC_ACCEPT", {
    name: fields.text("name"),
    expected_hash: fields.text("expected_hash"),
    keys,
  });
  return { notice: `Applied ${counted(keys.length, "change")}.`, refresh: true };
};

export const syncServer: Action = async (context, fields) => {
  const [name, dry_run] = [fields.text("name"), isDryRun(fields)];
  const report = await context.call("DIR_SYNC", { name, dry_run }).catch(withLastOutput);
  const changes = shortList(
    report.differences,
    (change) => html`<details><summary>${titleOf(change)}</summary>${changeIn(change)}</details>`,
  );
  return {
    show: [importReport(context, report, name, dry_run, "Synced"), changes],
    refresh: true,
    repeatable: true,
  };
};

const pinForm = ({ name, hash, pin }: Server): Html =>
  actionForm({
    id: "pin",
    action: "upstream-pin",
    fixed: { name, expected_hash: hash, pin: String(!pin) },
    fields: html`<p class="quiet">${
      pin
        ? "It is pinned: each change to its tools waits for your approval."
        : "Changes to its tools apply as they come, unless they weaken an effect. Pin it to approve each one."
    }</p>`,
    buttons: button(pin ? "Unpin" : "Pin"),
  });

export const pinServer: Action = async (context, fields) => {
  const [name, expected_hash, pin] = [
    fields.text("name"),
    fields.text("expected_hash"),
    fields.text("pin") === "true",
  ];
  if (!pin)
    requireAgreement(fields, {
      question: `Unpin ${name}?`,
      detail: "These held changes and all later ones are applied, unless they weaken an effect.",
      items: rowItems(
        expected_hash,
        (await readServer(context, name)).held.map(({ key }) => key),
      ),
      agree: "Unpin it",
    });
  await context.call("DIR_SYNC", { name, pin, expected_hash }).catch(withLastOutput);
  return { notice: `${name} is ${pin ? "pinned" : "unpinned"}.`, refresh: true };
};

/** It goes by what the server's rows ask for, which holds again once a sandbox that is off is turned on. */
function sandboxForm({ name, hash, server }: Server): Content {
  const confinement = confinementOf(server);
  if (confinement === null || confinement === "container") return undefined;
  const isOutside = confinement === "unconfined";
  return actionForm({
    id: "sandbox",
    action: "upstream-confine",
    fixed: { name, expected_hash: hash, confined: String(isOutside) },
    fields: html`<p class="quiet">${
      isOutside
        ? "It runs outside the sandbox. It goes back only if it answers there."
        : "Take it out of the sandbox only if it needs sudo or Docker's socket."
    }</p>`,
    buttons: isOutside ? button("Confine it") : button("Run it unconfined", { look: "danger" }),
  });
}

export const confineServer: Action = async (context, fields) => {
  const [name, expected_hash] = [fields.text("name"), fields.text("expected_hash")];
  const confined = fields.text("confined") !== "false";
  if (!confined)
    requireAgreement(fields, {
      question: `Take ${name} out of the sandbox?`,
      detail: "This server will be able to read your keys, and with them every secret in the vault.",
      items: [{ id: expected_hash, label: name }],
      agree: "Take it out",
      danger: true,
    });
  await context.call("DIR_SYNC", { name, confined, expected_hash }).catch(withLastOutput);
  return { notice: `${name} is ${confined ? "back in" : "out of"} the sandbox.`, refresh: true };
};

/** For a server that is a process, once there is anywhere else for it to run. */
export async function machineField(context: PageContext, value = ""): Promise<Content> {
  const { machines } = await context.read("MACHINE_LIST");
  const names = [...new Set([...machines.map(({ name }) => name), value])].filter(Boolean);
  return names.length > 0 && select("machine", "Machine", [["", "this server"], ...names], { value });
}

async function moveForm(context: PageContext, { name, hash, server, machine }: Server): Promise<Content> {
  const field = !objectOr(server).url && (await machineField(context, machine));
  return (
    field &&
    actionForm({
      id: "move",
      action: "upstream-move",
      fixed: { name, expected_hash: hash },
      fields: [
        field,
        html`<p class="quiet">It is started there, with its secrets, and moves only if it answers.</p>`,
      ],
      buttons: button("Move it"),
    })
  );
}

export const moveServer: Action = async (context, fields) => {
  const [name, machine] = [fields.text("name"), fields.text("machine")];
  await context
    .call("DIR_SYNC", { name, machine, expected_hash: fields.text("expected_hash") })
    .catch(withLastOutput);
  return { notice: `${name} now runs on ${machine || "this server"}.`, refresh: true };
};

export const removeServer: Action = (context, fields) => {
  const name = fields.text("name");
  return removeOnceAgreed(context, fields, name, (options) =>
    context.call("DIR_UPSTREAM_DELETE", { name, ...options }),
  );
};
