import type { Context } from "../../doors/cli/command.js";
import type { JsonObject } from "../../kernel/json.js";
import type { ServerFields } from "../../kernel/syntax/mcp-server.js";
import { assignNames, type Planned } from "./assign.js";
import { obstacleTo } from "./bring-in.js";
import { CLIENTS } from "./clients/clients.js";
import { type Findings, type Found, foundSources, readSources, type Why } from "./find.js";
import type { Inventory } from "./inventory.js";
import type { Journal } from "./journal.js";
import type { Move } from "./rewrite.js";
import { obstacleAt, type Seat, scopeFor, seatsOf } from "./seats.js";
import { describeServer, describeWhy, indented, oneLine } from "./words.js";

export type SetupOptions = { yes?: boolean; dryRun?: boolean; undo?: boolean; project?: boolean };

/** An entry with a `why` stays where it is. */
export type Plan = { seats: Seat[]; servers: Planned[]; unread: Findings["unread"] };

export async function makePlan(
  context: Context<SetupOptions>,
  inventory: Inventory,
  journal: Journal,
): Promise<Plan> {
  const cwd = process.cwd();
  const findings = readSources(foundSources(cwd), cwd);
  const seats = await seatsOf(context, findings);
  for (const seat of seats)
    for (const item of seat.entries)
      item.why ??= reasonToStay(item, context) ?? obstacleAt(seat, seats, context);
  const servers = await assignNames(
    findings.found.filter(({ why }) => !why),
    inventory,
    journal,
    false,
  );
  for (const planned of servers) leave(planned, obstacleTo(context, planned, {}));
  return { seats, servers: servers.filter(isMoving), unread: findings.unread };
}

export function leave({ entries }: Planned, why: Why | undefined): void {
  for (const item of entries) item.why ??= why;
}

const isMoving = ({ entries }: Planned): boolean => entries.some(({ why }) => !why);

function reasonToStay(
  { source, converted }: Found,
  { options, commandLine }: Context<SetupOptions>,
): Why | undefined {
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

export function moveAt(seat: Seat, plan: Plan, context: Context<SetupOptions>): Move | undefined {
  const moved = seat.entries.filter(({ why }) => !why);
  const scope = scopeFor(seat, plan.seats, providersOf(plan));
  const needsToken = scope.some((term) => !seat.token?.scope.includes(term));
  const mayWiden =
    seat.token && (!seat.source.project || context.options.project) && !obstacleAt(seat, plan.seats, context);
  return moved.length > 0 || (needsToken && mayWiden) ? { seat, moved, scope, needsToken } : undefined;
}

/** The plan, or once it is `done` what came of it, for a program and for a person. */
export function viewOf(
  plan: Plan,
  context: Context<SetupOptions>,
  done: boolean,
): { json: JsonObject; lines: string[] } {
  const providers = providersOf(plan);
  const servers = plan.servers.filter(isMoving);
  const clients = plan.seats.map((seat) => {
    const move = moveAt(seat, plan, context);
    return {
      client: seat.source.client,
      file: seat.source.path,
      project: seat.project,
      moved: (move?.moved ?? []).map((item) => ({
        name: item.entry.name,
        provider: providers.get(item) ?? "",
      })),
      left: seat.entries.flatMap(({ entry, why }) => (why ? [{ name: entry.name, ...why }] : [])),
      scope: move?.scope ?? seat.token?.scope ?? [],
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
          ...left.flatMap((item) => describeWhy(`${done ? "Left" : "Leave"} ${item.name}`, item)),
        ]),
      ];
    }),
    ...plan.unread.flatMap((item) => describeWhy("Not read", item)),
  ];
  const listed = servers.map(({ name, server, auth, secrets }) => ({
    name,
    server,
    auth,
    vault_names: secrets.map((secret) => secret.name),
  }));
  return { json: { servers: listed, clients, unread: plan.unread }, lines };
}
