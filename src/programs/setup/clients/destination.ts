import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { GrammarError } from "../../../kernel/errors.js";
import { CLIENTS, type ClientName, type ConfigFile, configFilesOf, type Place } from "./clients.js";
import { type Config, readConfig } from "./config.js";
import { isGrammarEntry } from "./entry.js";
import { jsonc } from "./jsonc.js";
import { toml } from "./toml.js";

export const formatOf = (client: ClientName): Config["format"] => (client === "codex" ? toml : jsonc);

/** The file that the client's entry belongs in. */
export function destinationOf(
  client: ClientName,
  name: string,
  { project, file }: { project?: boolean; file?: string },
): ConfigFile {
  const level = project ? "project" : "user";
  const known = configFilesOf(client, process.env, process.cwd());
  const candidates = known.filter((found) => found.level === level);
  const [usual] = candidates;
  if (!usual) {
    throw new GrammarError(
      "bad_request",
      `${CLIENTS[client].title} has no file for a project.`,
      "Leave out --project.",
    );
  }
  if (file !== undefined) {
    const path = resolve(file);
    const namesake = known.find((found) => basename(found.path) === basename(path));
    return known.find((found) => found.path === path) ?? { ...usual, path, place: (namesake ?? usual).place };
  }
  return (
    candidates.find(({ path }) => holdsOurs(path, name)) ??
    candidates.find(({ path }) => existsSync(dirname(path))) ??
    usual
  );
}

/** A broken file is reported only if it turns out to be the one to edit. */
function holdsOurs(path: string, name: string): boolean {
  try {
    return readConfig(path).entries.some((entry) => entry.name === name && isGrammarEntry(entry.value));
  } catch {
    return false;
  }
}

/** Reads the file, and finds the table in it that the client takes its servers from. */
export function openDestination({ client, path, place }: ConfigFile): { config: Config; place: Place } {
  const config = readConfig(path);
  const format = formatOf(client);
  if (config.format !== format && Object.keys(config.document).length > 0) {
    throw new GrammarError(
      "bad_request",
      `${path} is ${config.format.name}, and ${CLIENTS[client].title} reads ${format.name}.`,
      "Name the client that the file belongs to, or another file.",
    );
  }
  // VS Code has had several layouts, and a file shows which is its own.
  const inUse = client === "vscode" ? config.entries[0]?.place : undefined;
  return { config: { ...config, format }, place: inUse ?? place };
}

/** Follows links, since a user's settings often live in a repository of dotfiles. */
export function isInRepository(path: string): boolean {
  for (let folder = existsSync(path) ? realpathSync(path) : path; folder !== dirname(folder); ) {
    folder = dirname(folder);
    if (existsSync(join(folder, ".git"))) return true;
  }
  return false;
}
