import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { basename, delimiter, resolve } from "node:path";
import envPaths from "env-paths";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { EmbeddingSettings } from "../../kernel/host/host.js";
import { LOG_LEVELS, type LogLevel } from "../../kernel/host/observer.js";
import { DEFAULT_LIMITS, type LimitName, type Limits } from "../../kernel/limits.js";
import { VAULT_NAME_PATTERN } from "../../kernel/row.js";
import {
  isBaseUrl,
  isProvider,
  type ModelChoice,
  type ModelSettings,
  PROVIDERS,
  parseModel,
} from "../../kernel/syntax/model.js";

export interface Settings {
  data: string;
  port: number;
  host: string;
  publicUrl?: string;
  databaseUrl?: string;
  queryDatabaseUrl?: string;
  workspace?: string;
  allowExec: boolean;
  noSandbox: boolean;
  /** Paths that confined processes may read and write. */
  sandboxAllow: string[];
  /** The files that credentials were read from. */
  credentialFiles: string[];
  /** True, or the hosts and ranges allowed. */
  allowPrivate: boolean | string[];
  allowHost: string[];
  /** The addresses and ranges whose X-Forwarded-For is believed. */
  trustProxy: string[];
  logLevel: LogLevel;
  publicDirectory: boolean;
  retainDays?: number;
  /** A row's key with any NAME=VALUE arguments, or `off`. */
  notify?: string;
  /** A socket that already listens, by its file descriptor, in place of `host` and `port`. */
  socket?: number;
  /** Programs run only on machines, since those who chose them must not reach this server's keys. */
  startsNoPrograms?: boolean;
  /** The address that the listener was given. */
  listeningAt?: string;
  limits: Limits;
  models: ModelSettings;
  embeddings?: EmbeddingSettings;
  /** Without these, the keys are kept in the data folder. */
  ownerKey?: string;
  vaultKey?: string;
  /** The vault key being rotated away from. */
  oldVaultKey?: string;
  /** The server is opened for one command, and takes no other callers. */
  isCommand?: boolean;
  /** The server shares its process with another program, whose globals it must leave alone. */
  isEmbedded?: boolean;
  /** Requests come through that program's listener, which anyone may be able to reach. */
  hasNoListener?: boolean;
}

/** The flags of `grammar serve`. Each is also the variable `GRAMMAR_` + its name. */
export const SETTING_FLAGS = [
  {
    flag: "data",
    value: "<dir>",
    help: "the data folder (default: one per user, in the platform's usual place)",
  },
  { flag: "port", value: "<port>", help: "the port to listen on (default: 8787)" },
  { flag: "host", value: "<address>", help: "the address to listen on (default: 127.0.0.1)" },
  { flag: "public-url", value: "<url>", help: "the address at which others reach the server" },
  { flag: "database-url", value: "<url>", help: "use PostgreSQL in place of SQLite" },
  { flag: "query-database-url", value: "<url>", help: "a restricted PostgreSQL role for D1_QUERY" },
  { flag: "workspace", value: "<dir>", help: "the folder whose files are shared, and that commands run in" },
  { flag: "allow-exec", value: "", help: "let LOCAL_EXEC and exec rows run commands" },
  {
    flag: "sandbox-allow",
    value: "<path>",
    help: "let confined processes read and write this too; may be repeated",
  },
  {
    flag: "no-sandbox",
    value: "",
    help: "start processes unconfined, where they can read the server's keys",
  },
  {
    flag: "allow-private",
    value: "[hosts]",
    help: "let HTTP_FETCH reach private addresses: all, or these, comma-separated",
  },
  { flag: "allow-host", value: "<names>", help: "further host names to answer to, comma-separated" },
  {
    flag: "trust-proxy",
    value: "<addresses>",
    help: "believe X-Forwarded-For from these addresses or CIDR ranges, comma-separated",
  },
  {
    flag: "log-level",
    value: "<level>",
    help: "off, error (faults), warn (failed calls too; the default) or info (every call)",
  },
  {
    flag: "public-directory",
    value: "",
    help: "let anyone read the directory, though the server is not on loopback only",
  },
  {
    flag: "retain-days",
    value: "<days>",
    help: "prune calls' arguments and results after this long (default: never)",
  },
  {
    flag: "notify",
    value: "<key>",
    help: "tell you through this row when something waits for you; it is remembered until --notify off",
  },
  { flag: "model", value: "<provider/model>", help: "the model that ROUTER uses" },
  { flag: "model-url", value: "<provider=url>", help: "other base addresses for providers, comma-separated" },
  {
    flag: "embeddings",
    value: "<url|dir>",
    help: "search by meaning too: an OpenAI-compatible address, or a local model's folder",
  },
  { flag: "embeddings-model", value: "<name>", help: "the model to ask for at that address" },
  { flag: "embeddings-key", value: "<name>", help: "the vault name of the key for that address" },
  {
    flag: "limit",
    value: "<name=N>",
    help: `change limits, comma-separated: ${Object.keys(DEFAULT_LIMITS).join(", ")}`,
  },
] as const;

