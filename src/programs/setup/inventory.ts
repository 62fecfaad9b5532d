import { existsSync } from "node:fs";
import type { Context } from "../../doors/cli/command.js";
import type { VaultEntry } from "../../features/vault/secrets.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import type { JsonObject } from "../../kernel/json.js";
import { parseMcpServer, slotsOfServer } from "../../kernel/syntax/mcp-server.js";

export type HeldUpstream = { name: string; server: JsonObject; auth: string | null };

/** What the server already has. */
export interface Inventory {
  upstreams: HeldUpstream[];
  secrets: (VaultEntry & { login?: object })[];
  hasRowsOf(provider: string): Promise<boolean>;
}

export async function takeInventory({ client }: Context): Promise<Inventory> {
  const [{ upstreams }, { secrets }] = await Promise.all([
    client.get<{ upstreams: HeldUpstream[] }>("/api/directory/upstreams"),
    client.get<{ secrets: VaultEntry[] }>("/api/vault"),
  ]);
  return {
    upstreams,
    secrets,
    hasRowsOf: async (provider) =>
      (await client.get<{ total: number }>("/api/directory", { provider, limit: 1 })).total > 0,
  };
}

/** For a command that only looks, and so must not make a database where there is none. */
export async function peekAtInventory(context: Context): Promise<Inventory> {
  const { data, databaseUrl } = context.settings;
  const folder = new DataFolder(data);
  const exists =
    process.env.GRAMMAR_URL?.trim() ||
    databaseUrl ||
    folder.runningServer() ||
    existsSync(folder.databaseFile);
  return exists ? takeInventory(context) : { upstreams: [], secrets: [], hasRowsOf: async () => false };
}

export const vaultNamesOf = ({ server, auth }: HeldUpstream): string[] =>
  slotsOfServer(parseMcpServer(server, auth)).flatMap((slot) => ("secret" in slot ? slot.secret : []));
