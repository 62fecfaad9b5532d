import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Context } from "../../doors/cli/command.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { GrammarError, messageOf, quoted } from "../../kernel/errors.js";
import type { JsonObject } from "../../kernel/json.js";
import {
  CLIENTS,
  type ClientName,
  type ConfigFile,
  clientNamed,
  configFilesOf,
  type Place,
} from "./clients/clients.js";
import { type Config, editConfig, entryAt, readConfig } from "./clients/config.js";
import {
  allowedIn,
  describeToken,
  ENTRY_NAME,
  isGrammarEntry,
  keepingAdditions,
  mintEntry,
  type NewEntry,
  revokeToken,
  termsOf,
  tokenIn,
} from "./clients/entry.js";
import { replaceFile } from "./clients/files.js";
import { jsonc } from "./clients/jsonc.js";
import { toml } from "./clients/toml.js";
import { Journal } from "./journal.js";
import { extendToProjects, termsFor } from "./reconnect.js";
import { applyChanges, denyReadingData, granted } from "./rules/grant.js";

export type ConnectOptions = { scope?: string[]; approve?: string[]; name?: string; file?: string } & Partial<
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
  if (write) await Journal.alone(context, (journal) => writeEntry(context, journal, file, name));
  else await printEntry(context, file, name);
}

async function printEntry(context: Context<ConnectOptions>, file: ConfigFile, name: string): Promise<void> {
  const entry = await mintEntry(context, file.client, {
    ...(await termsFor(context, file.client)),
    http: context.options.http,
  });
  const text = formatOf(file.client).set("", [...file.place, name], entry.value);
  report(context, file, entry, { name, written: false, entry: entry.value }, text);
  if (!context.output.json) {
    context.output.note(
      `This belongs in ${file.path}, where --write would put it.\nIts token, ${entry.tokenId}, cannot be shown again.`,
    );
  }
}

async function writeEntry(
  context: Context<ConnectOptions>,
  journal: Journal,
  file: ConfigFile,
  name: string,
): Promise<void> {
  // A file that cannot take the entry is refused before there is a token.
  const { client, level } = file;
  const earlier = readEarlier(file, name).value;
  const token = await describeToken(context, tokenIn(earlier ?? {}));
  const access = { ...(await termsFor(context, client, termsOf(token))), allowed: allowedIn(earlier) };
  const entry = await mintEntry(context, client, { ...access, http: context.options.http });
  const { setup, connected } = journal.records;
  // What is added after a setup is undone with it.
  const edits = setup.edits.length > 0 ? setup.edits : connected;
  const project = level === "project" ? process.cwd() : undefined;
  let backup: string | undefined;
  try {
    // The new token may reach more than the client had allowed, so the whole entry is allowed no longer.
    const { entry: value, changes } = granted(
      client,
      keepingAdditions(entry.value, earlier),
      access.allowed,
      {
        entry: name,
        project,
        keys: [],
        isWhole: false,
      },
    );
    applyChanges(journal, edits, changes);
    // It is read again, since a running client writes to its file often.
    const { config, place } = readEarlier(file, name);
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
  const revoked =
    token &&
    (await revokeToken(context, token.id).then(
      () => token.id,
      (error) => {
        entry.warnings.push(
          `The earlier entry's token was not revoked: ${messageOf(error)} See \`grammar token list\`.`,
        );
      },
    ));
  if (context.options.file === undefined)
    entry.warnings.push(...denyReadingData(context, journal, edits, client));
  if (!project)
    entry.warnings.push(
      ...(await extendToProjects(context, journal, { file, name, earlier: termsOf(token) })),
    );
  const lines = [
    `${earlier ? "Replaced" : "Added"} the entry ${name} in ${file.path}, with the token ${entry.tokenId}.`,
    ...(access.scope.some((term) => term.startsWith("except:"))
      ? [`Its scope: ${access.scope.join(" ")}`]
      : []),
    access.approve.length > 0 && `These wait for your approval: ${access.approve.join(" ")}`,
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
  const value = entryAt(config, { name, place })?.value;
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
    candidates.find(({ path }) => client === "opencode" && existsSync(path)) ??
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
