import { basename, resolve } from "node:path";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { EmbeddingSettings } from "../../kernel/host/host.js";
import { LOG_LEVELS, type LogLevel } from "../../kernel/host/observer.js";
import { DEFAULT_LIMITS, type Limits } from "../../kernel/limits.js";
import { VAULT_NAME_PATTERN } from "../../kernel/row.js";
import {
  isBaseUrl,
  isProvider,
  type ModelChoice,
  type ModelSettings,
  PROVIDERS,
  parseModel,
} from "../../kernel/syntax/model.js";
import { isUrl } from "../../util/url.js";

/** The settings that mean the same on every host. */
export interface ServerSettings {
  publicUrl?: string;
  allowHost: string[];
  /** True, or the hosts and ranges allowed. */
  allowPrivate: boolean | string[];
  logLevel: LogLevel;
  publicDirectory: boolean;
  retainDays?: number;
  /** A row's key with any NAME=VALUE arguments, or `off`. */
  notify?: string;
  limits: Limits;
  models: ModelSettings;
  embeddings?: EmbeddingSettings | "off";
  /** Without these, Node keeps the keys in the data folder. */
  ownerKey?: string;
  vaultKey?: string;
  /** The vault key being rotated away from. */
  oldVaultKey?: string;
}

export const variableOf = (flag: string): string => `GRAMMAR_${flag.toUpperCase().replaceAll("-", "_")}`;

const YES = /^(?:1|true|yes|on)$/i;
export const NO = /^(?:0|false|no|off)$/i;

/** Reads settings by their flags' names. */
export function settingReader(given: (flag: string) => unknown) {
  const text = (flag: string): string | undefined => String(given(flag) ?? "").trim() || undefined;
  const list = (flag: string): string[] =>
    text(flag)
      ?.split(/[\s,]+/)
      .filter(Boolean) ?? [];
  const checked = (flag: string, fits: (value: string) => boolean, wanted: string): string | undefined => {
    const value = text(flag);
    if (value === undefined || fits(value)) return value;
    throw badSetting(flag, wanted);
  };
  const switched = (flag: string): boolean =>
    YES.test(checked(flag, (value) => YES.test(value) || NO.test(value), "true or false") ?? "");
  return { text, list, checked, switched };
}

/** `hostLimits` are the host's own defaults, and may name limits that only it has. */
export function serverSettings<HostLimits extends object>(
  { text, list, checked, switched }: ReturnType<typeof settingReader>,
  env: Record<string, string | undefined>,
  { cwd = "/", hostLimits }: { cwd?: string; hostLimits?: HostLimits },
): ServerSettings & { limits: HostLimits } {
  const defaults = { ...DEFAULT_LIMITS, ...(hostLimits as HostLimits) };
  const privateHosts = text("allow-private") ?? "no";
  return {
    publicUrl: checked(
      "public-url",
      (value) => /^https?:\/\/[^?#]+$/i.test(value) && isUrl(value),
      "an address such as https://grammar.example.com",
    )?.replace(/\/+$/, ""),
    allowHost: list("allow-host"),
    allowPrivate: YES.test(privateHosts) || (!NO.test(privateHosts) && list("allow-private")),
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
    limits: {
      ...defaults,
      ...Object.fromEntries(list("limit").map((setting) => parseLimit(setting, defaults))),
    },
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

function parseLogLevel(setting: string): LogLevel {
  const level = LOG_LEVELS.find((each) => each === setting.toLowerCase());
  if (level) return level;
  throw badSetting("log-level", `one of ${LOG_LEVELS.join(", ")}`);
}

function parseLimit(setting: string, known: object): [string, number] {
  const [, name = "", value] = /^(\w+)=([1-9]\d{0,14})$/.exec(setting) ?? [];
  if (Object.hasOwn(known, name)) return [name, Number(value)];
  throw badSetting(
    "limit",
    `NAME=N in place of ${quoted(setting)}, where NAME is one of ${Object.keys(known).join(", ")}`,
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
): ServerSettings["embeddings"] {
  if (place === undefined) return undefined;
  if (NO.test(place)) return "off";
  if (!isBaseUrl(place)) {
    if (/:\/\/|^[\w.-]+:\d+(?:\/|$)/.test(place) || YES.test(place))
      throw badSetting(
        "embeddings",
        "an address such as https://api.openai.com/v1 or a model's folder, or leave it out and run `grammar embeddings install`",
      );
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

export const badSetting = (flag: string, wanted: string): GrammarError =>
  new GrammarError(
    "invalid",
    `--${flag} (or ${variableOf(flag)}) has a value that cannot be used.`,
    `Give it ${wanted}.`,
  );
