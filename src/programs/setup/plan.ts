import type { Context } from "../../doors/cli/command.js";
import type { JsonObject } from "../../kernel/json.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import { CLIENTS } from "./clients/clients.js";
import { type Findings, type Found, foundSources, type Obstacle, readSources } from "./find.js";
import { obstacleTo } from "./import-servers.js";
import type { Inventory } from "./inventory.js";
import type { Journal } from "./journal.js";
import { describeObstacle, describeServer, indented, oneLine } from "./messages.js";
import { assignNames, type PlannedServer } from "./naming.js";
import type { Move } from "./rewrite.js";
import { obstacleAt, type ServerTable, scopeFor, serverTablesOf } from "./server-tables.js";

export type SetupOptions = { yes?: boolean; dryRun?: boolean; undo?: boolean; project?: boolean };

/** An entry with a `why` stays where it is. */
export type Plan = { tables: ServerTable[]; servers: PlannedServer[]; unread: Findings["unread"] };

export async function makePlan(
  context: Context<SetupOptions>,
  inventory: Inventory,
  journal: Journal,
): Promise<Plan> {
  const cwd = process.cwd();
  const findings = readSources(foundSources(cwd), cwd);
  const tables = await serverTablesOf(context, findings);
  for (const table of tables)
    for (const item of table.entries)
      item.why ??= reasonToStay(item, context) ?? obstacleAt(table, tables, context);
  const servers = await assignNames(
    findings.found.filter(({ why }) => !why),
    inventory,
    journal,
    false,
  );
  for (const planned of servers) leave(planned, obstacleTo(context, planned, {}));
  return { tables, servers: servers.filter(isMoving), unread: findings.unread };
}

export function leave({ entries }: PlannedServer, why: Obstacle | undefined): void {
  for (const item of entries) item.why ??= why;
}

const isMoving = ({ entries }: PlannedServer): boolean => entries.some(({ why }) => !why);

function reasonToStay(
  { source, converted }: Found,
  { options, commandLine }: Context<SetupOptions>,
): Obstacle | undefined {
  if (source.project && !options.project) {
    return {
      reason: "A project's file is often shared, and the single entry holds your token.",
      fix: "Add --project if this file is yours alone.",
    };
  }
  if (converted && takesFoldersFromClient(converted.server)) {
    return {
      reason: "It names no folder, so it uses those that its client has open, and here it would have none.",
      fix: "Add the folders that it may use to its args.",
    };
  }
  if (!converted?.followsFolder) return undefined;
  return {
    reason: "It works in whichever folder its client has open, and here it would be fixed to one.",
    fix: `Write its paths in full, or run \`${commandLine("import", "mcp")}\` in the folder that you want.`,
  };
}

/** The protocol's filesystem server lists its tools without a folder, and then refuses every path. */
function takesFoldersFromClient(server: ServerFields): boolean {
  if ("url" in server) return false;
  const lastWord = server.args?.at(-1) ?? server.command;
  return /(?:modelcontextprotocol[\\/]|mcp-)server-filesystem(?:@[\w.^~-]+|\.cmd|[\\/]dist[\\/]index\.js)?$/.test(
    lastWord,
  );
}

const providersOf = ({ servers }: Plan): Map<Found, string> =>
  new Map(
    servers.flatMap(({ name, entries }) => entries.filter(({ why }) => !why).map((item) => [item, name])),
  );

export function moveAt(table: ServerTable, plan: Plan, context: Context<SetupOptions>): Move | undefined {
  const moved = table.entries.filter(({ why }) => !why);
  const scope = scopeFor(table, plan.tables, providersOf(plan));
  const needsToken = scope.some((term) => !table.token?.scope?.includes(term));
  const mayWiden =
    table.token &&
    (!table.source.project || context.options.project) &&
    !obstacleAt(table, plan.tables, context);
  return moved.length > 0 || (needsToken && mayWiden) ? { table, moved, scope, needsToken } : undefined;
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
      scope: move?.scope ?? table.token?.scope ?? [],
    };
  });
  const serverLines = servers.flatMap((planned) => [
    planned.name + (planned.held ? " (here already)" : ""),
    ...indented(describeServer(planned)),
  ]);
  const lines = [
    ...(done || servers.length === 0 ? [] : ["Start, check and import:", ...indented(serverLines)]),
    ...clients.flatMap(({ client, file, project, moved, left, scope }) => {
      const names = moved.map(({ name, provider }) =>
        name === provider ? name : `${name} (as ${provider})`,
      );
      return [
        oneLine(`${client ? CLIENTS[client].title : "A client"}${project ? ` in ${project}` : ""}, ${file}:`),
        ...indented([
          ...(moved.length > 0
            ? [oneLine(`${done ? "Replaced" : "Replace"} with one entry: ${names.join(", ")}`)]
            : []),
          ...(scope.length > 0
            ? [
                `Its token reaches ${scope.includes("act") ? "every row that is not sensitive" : "only these"}: ${scope.join(" ")}`,
              ]
            : []),
          ...left.flatMap((item) => describeObstacle(`${done ? "Left" : "Leave"} ${item.name}`, item)),
        ]),
      ];
    }),
    ...plan.unread.flatMap((item) => describeObstacle("Not read", item)),
  ];
  const listed = servers.map(({ name, server, auth, secrets }) => ({
    name,
    server,
    auth,
    vault_names: secrets.map((secret) => secret.name),
  }));
  return { json: { servers: listed, clients, unread: plan.unread }, lines };
}
