import { isUrl } from "../../util/url.js";
import { GrammarError, quoted } from "../errors.js";
import { VAULT_NAME_PATTERN } from "../row.js";

export const PROVIDERS = ["anthropic", "openai", "google", "ollama", "openai-compatible"] as const;
export type Provider = (typeof PROVIDERS)[number];

/** A row's target, or the value of --model: `provider/model`, then any of `url=`, `key=` and `calls=`. */
export interface ModelChoice {
  provider: Provider;
  model: string;
  url?: string;
  /** The key's name in the vault. */
  key?: string;
  calls?: "native" | "tags";
}

/** What the server was started with. */
export interface ModelSettings {
  defaultModel?: ModelChoice;
  urls: Partial<Record<Provider, string>>;
}

export const isProvider = (name: string): name is Provider => PROVIDERS.some((known) => known === name);

/** Paths are added to its end, and a password in it would be stored outside the vault. */
export const isBaseUrl = (text: string): boolean => /^https?:\/\/[^?#@]+$/i.test(text) && isUrl(text);

export function parseModel(text: string): ModelChoice {
  const [id = "", ...options] = text.trim().split(/\s+/);
  const [, provider = "", model = ""] = /^([^/]*)\/(.+)$/.exec(id) ?? [];
  if (!isProvider(provider)) {
    throw new GrammarError(
      "invalid_row",
      `${quoted(id)} is not a model of a known provider.`,
      `Write provider/model, where the provider is one of ${PROVIDERS.join(", ")}. For any other, write openai-compatible/MODEL url=ADDRESS.`,
    );
  }
  return Object.assign({ provider, model }, ...options.map(parseOption));
}

/** The text that `parseModel` reads back. */
export const modelText = ({ provider, model, ...options }: ModelChoice): string =>
  [`${provider}/${model}`, ...Object.entries(options).map((option) => option.join("="))].join(" ");

function parseOption(option: string, index: number): Partial<ModelChoice> {
  const [, name, value = ""] = /^(\w+)=(.*)$/.exec(option) ?? [];
  if (name === "url" && isBaseUrl(value)) return { url: value };
  if (name === "key" && VAULT_NAME_PATTERN.test(value)) return { key: value };
  if (name === "calls" && (value === "native" || value === "tags")) return { calls: value };
  // The text is not repeated, since it may be a pasted key.
  throw new GrammarError(
    "invalid_row",
    `Option ${index + 1} after the model cannot be used.`,
    "Write url=https://host/v1 (with no password or query), key=VAULT_NAME (never the key itself), or calls=tags.",
  );
}
