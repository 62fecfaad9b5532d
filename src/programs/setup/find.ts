import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { GrammarError } from "../../kernel/errors.js";
import type { Json } from "../../kernel/json.js";
import { parseMcpServer } from "../../kernel/syntax/mcp-server.js";
import { CLIENT_NAMES, type ClientName, configFilesOf, findConfigs } from "./clients/clients.js";
import { type Config, type ConfigEntry, readConfig, valueAt } from "./clients/config.js";
import { isGrammarEntry } from "./clients/entry.js";
import { type Converted, convertEntry, rowFieldsOf } from "./convert/convert.js";
import type { Rulebooks } from "./rules/rulebooks.js";

/** Why something was not done, and the next step. */
export type Obstacle = { reason: string; fix?: string; last_output?: string };

export interface Source {
  path: string;
  client?: ClientName;
  /** The folder of a project's file. */
  project?: string;
  /** It is not where its client looks, so the client's other files say nothing of it. */
  isElsewhere?: boolean;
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

const CLIENT_BY_FILE_NAME: [RegExp, ClientName][] = [
  [/\.toml$/i, "codex"],
  [/^settings\.json$/, "gemini"],
  [/^opencode\.jsonc?$/, "opencode"],
];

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
  const client = CLIENT_BY_FILE_NAME.find(([pattern]) => pattern.test(basename(path)))?.[1];
  return known[0] ?? { path, client, isElsewhere: true };
}

/** A file or an entry that cannot be read stops no other. */
export function readSources(sources: Source[], cwd: string, rulebooks: Rulebooks): Findings {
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
        else findings.found.push({ ...item, ...conversionOf(item, config, cwd, rulebooks) });
      }
    } catch (error) {
      findings.unread.push({ file: source.path, ...obstacleFrom(error) });
    }
  }
  return findings;
}

function conversionOf(
  { source, entry, project }: Found,
  config: Config,
  cwd: string,
  rulebooks: Rulebooks,
): Partial<Found> {
  if (isOff(entry, config)) return { isOff: true, why: { reason: "It is switched off in its client." } };
  try {
    const file = source.isElsewhere ? undefined : rulebooks.of(source.client, project).offIn(entry);
    if (file)
      return { isOff: true, why: { reason: `It is switched off, or given other settings, in ${file}.` } };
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

/** The switches in the entry's own file, which hold even for a copy of that file. */
function isOff({ name, place, value }: ConfigEntry, { document }: Config): boolean {
  const listAt = (...keys: string[]): Json[] | undefined => {
    const list = valueAt(document, keys);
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
