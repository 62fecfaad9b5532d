import { GrammarError } from "../../core/errors.js";
import { isJsonObject, type JsonObject } from "../../core/json.js";
import { DataFolder } from "../../node/data-folder.js";
import { announcedServer } from "../background/announced.js";
import { Client, segment } from "../client.js";
import type { Context } from "../command.js";
import type { ClientName } from "./clients.js";
import { lastingPath, networkVariablesOf, nodePath, SCRIPT, variablesOf } from "./launch.js";

export const ENTRY_NAME = "grammar";

type Server = Pick<Context, "client" | "connection" | "settings">;
type Launch = { command: string; args: string[]; env: Record<string, string> };

export interface NewEntry {
  /** In the client's own format, with the token in it. */
  value: JsonObject;
  tokenId: string;
  /** What may keep the entry from working later, for the user to read. */
  warnings: string[];
}

/** Mints a token that does not expire, and builds the entry around it. If the entry is not used, `revokeToken`. */
export async function mintEntry(
  server: Server,
  client: ClientName,
  { scope = "act", http = false }: { scope?: string; http?: boolean } = {},
): Promise<NewEntry> {
  if (http && client === "claude-desktop") {
    throw new GrammarError(
      "bad_request",
      "Claude Desktop's file takes commands, and no addresses.",
      "Leave out --http.",
    );
  }
  const { url } = await server.connection();
  const local = announcedServer(server.settings.data);
  const isRemote = Boolean(process.env.GRAMMAR_URL?.trim()) && url !== local?.url;
  const { token, id, warnings } = await server.client.request<{
    token: string;
    id: string;
    warnings: string[];
  }>("POST", "/api/tokens", { scope, name: client });
  if (http) {
    const unstarted = isRemote
      ? []
      : ["An entry with an address cannot start the server. Keep `grammar serve` running."];
    return {
      value: httpEntry(client, `${url}/api/mcp`, token),
      tokenId: id,
      warnings: [...warnings, ...unstarted],
    };
  }
  const port = Number(new URL(url).port || 80);
  const reach: Launch["env"] = isRemote
    ? { GRAMMAR_URL: url }
    : {
        ...withoutPasswords(variablesOf({ ...server.settings, port }), server.settings.data),
        PATH: lastingPath(process.env),
      };
  const launch = {
    command: nodePath(process.env),
    args: [SCRIPT, "mcp"],
    env: { GRAMMAR_TOKEN: token, ...reach, ...networkVariablesOf(process.env) },
  };
  return {
    value: stdioEntry(client, launch),
    tokenId: id,
    warnings: [
      ...warnings,
      ...scriptWarnings(),
      ...(isRemote ? [] : startWarnings(server, local?.usesPostgres)),
    ],
  };
}

/** The database's password opens all that the entry's token does not, so it stays in the data folder. */
function withoutPasswords(variables: Launch["env"], data: string): Launch["env"] {
  return Object.fromEntries(
    Object.entries(variables).map(([name, value]) =>
      name.endsWith("DATABASE_URL") && /:\/\/[^/@]*:.*@|password=/i.test(value)
        ? [`${name}_FILE`, new DataFolder(data).keepSetting(name.toLowerCase(), value)]
        : [name, value],
    ),
  );
}

function stdioEntry(client: ClientName, launch: Launch): JsonObject {
  // Codex would wait ten seconds, which starting the server on a busy machine can take.
  if (client === "codex") return { ...launch, startup_timeout_sec: 60 };
  return client === "claude-desktop" || client === "gemini" ? launch : { type: "stdio", ...launch };
}

function httpEntry(client: ClientName, url: string, token: string): JsonObject {
  const headers = { Authorization: `Bearer ${token}` };
  if (client === "codex") return { url, http_headers: headers };
  if (client === "gemini") return { httpUrl: url, headers };
  return client === "cursor" ? { url, headers } : { type: "http", url, headers };
}

const scriptWarnings = (): string[] =>
  /[\\/](?:_npx|dlx|bunx-[^\\/]*)[\\/]/.test(SCRIPT)
    ? [
        "grammar is running from a temporary cache, and the entry will break when that is cleared. Install it with `npm install -g`, and connect again.",
      ]
    : [];

function startWarnings({ settings }: Server, usesPostgres = false): string[] {
  const { ownerKey, vaultKey, databaseUrl } = settings;
  return [
    ownerKey &&
      "TERMINAL_KEY is not put in the entry. A server that the client starts has the data folder's owner key.",
    vaultKey &&
      "GRAMMAR_VAULT_KEY is not put in the entry, and the server needs it. Keep `grammar serve` running yourself.",
    usesPostgres &&
      !databaseUrl &&
      "The running server uses PostgreSQL, which the entry does not name, so it cannot start that server. Connect again with --database-url.",
  ].filter((warning): warning is string => Boolean(warning));
}

/** Whether the entry leads to a grammar server, and so is no upstream to import. */
export function isGrammarEntry(value: JsonObject): boolean {
  const words = [value.command, value.args].flat().filter((word) => typeof word === "string");
  const runsGrammar = words.some(
    (word) => word === SCRIPT || /(?:^|[\\/])(?:build-)?grammar(?:\.cmd|@[\w.]+)?$/.test(word),
  );
  if (words.includes("mcp") && (runsGrammar || tokenIn(value) !== undefined)) return true;
  return (
    /\/mcp\/?(?:\?|$)/.test(String(value.url ?? value.httpUrl)) && tokenIn(value)?.startsWith("gt_") === true
  );
}

export function tokenIn({ env, headers, http_headers }: JsonObject): string | undefined {
  const sent = headers ?? http_headers;
  const held = (isJsonObject(env) && env.GRAMMAR_TOKEN) || (isJsonObject(sent) && sent.Authorization);
  return typeof held === "string" ? held.replace(/^Bearer /, "") : undefined;
}

export async function revokeToken({ client }: Server, id: string): Promise<void> {
  await client.request("DELETE", `/api/tokens/${segment(id)}`);
}

/** Revokes the token in one of our entries, and returns its id. One that this server does not accept gives none. */
export async function revokeTokenIn(server: Server, value: JsonObject): Promise<string | undefined> {
  const token = isGrammarEntry(value) ? tokenIn(value) : undefined;
  if (!token || !/^gt_[\w-]+$/.test(token)) return undefined;
  const holder = new Client(async () => ({
    ...(await server.connection()),
    headers: { authorization: `Bearer ${token}` },
  }));
  const self = await holder.get<{ id: string }>("/api/tokens/self").catch((error: GrammarError) => {
    if (error.code === "unavailable") throw error;
  });
  if (self) await revokeToken(server, self.id);
  return self?.id;
}
