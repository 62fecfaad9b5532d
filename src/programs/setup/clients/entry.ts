import type { Context } from "../../../doors/cli/command.js";
import { announcedServers } from "../../../hosts/node/announcements.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import type { TokenView } from "../../../kernel/authority/token.js";
import { GrammarError } from "../../../kernel/errors.js";
import { sha256 } from "../../../kernel/hash.js";
import { isJsonObject, type JsonObject, stringsOf, textOf } from "../../../kernel/json.js";
import {
  lastingPath,
  networkVariablesOf,
  nodePath,
  SCRIPT,
  scriptWarnings,
  variablesOf,
} from "../../launch.js";
import { remoteServer } from "../../server/connection.js";
import { Service } from "../../service/service.js";
import type { ClientName } from "./clients.js";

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
  { scope, approve, http = false }: { scope: string[]; approve: string[]; http?: boolean },
): Promise<NewEntry> {
  if (http && client === "claude-desktop") {
    throw new GrammarError(
      "bad_request",
      "Claude Desktop's file takes commands, and no addresses.",
      "Leave out --http.",
    );
  }
  const { url } = await server.connection();
  const isRemote = remoteServer(server.settings, process.env) !== undefined;
  const { token, id, warnings } = await server.client.call("TOKEN_MINT", {
    scope: scope.join(" "),
    approve: approve.join(" ") || undefined,
    name: client,
  });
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
  const { data } = server.settings;
  // Through the data folder, the entry starts this computer's machine, and follows a system's server to another port.
  const hasMachine = new Service("machine", data).definition()?.variables.GRAMMAR_URL === url;
  const reach: Launch["env"] = isRemote
    ? {
        ...(url !== new DataFolder(data).move()?.url && { GRAMMAR_URL: url }),
        ...((hasMachine || new DataFolder(data).move()) && { GRAMMAR_DATA: data }),
      }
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
    warnings: [...warnings, ...scriptWarnings(), ...(isRemote ? [] : startWarnings(server))],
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
  if (client === "opencode")
    return { type: "local", command: [launch.command, ...launch.args], environment: launch.env };
  return client === "claude-desktop" || client === "gemini" ? launch : { type: "stdio", ...launch };
}

function httpEntry(client: ClientName, url: string, token: string): JsonObject {
  const headers = { Authorization: `Bearer ${token}` };
  if (client === "codex") return { url, http_headers: headers };
  if (client === "opencode") return { type: "remote", url, headers, oauth: false };
  if (client === "gemini") return { httpUrl: url, headers };
  return client === "cursor" ? { url, headers } : { type: "http", url, headers };
}

function startWarnings({ settings }: Server): string[] {
  const { data, ownerKey, vaultKey, databaseUrl } = settings;
  return [
    ownerKey &&
      "TERMINAL_KEY is not put in the entry. A server that the client starts has the data folder's owner key.",
    vaultKey &&
      "GRAMMAR_VAULT_KEY is not put in the entry, and the server needs it. Keep `grammar serve` running yourself.",
    announcedServers(data)[0]?.database &&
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
    /\/mcp\/?(?:\?|$)/.test(textOf(value.url ?? value.httpUrl)) && tokenIn(value)?.startsWith("gt_") === true
  );
}

export function tokenIn({
  environment,
  env = environment,
  headers,
  http_headers,
}: JsonObject): string | undefined {
  const sent = headers ?? http_headers;
  const held = (isJsonObject(env) && env.GRAMMAR_TOKEN) || (isJsonObject(sent) && sent.Authorization);
  return typeof held === "string" ? held.replace(/^Bearer /, "") : undefined;
}

export async function revokeToken({ client }: Server, id: string): Promise<void> {
  await client.call("TOKEN_REVOKE", { id });
}

/** What the server says of a token, if it accepts it. The token may be another server's, so only its hash is sent. */
export async function describeToken(
  { client }: Server,
  token: string | undefined,
): Promise<TokenView | undefined> {
  if (!token?.startsWith("gt_")) return undefined;
  const { tokens } = await client.call("TOKEN_LIST", { hash: sha256(token) });
  return tokens.find(({ state }) => state === "active" || state === "exhausted");
}

/** A token's scope and approval rule, as lists of terms. */
export const termsOf = (
  token: Pick<TokenView, "scope" | "approve"> | undefined,
): { scope: string[]; approve: string[] } => ({
  scope: token?.scope ?? [],
  approve: [token?.approve ?? []].flat(),
});

/** The terms for the rows that the entry's client runs without asking. */
export function allowedIn({ args, url, httpUrl = url }: JsonObject = {}): string[] {
  const words = stringsOf(args);
  const [address = ""] = stringsOf(httpUrl);
  const terms = words.includes("--allowed")
    ? words[words.indexOf("--allowed") + 1]
    : new URLSearchParams(address.split("?")[1]).get("allowed");
  return terms?.split(" ").filter(Boolean) ?? [];
}

export function withAllowed(entry: JsonObject, terms: string[]): JsonObject {
  const allowed = terms.join(" ");
  if (entry.args) return { ...entry, args: [...stringsOf(entry.args), "--allowed", allowed] };
  const field = entry.httpUrl ? "httpUrl" : "url";
  return { ...entry, [field]: `${entry[field]}?${new URLSearchParams({ allowed })}` };
}

/** What says how to reach the server. Other fields, such as timeouts and approvals, are the user's. */
const OUR_FIELD =
  /^(?:type|command|args|env|environment|env_vars|cwd|url|httpUrl|headers|http_headers|bearer_token_env_var|oauth)$/;
const OUR_VARIABLE = /^(?:GRAMMAR_|TERMINAL_KEY$)/;

const omit = (table: JsonObject, names: RegExp): JsonObject =>
  Object.fromEntries(Object.entries(table).filter(([name]) => !names.test(name)));

/** A new entry, with the fields and variables that the user added to the one it replaces. */
export function keepingAdditions(entry: JsonObject, earlier: JsonObject = {}): JsonObject {
  const merged = { ...entry, ...omit(earlier, OUR_FIELD) };
  const field = entry.environment ? "environment" : "env";
  const [ours, theirs] = [entry[field], earlier[field]];
  if (!isJsonObject(ours) || !isJsonObject(theirs)) return merged;
  return { ...merged, [field]: { ...omit(theirs, OUR_VARIABLE), ...ours } };
}

/** The entry, with time limits that are no shorter than those of the entries that it replaces. */
export function keepingTimeouts(entry: JsonObject, replaced: JsonObject[]): JsonObject {
  const longer = Object.entries(USUAL_TIMEOUTS).flatMap(([field, usual]) => {
    if (replaced.every((each) => typeof each[field] !== "number")) return [];
    const limits = replaced.map((each) => (typeof each[field] === "number" ? each[field] : usual));
    return [[field, Math.max(...limits, Number(entry[field] ?? 0))]];
  });
  // Codex waits for a required server before it starts work.
  const required = replaced.some((each) => each.required === true) && { required: true };
  return { ...entry, ...Object.fromEntries(longer), ...required };
}

/** What stands in for a limit that an entry does not give. */
const USUAL_TIMEOUTS = { timeout: 600_000, tool_timeout_sec: 300, startup_timeout_sec: 60 };
