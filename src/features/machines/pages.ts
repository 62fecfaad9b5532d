import { html } from "hono/html";
import { actionForm, button, input } from "../../doors/web/forms.js";
import type { Content } from "../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../doors/web/page.js";
import { badge, card, copyable, empty, facts, region, rowLink, time } from "../../doors/web/parts.js";
import type { MachineView } from "./rows.js";

const SHOWN_ROWS = 12;

async function machinesScreen(context: PageContext): Promise<Screen> {
  const { machines } = await context.read("MACHINE_LIST");
  const mayChange = await context.mayCall("MACHINE_ADD");
  const list =
    machines.length === 0
      ? html`<div class="card">${empty("No machines", "Add one to run commands and MCP servers on another computer.")}</div>`
      : html`<div class="stack">${machines.map((machine) => machineCard(context, machine, mayChange))}</div>`;
  const form = actionForm({
    id: "machine",
    action: "machine-add",
    fields: [
      input("name", "Name", {
        required: true,
        placeholder: "laptop",
        hint: "Rows and tasks name it by this.",
      }),
    ],
    buttons: button("Add", { look: "primary" }),
  });
  return {
    title: "Machines",
    lead: "A machine dials this server, and runs the rows and tasks that name it.",
    main: html`<div class="columns aside">${region("machines", list)}${mayChange && card("Add a machine", form)}</div>`,
  };
}

function machineCard(context: PageContext, machine: MachineView, mayChange: boolean): Content {
  const { name, connected, seen_at, hostname, platform, version, allow_exec, workspace, sandbox, rows } =
    machine;
  const state = connected
    ? badge("connected", "good")
    : seen_at
      ? badge("away", "wait")
      : badge("never joined");
  const more = rows.length - SHOWN_ROWS;
  const details = facts({
    "Last seen": !connected && seen_at && time(seen_at),
    Computer: sandbox && `${hostname} (${platform}), grammar ${version}`,
    Commands: sandbox && (allow_exec ? "Allowed" : "Refused, without --allow-exec"),
    Workspace: workspace && html`<code>${workspace}</code>`,
    Sandbox:
      sandbox &&
      html`${badge(sandbox.state, sandbox.state === "on" ? "good" : "bad")}${
        sandbox.state === "unavailable" && html`<p class="quiet">${sandbox.summary} ${sandbox.fix}</p>`
      }`,
    Rows:
      rows.length === 0
        ? "None names it yet."
        : html`<p class="row">${rows.slice(0, SHOWN_ROWS).map((key) => rowLink(context, key))}${
            more > 0 && html`<span class="quiet">and ${more} more</span>`
          }</p>`,
  });
  const remove = actionForm({
    id: `remove-${name}`,
    action: "machine-remove",
    fixed: { name },
    inline: true,
    buttons: button("Remove", { look: "danger", confirm: "Remove it?" }),
  });
  return card(html`${name} ${state}`, details, mayChange && remove);
}

const add: Action = async (context, fields) => {
  const { name, token } = await context.call("MACHINE_ADD", { name: fields.text("name") });
  return {
    reset: true,
    refresh: true,
    show: html`<p class="notice"><strong>Copy it now.</strong> Only its hash is kept, so it cannot be shown again.</p>${copyable(
      `Run this on ${name}`,
      `grammar machine join ${context.baseUrl}`,
    )}${copyable("Paste this token when it asks", token)}<p class="quiet">Add <code>--allow-exec</code> to let it run commands too.</p>`,
  };
};

const remove: Action = async (context, fields) => {
  const { name } = await context.call("MACHINE_REMOVE", { name: fields.text("name") });
  return { notice: `${name} is removed.`, refresh: true };
};

export const pages: Pages = {
  section: "machines",
  menuOrder: 75,
  screens: { "/machines": needing(["MACHINE_LIST"], machinesScreen) },
  actions: {
    "machine-add": needing(["MACHINE_ADD"], add),
    "machine-remove": needing(["MACHINE_REMOVE"], remove),
  },
};