export type SettingFlag = (typeof SETTING_FLAGS)[number]["flag"];
export type GivenFlags = Partial<Record<SettingFlag, string | boolean>>;

const variableOf = (flag: SettingFlag): string => `GRAMMAR_${flag.toUpperCase().replaceAll("-", "_")}`;

const YES = /^(?:1|true|yes|on)$/i;
const NO = /^(?:0|false|no|off)$/i;

/** A database's address may hold a password, so its variable can name a file in its place. */
function fromFile(flag: SettingFlag, env: NodeJS.ProcessEnv): string | undefined {
  const variable = `${variableOf(flag)}_FILE`;
  const file = flag.endsWith("database-url") && env[variable];
  if (!file) return undefined;
  const address = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
  if (address !== "") return address;
  throw new GrammarError(
    "bad_request",
    `${variable} names ${file}, which is missing or empty.`,
    `Put the database's address in it, or run grammar connect again with --${flag}.`,
  );
}

export const defaultDataFolder = (): string => envPaths("build-grammar", { suffix: "" }).data;

/** Flags win over variables, and variables over defaults. */
export function resolveSettings(flags: GivenFlags, env: NodeJS.ProcessEnv, cwd = "."): Settings {
  const text = (flag: SettingFlag): string | undefined =>
    String(flags[flag] ?? env[variableOf(flag)] ?? fromFile(flag, env) ?? "").trim() || undefined;
  const list = (flag: SettingFlag): string[] =>
    text(flag)
      ?.split(/[\s,]+/)
      .filter(Boolean) ?? [];
  const checked = (
    flag: SettingFlag,
    fits: (value: string) => boolean,
    wanted: string,
  ): string | undefined => {
    const value = text(flag);
    if (value === undefined || fits(value)) return value;
    throw badSetting(flag, wanted);
  };
  const switched = (flag: SettingFlag): boolean =>
    YES.test(checked(flag, (value) => YES.test(value) || NO.test(value), "true or false") ?? "");
  const postgresUrl = (flag: SettingFlag): string | undefined =>
    checked(
      flag,
      (value) => /^postgres(?:ql)?:\/\//i.test(value),
      "an address such as postgres://user:password@host/database",
    );
  const privateHosts = text("allow-private") ?? "no";
  const workspace = text("workspace");
  return {
    data: resolve(cwd, text("data") ?? defaultDataFolder()),
    port: Number(
      checked("port", (value) => /^\d+$/.test(value) && Number(value) < 65536, "a number from 0 to 65535") ??
        8787,
    ),
    host: text("host") ?? "127.0.0.1",
    publicUrl: checked(
      "public-url",
      (value) => /^https?:\/\/[^?#]+$/i.test(value) && URL.canParse(value),
      "an address such as https://grammar.example.com",
    )?.replace(/\/+$/, ""),
    databaseUrl: postgresUrl("database-url"),
    queryDatabaseUrl: postgresUrl("query-database-url"),
    workspace: workspace && resolve(cwd, workspace),
    allowExec: switched("allow-exec"),
    noSandbox: switched("no-sandbox"),
    sandboxAllow: (text("sandbox-allow")?.split(delimiter) ?? []).flatMap((path) =>
      path ? resolve(cwd, path) : [],
    ),
    credentialFiles: [env.GRAMMAR_DATABASE_URL_FILE, env.GRAMMAR_QUERY_DATABASE_URL_FILE].flatMap((file) =>
      file ? resolve(file) : [],
    ),
    allowPrivate: YES.test(privateHosts) || (!NO.test(privateHosts) && list("allow-private")),
    allowHost: list("allow-host"),
    trustProxy: list("trust-proxy").map(checkProxy),
    logLevel: parseLogLevel(text("log-level") ?? "warn"),
    publicDirectory: switched("public-directory"),
    retainDays:
      Number(
        checked(
          "retain-days",
          (value) => Number(value) > 0 && Number(value) < 1e5,
          "a number of days above 0",
        ),
      ) || undefined,
    notify: text("notify"),
    limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(list("limit").map(parseLimit)) },
    models: {
      defaultModel: parseDefaultModel(text("model")),
      urls: Object.fromEntries(list("model-url").map(parseModelUrl)),
    },
    embeddings: parseEmbeddings(cwd, text("embeddings"), text("embeddings-model"), text("embeddings-key")),
    ownerKey: env.TERMINAL_KEY?.trim() || undefined,
    oldVaultKey: env.GRAMMAR_OLD_VAULT_KEY?.trim() || undefined,
    vaultKey: env.GRAMMAR_VAULT_KEY?.trim() || undefined,
  };
}

