import type { Context } from "../../doors/cli/command.js";
import { indented } from "../../doors/cli/text.js";
import { ApprovalRule } from "../../kernel/authority/approval-rule.js";
import type { JsonObject } from "../../kernel/json.js";
import { CLIENTS } from "./clients/clients.js";
import { allowedIn, termsOf } from "./clients/entry.js";
import { type Findings, type Found, foundSources, type Obstacle, readSources } from "./find.js";
import { obstacleTo } from "./import-servers.js";
import type { Inventory } from "./inventory.js";
import type { Journal } from "./journal.js";
import { describeMachine, outOfReach, type PlannedMachine, planMachine } from "./machine.js";
import { describeObstacle, describeServer, oneLine } from "./messages.js";
import { leaveLargest, moveAt, wantedAt } from "./moves.js";
import { assignNames, type PlannedServer } from "./naming.js";
import { needsClientsFolders } from "./roots.js";
import type { Access } from "./rules/access.js";
import { Rulebooks } from "./rules/rulebooks.js";
import { settleRules } from "./rules/settle.js";
import { obstacleAt, type ServerTable, serverTablesOf } from "./server-tables.js";

const KEEPS_SWITCHES_UNREAD = ["claude-desktop", "cursor", "vscode"];

export type SetupOptions = {
  yes?: boolean;
  dryRun?: boolean;
  undo?: boolean;
  project?: boolean;
  approve?: string[];
};

/** An entry with a `why` stays where it is. */
export type Plan = {
  tables: ServerTable[];
  servers: PlannedServer[];
  unread: Findings["unread"];
  rulebooks: Rulebooks;
  /** The terms of --approve. */
  approve: string[];
  /** This computer, if the server is not this account's own. */
  machine?: PlannedMachine;
};

export async function makePlan(
  context: Context<SetupOptions>,
  inventory: Inventory,
  journal: Journal,
): Promise<Plan> {
  const cwd = process.cwd();
  const approve = ApprovalRule.from(context.options.approve?.join(" ") ?? null)?.terms ?? [];
  const rulebooks = new Rulebooks();
  const findings = readSources(foundSources(cwd), cwd, rulebooks);
  const tables = await serverTablesOf(context, findings);
  const machine = await planMachine(context);
  for (const table of tables)
    for (const item of table.entries)
      item.why ??=
        reasonToStay(item, rulebooks, context) ??
        outOfReach(item, machine) ??
        obstacleAt(table, tables, context, false);
  const servers = await assignNames(
    findings.found.filter(({ why }) => !why),
    inventory,
    journal,
    false,
    machine?.name,
  );
  for (const planned of servers) leave(planned, obstacleTo(context, planned, {}));
  const plan = { tables, servers, unread: findings.unread, rulebooks, approve, machine };
  settle(plan, context);
  return { ...plan, servers: servers.filter(isMoving) };
}

/** Leaves the entries whose rules no token can carry. It runs again once the servers have listed their tools. */
export function settle(plan: Plan, context: Context): void {
  settleRules(plan);
  while (plan.tables.some((table) => leaveLargest(table, plan))) settleRules(plan);
  for (const table of plan.tables.filter(
    ({ ours, hasOwnRules, entries }) => ours || hasOwnRules || entries.some(({ why }) => !why),
  )) {
    const why = obstacleAt(table, plan.tables, context, wantedAt(table, plan).needsToken);
    // A project's entry that cannot change would go on hiding the user's, without the servers that had moved.
    const needing = table.hasOwnRules ? plan.tables.filter(({ source }) => source === table.source) : [table];
    for (const item of needing.flatMap(({ entries }) => entries)) item.why ??= why;
  }
}

export function leave({ entries }: PlannedServer, why: Obstacle | undefined): void {
  for (const item of entries) item.why ??= why;
}

export const isMoving = ({ entries }: PlannedServer): boolean => entries.some(({ why }) => !why);

/** The plan's machine, if a server that moves needs it. */
export const machineOf = ({ machine, servers }: Plan): PlannedMachine | undefined =>
  servers.some((planned) => planned.machine && isMoving(planned)) ? machine : undefined;

