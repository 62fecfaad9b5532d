// With a server that is not this account's own, the servers that are programs go on running here, on a machine.

import { BlockList, isIP } from "node:net";
import type { Context } from "../../doors/cli/command.js";
import { GrammarError } from "../../kernel/errors.js";
import { isProxy, variablesOf } from "../launch.js";
import { keepMachine, keptMachine } from "../machine/token-file.js";
import { startingAlone } from "../server/background/detached.js";
import { remoteServer } from "../server/connection.js";
import { install, startService, uninstall } from "../service/control.js";
import { chooseMachine } from "../service/machine.js";
import { manager, managerProblem } from "../service/manager.js";
import { Service } from "../service/service.js";
import { pick } from "../service/settings.js";
import { readInstallation } from "../service/system/layout.js";
import { recordedByRoot } from "../service/system/owner.js";
import type { Found, Obstacle } from "./find.js";
import { ignoreNotFound } from "./import-servers.js";
import type { Journal } from "./journal.js";

export interface PlannedMachine {
  url: string;
  name: string;
  /** The server has it already. */
  isAdded: boolean;
  /** What keeps it joined: systemd, launchd, or clients. */
  startedBy: string;
}

export async function planMachine({ settings, client }: Context): Promise<PlannedMachine | undefined> {
  const url = remoteServer(settings, process.env);
  if (!url) return undefined;
  const installed = new Service("machine", settings.data).definition();
  if (installed && installed.variables.GRAMMAR_URL !== url) {
    throw new GrammarError(
      "exists",
      `This computer has joined another server, ${installed.variables.GRAMMAR_URL}.`,
      "Set GRAMMAR_URL to that address, or leave it with `grammar service uninstall machine`.",
    );
  }
  const isManaged = installed ? installed.file : !(await managerProblem());
  const chosen = await chooseMachine(
    client,
    recordedByRoot().machine ?? keptMachine(settings.data, url)?.name,
  );
  return { url, ...chosen, startedBy: isManaged ? manager.name : "clients" };
}

export const describeMachine = ({ url, name, startedBy }: PlannedMachine, done: boolean): string =>
  `${done ? "Joined" : "Join"} ${url} as the machine ${name}, so that it can start programs here. ${
    startedBy === "clients"
      ? "That runs in the background, and clients start it again."
      : `${startedBy} starts that at each login.`
  }`;

export async function joinMachine(
  { settings, client }: Context,
  journal: Journal,
  { url, name, isAdded, startedBy }: PlannedMachine,
): Promise<void> {
  const service = new Service("machine", settings.data);
  const { setup } = journal.records;
  if (!isAdded) {
    const { token } = await client.call("MACHINE_ADD", { name });
    keepMachine(settings.data, url, { name, token });
  }
  const installed = service.definition();
  // One that its user joined by hand is left to them.
  const { machines } = await client.call("MACHINE_LIST");
  if (machines.some((machine) => machine.name === name && machine.connected)) return;
  if (!installed) setup.machine = { name, wasAdded: !isAdded };
  journal.save();
  await startingAlone(settings.data, async () => {
    if (installed) return startService(service);
    const sandbox = pick(variablesOf(settings), (name) => name.includes("SANDBOX"));
    await install(
      service,
      { ...sandbox, ...pick(process.env, isProxy), GRAMMAR_URL: url },
      startedBy === "clients",
    );
  });
}

/** Takes back what `joinMachine` did, unless a row or a task has come to need the machine. Gives its name if it has gone. */
export async function leaveMachine(
  { settings, client }: Context,
  journal: Journal,
): Promise<string | undefined> {
  const { setup } = journal.records;
  if (!setup.machine) return undefined;
  const { name, wasAdded } = setup.machine;
  const { machines } = await client.call("MACHINE_LIST");
  if (machines.some((machine) => machine.name === name && machine.rows.length > 0)) return undefined;
  const { queues = [] } = await client.call("WORK_BOOTSTRAP");
  if (!queues || queues.some(({ machine, unfinished }) => machine === name && unfinished > 0))
    return undefined;
  await startingAlone(settings.data, () => uninstall(new Service("machine", settings.data)));
  if (wasAdded) {
    await ignoreNotFound(client.call("MACHINE_REMOVE", { name }));
    keepMachine(settings.data, remoteServer(settings, process.env) ?? "", undefined);
  }
  delete setup.machine;
  journal.save();
  return name;
}

const THIS_COMPUTER = new BlockList();
THIS_COMPUTER.addSubnet("127.0.0.0", 8);
THIS_COMPUTER.addAddress("0.0.0.0");
THIS_COMPUTER.addSubnet("::", 127, "ipv6");

/** The server would send the entry's secrets to whatever has that port on its own computer. */
export function outOfReach({ converted }: Found, machine: PlannedMachine | undefined): Obstacle | undefined {
  if (!machine || !converted || !("url" in converted.server) || machine.url === readInstallation().url)
    return undefined;
  const host = new URL(converted.server.url).hostname.replace(/^\[|\]$/g, "");
  const isHere = isIP(host)
    ? THIS_COMPUTER.check(host, isIP(host) === 6 ? "ipv6" : "ipv4")
    : /(?:^|\.)localhost\.?$/.test(host);
  if (!isHere) return undefined;
  return {
    reason: `Its address is on this computer, which ${machine.url} cannot reach.`,
    fix: "Go on using it from its client, or write the command that starts it in place of its url.",
  };
}
