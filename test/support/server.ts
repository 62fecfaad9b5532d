import { onTestFinished } from "vitest";
import { listen } from "../../src/hosts/node/listen.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { clientOf } from "./client.js";
import { SANDBOX_ENV } from "./sandbox.js";
import { seededStorage } from "./storage.js";

/**
 * A real server on loopback, on the database under test, with the owner's client mixed in.
 * Pass another server's `storage` among the settings to start on its data.
 */
export async function startServer({ capabilities, limits, cleanUp = onTestFinished, ...settings } = {}) {
  const storage = settings.data
    ? { data: settings.data, databaseUrl: settings.databaseUrl }
    : await seededStorage(cleanUp);
  const defaults = resolveSettings({ port: "0", "log-level": "error" }, SANDBOX_ENV);
  const server = await listen(
    { ...defaults, ...storage, limits: { ...DEFAULT_LIMITS, ...limits }, ...settings },
    capabilities,
  );
  cleanUp(server.close);
  return {
    ...server,
    ...clientOf(server.url, { "x-terminal-key": server.ownerKey }),
    storage,
    keyless: clientOf(server.url),
  };
}

/** A row's content from its labels, and any template. */
export function block(labels, template = "") {
  const lines = Object.entries({ WHAT: "Do a thing for a test.", ...labels }).map(
    ([label, text]) => `# ${label}: ${text}`,
  );
  return [...lines, template].join("\n");
}
