import { listen } from "../hosts/node/listen.js";
import { openServer } from "../hosts/node/open.js";
import { type GivenFlags, resolveSettings, SETTING_FLAGS } from "../hosts/node/settings.js";
import { GrammarError, quoted } from "../kernel/errors.js";
import { capabilityOf } from "./rows.js";
import type { Handler, Server, ServerOptions } from "./types.js";

const FLAG_BY_OPTION = new Map(
  SETTING_FLAGS.map(({ flag }) => [flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase()), flag]),
);

export async function embedServer(options: ServerOptions & { listen?: boolean }): Promise<Server | Handler> {
  const { rows = {}, listen: listens = true, ownerKey, vaultKey, oldVaultKey, ...others } = options;
  const settings = resolveSettings(flagsOf(others), {
    TERMINAL_KEY: ownerKey,
    GRAMMAR_VAULT_KEY: vaultKey,
    GRAMMAR_OLD_VAULT_KEY: oldVaultKey,
  });
  const capabilities = Object.entries(rows).map(([key, row]) => capabilityOf(key, row));
  if (listens) {
    const { url, ownerKey, close } = await listen({ ...settings, isEmbedded: true }, capabilities);
    return { url, ownerKey, close: () => close() };
  }
  const server = await openServer({ ...settings, hasNoListener: true }, capabilities);
  let closing: Promise<void> | undefined;
  return {
    fetch: async (request, bindings) => server.fetch(request, bindings),
    ownerKey: server.ownerKey,
    close: () => (closing ??= server.close()),
  };
}

/** Options are spelled as flags, so that one set of rules checks both. */
function flagsOf(options: object): GivenFlags {
  const given = Object.entries(options).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(
    given.map(([name, value]) => {
      const flag = FLAG_BY_OPTION.get(name);
      if (flag) return [flag, spelled(value)];
      throw new GrammarError(
        "invalid",
        `createServer has no option ${quoted(name)}.`,
        `Use rows, listen, ownerKey, vaultKey, oldVaultKey, ${[...FLAG_BY_OPTION.keys()].join(", ")}.`,
      );
    }),
  );
}

function spelled(value: string | number | boolean | object): string {
  if (typeof value !== "object" || Array.isArray(value) || value instanceof URL) return String(value);
  return String(Object.entries(value).map((pair) => pair.join("=")));
}
