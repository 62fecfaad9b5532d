import { onTestFinished } from "vitest";
import { listen } from "../../src/hosts/node/listen.js";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { DEFAULT_LIMITS } from "../../src/kernel/limits.js";
import { clientOf } from "./client.js";
import { SANDBOX_ENV } from "./sandbox.js";
import { seededStorage } from "./storage.js";
import { putAsRemoteTools } from "./workerd/remote-tools.js";
import { needsNode, onWorkerd } from "./workerd/running.js";
import { startOnWorkerd, variablesOfSettings } from "./workerd/start.js";

function startOnNode({ limits, ...settings }, capabilities) {
  const defaults = resolveSettings({ port: "0", "log-level": "error" }, SANDBOX_ENV);
  return listen({ ...defaults, limits: { ...DEFAULT_LIMITS, ...limits }, ...settings }, capabilities);
}

/**
 * A real server on loopback, on the host and database under test, with the owner's client mixed in.
 * Pass another server's `storage` among the settings to start on its data.
 */
export async function startServer({ capabilities, cleanUp = onTestFinished, ...settings } = {}) {
  const storage = settings.data
    ? { data: settings.data, databaseUrl: settings.databaseUrl }
    : await seededStorage(cleanUp);
  if (onWorkerd && capabilities?.some(({ ontology }) => ontology !== "testing"))
    throw needsNode("gives the server rows that run in the test's process");
  const server = onWorkerd
    ? await startOnWorkerd(storage.data, variablesOfSettings(settings))
    : await startOnNode({ ...storage, ...settings }, capabilities);
  cleanUp(server.close);
  const owner = clientOf(server.url, { "x-terminal-key": server.ownerKey });
  if (onWorkerd && capabilities) await putAsRemoteTools(owner, capabilities, cleanUp);
  return {
    ...server,
    ...owner,
    storage,
    keyless: clientOf(server.url),
  };
}

/** Another node on a server's data. A Durable Object is one node, so on workerd it is the same server. */
export const secondNode = async (server, settings = {}) =>
  onWorkerd ? server : startServer({ ...server.storage, ...settings });

/** The server after a stop and a start. */
export async function restart(server, settings = {}) {
  await server.close();
  return startServer({ ...server.storage, ...settings });
}

/** A row's content from its labels, and any template. */
export function block(labels, template = "") {
  const lines = Object.entries({ WHAT: "Do a thing for a test.", ...labels }).map(
    ([label, text]) => `# ${label}: ${text}`,
  );
  return [...lines, template].join("\n");
}