function reasonToStay(
  item: Found,
  rulebooks: Rulebooks,
  { options, commandLine }: Context<SetupOptions>,
): Obstacle | undefined {
  const { source, converted } = item;
  if (source.project && !options.project) {
    return {
      reason: "A project's file is often shared, and the single entry holds your token.",
      fix: "Add --project if this file is yours alone.",
    };
  }
  const roots = needsClientsFolders(item, rulebooks);
  if (roots) return roots;
  if (!converted?.followsFolder) return undefined;
  return {
    reason: "It works in whichever folder its client has open, and here it would be fixed to one.",
    fix: `Write its paths in full, or run \`${commandLine("import", "mcp")}\` in the folder that you want.`,
  };
}

const providersOf = ({ servers }: Plan): Map<Found, string> =>
  new Map(
    servers.flatMap(({ name, entries }) => entries.filter(({ why }) => !why).map((item) => [item, name])),
  );

function describeAccess({ scope, approve, allowed }: Access): string[] {
  const reach = scope.includes("act") ? "every row that is not sensitive" : "only these";
  return [
    scope.length > 0 && `Its token reaches ${reach}: ${scope.join(" ")}`,
    approve.length > 0 && `These wait for your approval: ${approve.join(" ")}`,
    allowed.length > 0 && `The client runs these without asking: ${allowed.join(" ")}`,
  ].filter((line) => line !== false);
}

/** The plan, or once it is `done` what came of it, for a program and for a person. */
export function viewOf(
  plan: Plan,
  context: Context<SetupOptions>,
  done: boolean,
): { json: JsonObject; lines: string[] } {
  const providers = providersOf(plan);
  const servers = plan.servers.filter(isMoving);
  const clients = plan.tables.map((table) => {
    const move = moveAt(table, plan, context);
    return {
      client: table.source.client,
      file: table.source.path,
      project: table.project,
      moved: (move?.moved ?? []).map((item) => ({
        name: item.entry.name,
        provider: providers.get(item) ?? "",
      })),
      left: table.entries.flatMap(({ entry, why }) => (why ? [{ name: entry.name, ...why }] : [])),
      ...(move?.access ?? { ...termsOf(table.token), allowed: allowedIn(table.ours?.entry.value) }),
      rules: (move?.rules ?? []).map(({ decision, pattern, file }) => ({
        decision,
        tools: String(pattern),
        file,
      })),
    };
  });
  const serverLines = servers.flatMap((planned) => [
    planned.name + (planned.held ? " (here already)" : ""),
    ...indented(describeServer(planned)),
  ]);
  const machine = machineOf(plan);
  const lines = [
    ...(machine ? [describeMachine(machine, done)] : []),
    ...(done || servers.length === 0 ? [] : ["Start, check and import:", ...indented(serverLines)]),
    ...clients.flatMap(({ client, file, project, moved, left, rules, ...access }) => {
      const names = moved.map(({ name, provider }) =>
        name === provider ? name : `${name} (as ${provider})`,
      );
      return [
        oneLine(`${client ? CLIENTS[client].title : "A client"}${project ? ` in ${project}` : ""}, ${file}:`),
        ...indented([
          ...(moved.length > 0
            ? [oneLine(`${done ? "Replaced" : "Replace"} with one entry: ${names.join(", ")}`)]
            : []),
          ...rules.map((rule) => oneLine(`Carry over: ${rule.decision} ${rule.tools}, from ${rule.file}`)),
          ...describeAccess(access),
          ...(moved.length > 0 && client && KEEPS_SWITCHES_UNREAD.includes(client)
            ? [
                "Switches and approvals made in its own windows cannot be read. See `grammar token edit --help`.",
              ]
            : []),
          ...left.flatMap((item) => describeObstacle(`${done ? "Left" : "Leave"} ${item.name}`, item)),
        ]),
      ];
    }),
    ...plan.unread.flatMap((item) => describeObstacle("Not read", item)),
  ];
  const listed = servers.map(({ name, machine, server, auth, secrets }) => ({
    name,
    machine,
    server,
    auth,
    vault_names: secrets.map((secret) => secret.name),
  }));
  return { json: { servers: listed, clients, unread: plan.unread }, lines };
}
