// Which settings a service gets.

import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Context } from "../../doors/cli/command.js";
import { shellWord } from "../../doors/cli/text.js";
import { DataFolder } from "../../hosts/node/data-folder.js";
import { resolveSettings, type Settings } from "../../hosts/node/settings.js";
import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject } from "../../kernel/json.js";
import { isProxy, variablesOf } from "../launch.js";
import { findServer } from "../server/background/find.js";
import { foundSources, readSources } from "../setup/find.js";
import { Rulebooks } from "../setup/rules/rulebooks.js";
import { Service, type Variables } from "./service.js";

export type InstallOptions = { join?: string; system?: boolean; machine?: boolean; port?: string };

const MACHINE_SETTING = /^GRAMMAR_(?:WORKSPACE|ALLOW_EXEC|NO_SANDBOX|SANDBOX_ALLOW)$/;

export const pick = (variables: NodeJS.ProcessEnv, isWanted: (name: string) => boolean): Variables =>
  Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => (value && isWanted(name) ? [[name, value]] : [])),
  );

/** Limits apply to both a server and a machine. */
export const isForMachine = (name: string): boolean => isMachineSetting(name) || name === "GRAMMAR_LIMIT";
export const isMachineSetting = (name: string): boolean => MACHINE_SETTING.test(name);

/** The settings on the command line or in the environment, or nothing if there are none. */
export function givenSettings({ settings, options }: Context<InstallOptions>): Variables | undefined {
  const given = variablesOf(settings);
  const defaults = variablesOf(resolveSettings({ data: settings.data }, {}));
  return options.port || !isDeepStrictEqual(given, defaults) ? given : undefined;
}

/** Given settings replace the earlier ones, but for those without which the server would not find its data. */
export const updated = (earlier: Variables = {}, given?: Variables): Variables =>
  given ? { ...pick(earlier, (name) => isKey(name) || name === "GRAMMAR_DATABASE_URL"), ...given } : earlier;

/** The given settings, or else those that the data folder's server has had: as a service, as it runs, or as clients start it. */
export async function serverSettings(context: Context<InstallOptions>): Promise<Variables | undefined> {
  const { data } = context.settings;
  const [given, installed] = [givenSettings(context), new Service("server", data).definition()];
  if (installed) return updated(installed.variables, given);
  const running = await findServer({ data });
  if (running?.database && !given?.GRAMMAR_DATABASE_URL) {
    throw new GrammarError(
      "bad_request",
      `The server at ${running.url} keeps its data in PostgreSQL, which this command does not name.`,
      "Give it that server's flags, with the same --database-url.",
    );
  }
  return given ?? running?.variables ?? clientsSettings(data);
}

function clientsSettings(data: string): Variables | undefined {
  const cwd = process.cwd();
  const entries = readSources(
    foundSources(cwd).filter(({ project }) => !project),
    cwd,
    new Rulebooks(),
  ).ours;
  const started = entries
    .map(({ entry: { value } }) => value.env ?? value.environment)
    .find((env) => isJsonObject(env) && env.GRAMMAR_DATA === data && !env.GRAMMAR_URL);
  return started ? variablesOf(resolveSettings({}, started as Variables)) : undefined;
}

/** The keys that this shell sets in place of the data folder's, and proxies, whose addresses may hold a password. */
export function secretsOf({ data }: Settings): Variables {
  const folder = new DataFolder(data);
  const file = folder.keyFile("owner");
  // A key that is given cannot be rotated, so the folder's own is left to the folder.
  const isFolders = existsSync(file) && folder.readKey(file) === process.env.TERMINAL_KEY?.trim();
  return pick(process.env, (name) => (name === "TERMINAL_KEY" ? !isFolders : isKey(name) || isProxy(name)));
}

export const isKey = (name: string): boolean => /^TERMINAL_KEY$|^GRAMMAR_(?:OLD_)?VAULT_KEY$/.test(name);

/** As flags, without the secrets. */
export const flagsOf = (variables: Variables): string[] =>
  Object.entries(variables).flatMap(([name, value]) => {
    const flag = `--${name.slice("GRAMMAR_".length).toLowerCase().replaceAll("_", "-")}`;
    if (name.endsWith("DATABASE_URL")) return `${flag} …`;
    if (isKey(name) || isProxy(name) || /^GRAMMAR_(?:DATA|URL|TOKEN)$/.test(name)) return [];
    return value === "true" ? flag : `${flag} ${shellWord(value)}`;
  });
