import { GrammarError } from "../../kernel/errors.js";
import { type ServerSettings, serverSettings, settingReader, variableOf } from "../shared/settings.js";
import type { Environment } from "./platform.js";

export type Settings = ServerSettings & { ownerKey: string; vaultKey: string };

export function readSettings(environment: Environment): Settings {
  const variables = environment as Record<string, string | undefined>;
  const settings = serverSettings(
    settingReader((flag) => variables[variableOf(flag)]),
    variables,
  );
  const { ownerKey, vaultKey } = settings;
  if (ownerKey && vaultKey) return { ...settings, ownerKey, vaultKey };
  throw new GrammarError(
    "unavailable",
    `This Worker has no ${ownerKey ? "GRAMMAR_VAULT_KEY" : "TERMINAL_KEY"}.`,
    "Run `npm run deploy`, which makes its keys.",
  );
}