function checkProxy(setting: string): string {
  const [, address = "", bits = "0"] = /^([\da-f:.]+)(?:\/(\d{1,3}))?$/i.exec(setting) ?? [];
  if (isIP(address) && Number(bits) <= (isIP(address) === 4 ? 32 : 128)) return setting;
  throw badSetting(
    "trust-proxy",
    `an address such as 127.0.0.1 or a range such as 10.0.0.0/8, in place of ${quoted(setting)}`,
  );
}

function parseLogLevel(setting: string): LogLevel {
  const level = LOG_LEVELS.find((each) => each === setting.toLowerCase());
  if (level) return level;
  throw badSetting("log-level", `one of ${LOG_LEVELS.join(", ")}`);
}

function parseLimit(setting: string): [LimitName, number] {
  const [, name = "", value] = /^(\w+)=([1-9]\d{0,14})$/.exec(setting) ?? [];
  if (Object.hasOwn(DEFAULT_LIMITS, name)) return [name as LimitName, Number(value)];
  throw badSetting(
    "limit",
    `NAME=N in place of ${quoted(setting)}, where NAME is one of ${Object.keys(DEFAULT_LIMITS).join(", ")}`,
  );
}

function parseDefaultModel(text: string | undefined): ModelChoice | undefined {
  try {
    return text === undefined ? undefined : parseModel(text);
  } catch (error) {
    const { message, fix } = error as GrammarError;
    throw new GrammarError("invalid", `--model (or ${variableOf("model")}): ${message}`, fix);
  }
}

function parseEmbeddings(
  cwd: string,
  place?: string,
  model?: string,
  key?: string,
): EmbeddingSettings | undefined {
  if (place === undefined || NO.test(place)) return undefined;
  if (!isBaseUrl(place)) {
    if (/:\/\/|^[\w.-]+:\d+(?:\/|$)/.test(place) || YES.test(place))
      throw badSetting("embeddings", "an address such as https://api.openai.com/v1, or a model's folder");
    const folder = resolve(cwd, place);
    return { folder, model: model ?? basename(folder) };
  }
  if (!model) {
    throw new GrammarError(
      "invalid",
      "An address for --embeddings needs a model's name.",
      `Add --embeddings-model NAME (or ${variableOf("embeddings-model")}), such as text-embedding-3-small.`,
    );
  }
  if (key && !VAULT_NAME_PATTERN.test(key))
    throw badSetting("embeddings-key", "a name in the vault, such as OPENAI_API_KEY, and not the key itself");
  return { url: place, model, key };
}

function parseModelUrl(setting: string): [provider: string, url: string] {
  const [, provider = "", url = ""] = /^([^=]*)=(.*)$/.exec(setting) ?? [];
  if (isProvider(provider) && isBaseUrl(url)) return [provider, url];
  throw badSetting("model-url", `PROVIDER=https://host/v1, where PROVIDER is one of ${PROVIDERS.join(", ")}`);
}

const badSetting = (flag: SettingFlag, wanted: string): GrammarError =>
  new GrammarError(
    "invalid",
    `--${flag} (or ${variableOf(flag)}) has a value that cannot be used.`,
    `Give it ${wanted}.`,
  );
