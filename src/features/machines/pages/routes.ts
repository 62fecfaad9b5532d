import { html } from "hono/html";
import { requireAgreement } from "../../../doors/web/agreement.js";
import { actionForm, button, input } from "../../../doors/web/forms.js";
import type { Content } from "../../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { badge, card, copyable, empty, facts, rowLink, taskLink, time } from "../../../doors/web/parts.js";
import { reword } from "../../../doors/web/problems.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import { openingOf } from "../../../doors/web/wording.js";
import type { SandboxStatus } from "../../../kernel/host/executor.js";
import { counted, numeral } from "../../../util/wording.js";
import type { MachineView } from "../rows.js";
import { move, moveForm } from "./move.js";

const SHOWN_ROWS = 12;
const NAMED_TASKS = 100;

async function machinesScreen(context: PageContext): Promise<Screen> {
  const { machines } = await context.read("MACHINE_LIST");
  const mayChange = await context.mayCall("MACHINE_ADD");
  const list = [
    machines.length === 0 &&
      html`<div class="card">${empty("No machines", "Add one to run commands and MCP servers on another computer.")}</div>`,
    await Promise.all(machines.map((machine) => machineCard(context, machine))),
    await serverCard(context).catch(ifOutOfReach),
  ];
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
    main: html`<div class="columns aside"><div>${list}</div><div>${mayChange && card("Add a machine", form)}${card("Move a row", moveForm(machines))}</div></div>`,
  };
}

const sandboxFacts = ({ state, summary, fix, allowed }: SandboxStatus): Record<string, Content> => ({
  Sandbox: html`${badge(state, state === "on" ? "good" : "bad")}${state !== "on" && html`<p class="quiet">${summary} ${fix}</p>`}`,
  "Also open": allowed.length > 0 && allowed.map((path) => html`<div><code>${path}</code></div>`),
});

async function serverCard(context: PageContext): Promise<Content> {
  const { workspace, ...sandbox } = await context.read("WORK_SANDBOX");
  return card(
    "This server",
    facts({ Workspace: workspace && html`<code>${workspace.path}</code>`, ...sandboxFacts(sandbox) }),
  );
}

const joinCommand = (context: PageContext, name: string): Content =>
  copyable(`Run this on ${name}`, `grammar machine join ${context.baseUrl}`);

const tasksOn = (context: PageContext, machine: string, limit: number) =>
  context.read("WORK_LIST", { machine, unfinished: true, limit }).catch(ifOutOfReach);

async function machineCard(context: PageContext, machine: MachineView): Promise<Content> {
  const { name, connected, seen_at, hostname, platform, version, allow_exec, workspace, sandbox, rows } =
    machine;
  const state = connected
    ? badge("connected", "good")
    : seen_at
      ? badge("away", "wait")
      : badge("never joined");
  const unfinished = (await tasksOn(context, name, 1))?.total ?? 0;
  const more = rows.length - SHOWN_ROWS;
  const details = facts({
    "Last seen": !connected && seen_at && time(seen_at),
    Computer: sandbox && `${hostname} (${platform}), grammar ${version}`,
    Commands: sandbox && (allow_exec ? "Allowed" : "Refused, without --allow-exec"),
    Workspace: workspace && html`<code>${workspace}</code>`,
    ...(sandbox && sandboxFacts(sandbox)),
    Rows:
      rows.length === 0
        ? "None names it yet."
        : html`<p class="row">${rows.slice(0, SHOWN_ROWS).map((key) => rowLink(context, key))}${
            more > 0 && html`<span class="quiet">and ${more} more</span>`
          }</p>`,
    Tasks:
      unfinished > 0 &&
      html`<a href="${context.link("work", { machine: name })}">${numeral(unfinished)} unfinished</a>`,
  });
  const remove = actionForm({
    id: `remove-${name}`,
    action: "machine-remove",
    fixed: { name, id: machine.id },
    inline: true,
    buttons: button("Remove", { look: "danger" }),
  });
  const join =
    !connected &&
    html`<details><summary>Connect it</summary><div class="stack">${joinCommand(context, name)}<p class="quiet">The first time, it asks for the token. If that is lost, remove the machine and add it again.</p></div></details>`;
  return card(html`${name} ${state}`, [details, join], (await context.mayCall("MACHINE_REMOVE")) && remove);
}

const add: Action = async (context, fields) => {
  const { name, token } = await context
    .call("MACHINE_ADD", { name: fields.text("name") })
    .catch(reword({ exists: { field: "name" } }));
  return {
    reset: true,
    refresh: true,
    show: html`<p class="notice"><strong>Copy it now.</strong> Only its hash is kept, so it cannot be shown again.</p>${joinCommand(context, name)}${copyable("Paste this token when it asks", token)}<p class="quiet">Add <code>--allow-exec</code> to let it run commands too.</p>`,
  };
};

const remove: Action = async (context, fields) => {
  const [name, id] = [fields.text("name"), fields.text("id")];
  const machine = (await context.read("MACHINE_LIST")).machines.find((each) => each.id === id);
  // With one that has gone, the row says what became of it.
  if (machine) {
    const { tasks = [], total = 0 } = (await tasksOn(context, name, NAMED_TASKS)) ?? {};
    const more = total - tasks.length;
    requireAgreement(fields, {
      question: `Remove ${name}?`,
      items: [
        { id, label: "Its link is cut, and its token stops working." },
        ...machine.rows.map((key) => ({
          id: `row ${key}`,
          label: html`The row ${rowLink(context, key)} cannot run until it is moved.`,
        })),
        ...tasks.map(({ task_id, objective }) => ({
          id: `task ${task_id}`,
          label: html`The task ${taskLink(context, task_id, openingOf(objective, 80))} waits until it is moved.`,
        })),
        ...(more > 0 ? [{ id: `${more} more`, label: `So do ${counted(more, "more task")}.` }] : []),
      ],
      agree: "Remove it",
      danger: true,
    });
  }
  await context
    .call("MACHINE_REMOVE", { name, expected_id: id })
    .catch(reword({ not_found: { message: `${name} is removed already.` } }));
  return { notice: `${name} is removed.`, refresh: true };
};

export const pages: Pages = {
  section: "machines",
  menuOrder: 75,
  screens: { "/machines": needing(["MACHINE_LIST"], machinesScreen) },
  actions: {
    "machine-add": needing(["MACHINE_ADD"], add),
    "machine-remove": needing(["MACHINE_LIST", "MACHINE_REMOVE"], remove),
    "machine-move": needing(["DIR_GET", "DIR_LIST", "DIR_PATCH"], move),
  },
};
