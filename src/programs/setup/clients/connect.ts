import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../../doors/cli/command.js";
import { DataFolder } from "../../../hosts/node/data-folder.js";
import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import { isJsonObject, type JsonObject } from "../../../kernel/json.js";
import {
  CLIENTS,
  type ClientName,
  type ConfigFile,
  clientNamed,
  configFilesOf,
  type Place,
} from "./clients.js";
import { type Config, editConfig, readConfig } from "./config.js";
import { ENTRY_NAME, isGrammarEntry, mintEntry, type NewEntry, revokeToken, revokeTokenIn } from "./entry.js";
import { replaceFile } from "./files.js";
import { jsonc } from "./jsonc.js";
import { toml } from "./toml.js";

export type ConnectOptions = { scope?: string[]; name?: string; file?: string } & Partial<
  Record<"write" | "project" | "http", boolean>
>;

export async function connectClient(context: Context<ConnectOptions>, clientName: string): Promise<void> {
  const { name = ENTRY_NAME, write } = context.options;
  if (!/^[a-z\d][\w-]{0,63}$/i.test(name)) {
    throw new GrammarError(
      "bad_request",
      `${quoted(name)} is not a name that every client accepts.`,
      "Give --name up to 64 letters, digits, hyphens and underscores.",
    );
  }
  const file = destinationOf(clientNamed(clientName), name, context.options);
  await (write ? writeEntry : printEntry)(context, file, name);
}

const mint = (context: Context<ConnectOptions>, { client }: ConfigFile): Promise<NewEntry> =>
  mintEntry(context, client, { scope: context.options.scope?.join(" "), http: context.options.http });

async function printEntry(context: Context<ConnectOptions>, file: ConfigFile, name: string): Promise<void> {
  const entry = await mint(context, file);
  const text = formatOf(file.client).set("", [...file.place, name], entry.value);
  report(context, file, entry, { name, written: false, entry: entry.value }, text);
  if (!context.output.json) {
    context.output.note(
      `This belongs in ${file.path}, where --write would put it.\nIts token, ${entry.tokenId}, cannot be shown again.`,
    );
  }
}

async function writeEntry(context: Context<ConnectOptions>, file: ConfigFile, name: string): Promise<void> {
  // A file that cannot take the entry is refused before there is a token.
  readEarlier(file, name);
  const entry = await mint(context, file);
  let backup: string | undefined;
  let earlier: JsonObject | undefined;
  try {
    // It is read again, since a running client writes to its file often.
    const { config, place, value: found } = readEarlier(file, name);
    earlier = found;
    const value = keepingAdditions(entry.value, earlier ?? {});
    new DataFolder(context.settings.data).noteTokenFile(file.path);
    backup = replaceFile(config, editConfig(config, { add: [{ place, name, value }] }));
  } catch (error) {
    await revokeToken(context, entry.tokenId).catch(() =>
      context.output.note(
        `The unused token is still valid. Run \`${context.commandLine("token", "revoke", entry.tokenId)}\`.`,
      ),
    );
    throw error;
  }
  const revoked = await revokeTokenIn(context, earlier ?? {}).catch((error) => {
    entry.warnings.push(
      `The earlier entry's token was not revoked: ${messageOf(error)} See \`grammar token list\`.`,
    );
  });
  const lines = [
    `${earlier ? "Replaced" : "Added"} the entry ${name} in ${file.path}, with the token ${entry.tokenId}.`,
    revoked && `Revoked its earlier token, ${revoked}.`,
    backup && `The file as it was: ${backup}`,
    `Restart ${CLIENTS[file.client].title} to use it.`,
  ];
  const outcome = { name, written: true, backup: backup ?? null, revoked: revoked ?? null };
  report(context, file, entry, outcome, lines.filter(Boolean).join("\n"));
}

function readEarlier(
  file: ConfigFile,
  name: string,
): ReturnType<typeof openDestination> & { value?: JsonObject } {
  const { config, place } = openDestination(file);
  const value = config.entries.find(
    (entry) => entry.name === name && isDeepStrictEqual(entry.place, place),
  )?.value;
  if (!value || isGrammarEntry(value)) return { config, place, value };
  throw new GrammarError(
    "exists",
    `${file.path} already has another server named ${name}.`,
    "Give this entry another name with --name.",
  );
}

function report(
  { output }: Context,
  file: ConfigFile,
  entry: NewEntry,
  outcome: JsonObject,
  inWords: string,
): void {
  const warnings = [...entry.warnings];
  if (file.level === "project" || isInRepository(file.path)) {
    warnings.push(
      `The entry holds a token, and ${file.path} may get committed. Keep it and its .grammar-backup files out of version control.`,
    );
  }
  output.result(
    { ok: true, client: file.client, file: file.path, token_id: entry.tokenId, ...outcome, warnings },
    () => inWords,
  );
  if (!output.json) for (const warning of warnings) output.note(`Warning: ${warning}`);
}

const formatOf = (client: ClientName): Config["format"] => (client === "codex" ? toml : jsonc);

/** The file that the client's entry belongs in. */
function destinationOf(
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
function openDestination({ client, path, place }: ConfigFile): { config: Config; place: Place } {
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
function isInRepository(path: string): boolean {
  for (let folder = existsSync(path) ? realpathSync(path) : path; folder !== dirname(folder); ) {
    folder = dirname(folder);
    if (existsSync(join(folder, ".git"))) return true;
  }
  return false;
}

/** What says how to reach the server. Other fields, such as timeouts and approvals, are the user's. */
const OUR_FIELD =
  /^(?:type|command|args|env|env_vars|cwd|url|httpUrl|headers|http_headers|bearer_token_env_var)$/;
const OUR_VARIABLE = /^(?:GRAMMAR_|TERMINAL_KEY$)/;

const omit = (table: JsonObject, names: RegExp): JsonObject =>
  Object.fromEntries(Object.entries(table).filter(([name]) => !names.test(name)));

/** A new entry, with the fields and variables that the user added to the one it replaces. */
function keepingAdditions(entry: JsonObject, earlier: JsonObject): JsonObject {
  const merged = { ...entry, ...omit(earlier, OUR_FIELD) };
  if (!isJsonObject(entry.env) || !isJsonObject(earlier.env)) return merged;
  return { ...merged, env: { ...omit(earlier.env, OUR_VARIABLE), ...entry.env } };
}
