import { GrammarError } from "../../kernel/errors.js";
import { NO, type ServerSettings, serverSettings, settingReader, variableOf } from "../shared/settings.js";
import { requireWithinMemory, WORKER_LIMITS, WORKER_ONLY_LIMITS } from "./limits.js";
import type { Environment, Fetcher } from "./platform.js";

export type Settings = ServerSettings & {
  limits: typeof WORKER_ONLY_LIMITS;
  ownerKey: string;
  vaultKey: string;
  publicNetwork?: Fetcher;
};

const ON_A_MACHINE =
  "it has no processes or files. Give the flag to `grammar machine join` on a computer of yours";
const OWN_DATABASE = "its database is the Durable Object's own";

/** Node's settings that a Worker cannot obey, and why. */
const MEANINGLESS = {
  "allow-exec": ON_A_MACHINE,
  workspace: ON_A_MACHINE,
  "sandbox-allow": ON_A_MACHINE,
  "no-sandbox": ON_A_MACHINE,
  "database-url": OWN_DATABASE,
  "query-database-url": OWN_DATABASE,
  "trust-proxy": "Cloudflare gives it each caller's address",
};

export const noLocalModel = (): GrammarError =>
  new GrammarError(
    "invalid",
    "A Worker cannot run a local embeddings model, since it has no files or processes.",
    `Give --embeddings (or ${variableOf("embeddings")}) an address such as https://api.openai.com/v1, and deploy again.`,
  );

export function readSettings(environment: Environment): Settings {
  const variables = environment as Record<string, string | undefined>;
  const publicNetwork = environment.PUBLIC_NETWORK;
  const read = settingReader((flag) => variables[variableOf(flag)]);
  const meaningless = {
    ...MEANINGLESS,
    ...(!publicNetwork && { "allow-private": "Cloudflare reaches only public addresses" }),
  };
  for (const [flag, reason] of Object.entries(meaningless)) {
    if (NO.test(read.text(flag) ?? "no")) continue;
    throw new GrammarError(
      "invalid",
      `--${flag} (or ${variableOf(flag)}) means nothing to a Worker: ${reason}.`,
      "Remove it, and deploy again.",
    );
  }
  const settings = serverSettings(read, variables, {
    hostLimits: { ...WORKER_LIMITS, ...WORKER_ONLY_LIMITS },
  });
  requireWithinMemory(settings.limits);
  const { ownerKey, vaultKey, embeddings } = settings;
  if (typeof embeddings === "object" && "folder" in embeddings) throw noLocalModel();
  if (ownerKey && vaultKey) return { ...settings, ownerKey, vaultKey, publicNetwork };
  throw new GrammarError(
    "unavailable",
    `This Worker has no ${ownerKey ? "GRAMMAR_VAULT_KEY" : "TERMINAL_KEY"}.`,
    "Run `npm run deploy`, which makes its keys.",
  );
}
