import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../doors/cli/command.js";
import type { TokenView } from "../../kernel/authority/token.js";
import type { Place } from "./clients/clients.js";
import { describeToken, ENTRY_NAME, tokenIn } from "./clients/entry.js";
import type { Findings, Found, Obstacle, Source } from "./find.js";
import { firstFree } from "./naming.js";

/** One table of servers in a client's file, which gets one `grammar` entry. */
export interface ServerTable {
  source: Source;
  place: Place;
  project?: string;
  entries: Found[];
  /** The `grammar` entry that it has now, and that entry's token if this server accepts it. */
  ours?: Found;
  token?: TokenView;
  /** Its project has other rules for the user's servers, so it needs an entry even with no server of its own. */
  hasOwnRules?: boolean;
}

export async function serverTablesOf(context: Context, { found, ours }: Findings): Promise<ServerTable[]> {
  const tables: ServerTable[] = [];
  for (const item of [...found, ...ours]) {
    const {
      source,
      project,
      entry: { place },
    } = item;
    const known = tables.find((table) => table.source === source && isDeepStrictEqual(table.place, place));
    const table = known ?? { source, place, project, entries: [] };
    if (!known) tables.push(table);
    if (ours.includes(item)) table.ours ??= item;
    else table.entries.push(item);
  }
  for (const table of tables)
    table.token = await describeToken(context, tokenIn(table.ours?.entry.value ?? {}));
  return tables;
}

/** A client takes one entry of a name, so a project's `grammar` entry has to reach what the user's does as well. */
export const tablesSeenFrom = (table: ServerTable, tables: ServerTable[]): ServerTable[] =>
  tables.filter(
    (other) =>
      other === table ||
      (other.source.client === table.source.client &&
        (table.project
          ? !other.project || other.project === table.project
          : !other.project && dirname(other.source.path) === dirname(table.source.path))),
  );

/** A client has one name for our entry, so that a project's takes the place of the user's. */
export function entryNameOf(table: ServerTable, tables: ServerTable[]): string {
  const all = tables.filter(({ source }) => source.client === table.source.client);
  const taken = all.flatMap(({ entries }) => entries.map(({ entry }) => entry.name));
  const ours = table.ours ?? all.find(({ ours, project }) => ours && !project)?.ours;
  return ours?.entry.name ?? firstFree(ENTRY_NAME, "-", taken);
}

/** Setup replaces a token only with one that is the same but for the servers that it adds. */
export function obstacleAt(
  table: ServerTable,
  tables: ServerTable[],
  { commandLine }: Context,
  needsToken: boolean,
): Obstacle | undefined {
  const client = table.source.client ?? "CLIENT";
  for (const seen of tablesSeenFrom(table, tables)) {
    const { ours, token } = seen;
    if (ours && !token) {
      return {
        reason: `The grammar entry in ${ours.source.path} holds no token that this server accepts.`,
        fix: `Remove that entry, or renew it with \`${commandLine("connect", client, "--write")}\`, and run setup again.`,
      };
    }
    if (!token || !needsToken) continue;
    const { rate, uses, expires_at, parent, vault } = token;
    if (rate || uses || expires_at || parent || Object.keys(vault ?? {}).length > 0) {
      return {
        reason: `The token in ${seen.source.path} has limits that a wider one from setup would lose.`,
        fix: `Use \`${commandLine("import", "mcp")}\`, and mint the wider token yourself.`,
      };
    }
  }
  return undefined;
}
