import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json } from "../../kernel/json.js";
import { parseMcpServer } from "../../kernel/syntax/mcp-server.js";
import { CLIENT_NAMES, type ClientName, configFilesOf, findConfigs } from "./clients/clients.js";
import { type Config, type ConfigEntry, readConfig } from "./clients/config.js";
import { isGrammarEntry } from "./clients/entry.js";
import { type Converted, convertEntry, rowFieldsOf } from "./convert/convert.js";

/** Obstacle something was not done, and the next step. */
export type Obstacle = { reason: string; fix?: string; last_output?: string };

export interface Source {
  path: string;
  client?: ClientName;
  /** The folder of a project's file. */
  project?: string;
}

/** One entry of a client's file. It has `converted` unless it has `why`. */
export interface Found {
  source: Source;
  entry: ConfigEntry;
  project?: string;
  converted?: Converted;
  why?: Obstacle;
  isOff?: boolean;
}

export interface Findings {
  found: Found[];
  /** The entries that lead to a grammar server. */
  ours: Found[];
  unread: (Obstacle & { file: string })[];
}

export function obstacleFrom(error: unknown): Obstacle {
  if (!(error instanceof GrammarError)) throw error;
  const { last_output } = error.details;
  return {
    reason: error.message,
    fix: error.fix,
    last_output: last_output ? [last_output].flat().join("\n") : undefined,
  };
}

export const foundSources = (cwd: string): Source[] =>
  findConfigs(process.env, cwd).map(({ path, client, level }) => ({
    path,
    client,
    project: level === "project" ? cwd : undefined,
  }));

/** A file's path tells whose it is, and so how its variables are read. */
export function namedSource(file: string): Source {
  const path = resolve(file);
  if (!existsSync(path)) {
    throw new GrammarError(
      "not_found",
      `There is no file ${path}.`,
      "Correct the path, or give none to have the clients' files found.",
    );
  }
  const known = [dirname(path), dirname(dirname(path))].flatMap((folder) =>
    CLIENT_NAMES.flatMap((client) => configFilesOf(client, process.env, folder))
      .filter((candidate) => candidate.path === path)
      .map(({ client, level }) => ({ path, client, project: level === "project" ? folder : undefined })),
  );
  const client = /\.toml$/i.test(path) ? "codex" : basename(path) === "settings.json" ? "gemini" : undefined;
  return known[0] ?? { path, client };
}

/** A file or an entry that cannot be read stops no other. */
export function readSources(sources: Source[], cwd: string): Findings {
  const findings: Findings = { found: [], ours: [], unread: [] };
  for (const source of sources) {
    try {
      const config = readConfig(source.path);
      for (const entry of config.entries) {
        const item = {
          source,
          entry,
          project: entry.place[0] === "projects" ? entry.place[1] : source.project,
        };
        if (isGrammarEntry(entry.value)) findings.ours.push(item);
        else findings.found.push({ ...item, ...conversionOf(item, config, cwd) });
      }
    } catch (error) {
      findings.unread.push({ file: source.path, ...obstacleFrom(error) });
    }
  }
  return findings;
}

function conversionOf({ source, entry, project }: Found, config: Config, cwd: string): Partial<Found> {
  if (isOff(entry, config)) return { isOff: true, why: { reason: "It is switched off in its client." } };
  try {
    const { env } = process;
    const at = { client: source.client, project, folders: [dirname(source.path), cwd], home: homedir(), env };
    const converted = convertEntry(entry.value, at);
    const { server, auth } = rowFieldsOf(
      converted,
      converted.secrets.map(() => "NAME"),
    );
    parseMcpServer(JSON.parse(JSON.stringify(server)), auth ?? null);
    return { converted };
  } catch (error) {
    return { why: obstacleFrom(error) };
  }
}

/** Gemini CLI and Claude Code keep such switches apart from the entries. */
function isOff({ name, place, value }: ConfigEntry, { document }: Config): boolean {
  const listAt = (...keys: string[]): Json[] | undefined => {
    const list = keys.reduce<Json | undefined>(
      (inner, key) => (isJsonObject(inner) ? inner[key] : undefined),
      document,
    );
    return Array.isArray(list) ? list : undefined;
  };
  const refused = [
    listAt("mcp", "excluded"),
    listAt("excludeMCPServers"),
    listAt(...place.slice(0, -1), "disabledMcpServers"),
  ];
  const allowed = listAt("mcp", "allowed") ?? listAt("allowMCPServers");
  return (
    value.enabled === false ||
    value.disabled === true ||
    refused.flat().includes(name) ||
    allowed?.includes(name) === false
  );
}
