import { existsSync, readFileSync } from "node:fs";
import { isIP } from "node:net";
import { delimiter, resolve } from "node:path";
import envPaths from "env-paths";
import { GrammarError, quoted } from "../../kernel/errors.js";
import { DEFAULT_LIMITS } from "../../kernel/limits.js";
import {
  badSetting,
  type ServerSettings,
  serverSettings,
  settingReader,
  variableOf,
} from "../shared/settings.js";

export interface Settings extends ServerSettings {
  data: string;
  port: number;
  host: string;
  databaseUrl?: string;
  queryDatabaseUrl?: string;
  workspace?: string;
  allowExec: boolean;
  noSandbox: boolean;
  /** Paths that confined processes may read and write. */
  sandboxAllow: string[];
  /** The files that credentials were read from. */
  credentialFiles: string[];
  /** The addresses and ranges whose X-Forwarded-For is believed. */
  trustProxy: string[];
  /** A socket that already listens, by its file descriptor, in place of `host` and `port`. */
  socket?: number;
  /** Programs run only on machines, since those who chose them must not reach this server's keys. */
  startsNoPrograms?: boolean;
  /** The address that the listener was given. */
  listeningAt?: string;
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
  {
    flag: "workspace",
    value: "<dir>",
    help: "the folder that commands run in, and whose files a server shares",
  },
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
    help: "search by meaning with an OpenAI-compatible address or a model's folder, or off (default: the installed model)",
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

/** A database's address may hold a password, so its variable can name a file in its place. */
function fromFile(flag: string, env: NodeJS.ProcessEnv): string | undefined {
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

/** Each names a file of further certificate authorities. */
export const CERTIFICATE_VARIABLES = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

export const defaultDataFolder = (): string => envPaths("build-grammar", { suffix: "" }).data;

/** Flags win over variables, and variables over defaults. */
export function resolveSettings(flags: GivenFlags, env: NodeJS.ProcessEnv, cwd = "."): Settings {
  const read = settingReader(
    (flag) => flags[flag as SettingFlag] ?? env[variableOf(flag)] ?? fromFile(flag, env),
  );
  const { text, list, checked, switched } = read;
  const postgresUrl = (flag: SettingFlag): string | undefined =>
    checked(
      flag,
      (value) => /^postgres(?:ql)?:\/\//i.test(value),
      "an address such as postgres://user:password@host/database",
    );
  const workspace = text("workspace");
  return {
    ...serverSettings(read, env, { cwd }),
    data: resolve(cwd, text("data") ?? defaultDataFolder()),
    port: Number(
      checked("port", (value) => /^\d+$/.test(value) && Number(value) < 65536, "a number from 0 to 65535") ??
        8787,
    ),
    host: text("host") ?? "127.0.0.1",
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
    trustProxy: list("trust-proxy").map(checkProxy),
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
