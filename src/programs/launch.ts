// How another process runs grammar as this one does: a client's entry, a service, or a server in the background.
import { existsSync, realpathSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { CERTIFICATE_VARIABLES, type Settings } from "../hosts/node/settings.js";
import { DEFAULT_LIMITS, type LimitName } from "../kernel/limits.js";
import { modelText } from "../kernel/syntax/model.js";
import { CURRENT, PROGRAMS } from "./service/system/layout.js";

/** Root's copy goes by its link, which outlasts an upgrade. */
export const SCRIPT = fileURLToPath(new URL("../cli/main.js", import.meta.url)).replace(
  new RegExp(`^${PROGRAMS}/\\d+`),
  CURRENT,
);

export const scriptWarnings = (): string[] =>
  /[\\/](?:_npx|dlx|bunx-[^\\/]*)[\\/]/.test(SCRIPT)
    ? [
        "grammar is running from a temporary cache, and this will break when that is cleared. Install it with `npm install -g`, and run this command again.",
      ]
    : [];

/** The folders of PATH that will still be there: npm, npx and fnm add some for one run or one shell. */
const lastingFolders = (env: NodeJS.ProcessEnv): string[] =>
  (env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !/node_modules|fnm_multishells/.test(folder));

/** Prefers a link on PATH, which outlasts an upgrade, to the versioned file behind it. */
export const nodePath = (env: NodeJS.ProcessEnv): string =>
  lastingFolders(env)
    .map((folder) => join(folder, basename(process.execPath)))
    .find((file) => existsSync(file) && realpathSync(file) === process.execPath) ?? process.execPath;

/** A PATH for upstream commands. It has node's own folder, and so npx. */
export const lastingPath = (env: NodeJS.ProcessEnv): string =>
  [...new Set([...lastingFolders(env), dirname(nodePath(env))])].join(delimiter);

export const isProxy = (name: string): boolean => /^(?:https?|no)_proxy$/i.test(name);

/** Proxies and certificates, which a desktop program does not get from the shell. A proxy with a password is left out. */
export function networkVariablesOf(env: NodeJS.ProcessEnv): Record<string, string> {
  const proxies = Object.entries(env).filter(
    ([name, value]) => isProxy(name) && value && !value.includes("@"),
  );
  const certificates = CERTIFICATE_VARIABLES.flatMap((name) =>
    env[name] ? [[name, resolve(env[name])]] : [],
  );
  return Object.fromEntries([...proxies, ...certificates]);
}

/** The variables that give another process these settings. The keys are not among them. */
export function variablesOf(settings: Settings): Record<string, string> {
  const { allowPrivate, limits, models } = settings;
  const embeddings = settings.embeddings === "off" ? undefined : settings.embeddings;
  const pairs = (entries: [string, unknown][]): string => entries.map((pair) => pair.join("=")).join(",");
  const variables = {
    GRAMMAR_DATA: settings.data,
    GRAMMAR_PORT: String(settings.port),
    GRAMMAR_HOST: settings.host !== "127.0.0.1" && settings.host,
    GRAMMAR_PUBLIC_URL: settings.publicUrl,
    GRAMMAR_DATABASE_URL: settings.databaseUrl,
    GRAMMAR_QUERY_DATABASE_URL: settings.queryDatabaseUrl,
    GRAMMAR_WORKSPACE: settings.workspace,
    GRAMMAR_ALLOW_EXEC: settings.allowExec,
    GRAMMAR_NO_SANDBOX: settings.noSandbox,
    GRAMMAR_SANDBOX_ALLOW: settings.sandboxAllow.join(delimiter),
    GRAMMAR_ALLOW_PRIVATE: Array.isArray(allowPrivate) ? allowPrivate.join(",") : allowPrivate,
    GRAMMAR_ALLOW_HOST: settings.allowHost.join(","),
    GRAMMAR_TRUST_PROXY: settings.trustProxy.join(","),
    GRAMMAR_LOG_LEVEL: settings.logLevel !== "warn" && settings.logLevel,
    GRAMMAR_PUBLIC_DIRECTORY: settings.publicDirectory,
    GRAMMAR_RETAIN_DAYS: settings.retainDays,
    GRAMMAR_NOTIFY: settings.notify,
    GRAMMAR_MODEL: models.defaultModel && modelText(models.defaultModel),
    GRAMMAR_MODEL_URL: pairs(Object.entries(models.urls)),
    GRAMMAR_EMBEDDINGS: embeddings
      ? "url" in embeddings
        ? embeddings.url
        : embeddings.folder
      : settings.embeddings,
    GRAMMAR_EMBEDDINGS_MODEL: embeddings?.model,
    GRAMMAR_EMBEDDINGS_KEY: embeddings && "url" in embeddings && embeddings.key,
    GRAMMAR_LIMIT: pairs(
      Object.entries(limits).filter(([name, value]) => value !== DEFAULT_LIMITS[name as LimitName]),
    ),
  };
  return Object.fromEntries(
    Object.entries(variables).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  );
}
