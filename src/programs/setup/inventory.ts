import { existsSync } from "node:fs";
import type { Context } from "../../doors/cli/command.js";
import { announcedServers } from "../../hosts/node/announcements.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { RowResult } from "../../kernel/capability.js";
import { parseMcpServer, slotsOfServer } from "../../kernel/syntax/mcp-server.js";

export type ExistingUpstream = RowResult<"DIR_UPSTREAMS">["upstreams"][number];

/** What the server already has. */
export interface Inventory {
  upstreams: ExistingUpstream[];
  secrets: RowResult<"VAULT_LIST">["secrets"];
  hasRowsOf(provider: string): Promise<boolean>;
}

export async function takeInventory({ client }: Context): Promise<Inventory> {
  const [{ upstreams }, { secrets }] = await Promise.all([
    client.call("DIR_UPSTREAMS"),
    client.call("VAULT_LIST"),
  ]);
  return {
    upstreams,
    secrets,
    hasRowsOf: async (provider) => (await client.call("DIR_LIST", { provider, limit: 1 })).total > 0,
  };
}

/** For a command that only looks, and so must not make a database where there is none. */
export async function peekAtInventory(context: Context): Promise<Inventory> {
  const { data, databaseUrl } = context.settings;
  const exists =
    process.env.GRAMMAR_URL?.trim() ||
    databaseUrl ||
    announcedServers(data).length > 0 ||
    existsSync(new DataFolder(data).databaseFile);
  return exists ? takeInventory(context) : { upstreams: [], secrets: [], hasRowsOf: async () => false };
}

export const vaultNamesOf = ({ server, auth }: ExistingUpstream): string[] =>
  slotsOfServer(parseMcpServer(server, auth)).flatMap((slot) => ("secret" in slot ? slot.secret : []));
