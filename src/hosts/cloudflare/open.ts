import { type App, createApp } from "../../app.js";
import { GrammarError } from "../../kernel/errors.js";
import { newId } from "../../kernel/hash.js";
import type { Host } from "../../kernel/host/host.js";
import { fixedKey } from "../shared/fixed-key.js";
import { Log } from "../shared/log.js";
import { createObserver } from "../shared/observer.js";
import { convertDescription } from "./documents.js";
import { executor } from "./executor.js";
import { runJob } from "./jobs.js";
import { markdown } from "./markdown.js";
import { createSendRequest } from "./outbound.js";
import type { Environment, ObjectState } from "./platform.js";
import { createRunQuery } from "./query.js";
import { readSettings, type Settings } from "./settings.js";
import { ObjectStore } from "./store/store.js";

/** The whole server in a Durable Object. */
export function openServer(state: ObjectState, environment: Environment): Promise<App> {
  const settings = readSettings(environment);
  const { ownerKey, vaultKey, oldVaultKey, publicUrl } = settings;
  const log = new Log(settings.logLevel, { write: (entry) => console.error(JSON.stringify(entry)) });
  const store = new ObjectStore(state.storage);
  const id = newId("node");
  return createApp({
    store,
    host: createHost(settings, store, log),
    // The platform runs one object at a time, so any other node is gone.
    node: { id, hostname: "cloudflare", pid: 0, isRunning: (node) => node.id === id },
    ownerKey: fixedKey("TERMINAL_KEY", [ownerKey], "Deploy with a new one."),
    vaultKey: fixedKey(
      "GRAMMAR_VAULT_KEY",
      oldVaultKey ? [vaultKey, oldVaultKey] : [vaultKey],
      "Deploy with a new one, and this one in GRAMMAR_OLD_VAULT_KEY.",
    ),
    capabilities: [],
    retainDays: settings.retainDays,
    url: publicUrl,
    notify: settings.notify,
    addressOf: (bindings) => (bindings as { address: string | null }).address ?? "local",
    observer: createObserver(log),
    version: BUILT.version,
    codeHash: `${BUILT.codeHash} ${process.versions.unicode}`,
    limits: settings.limits,
    models: settings.models,
    embeddings: settings.embeddings,
    openDirectory: settings.publicDirectory,
    exposure: { loopbackOnly: false, publicUrl, hostNames: settings.allowHost },
  });
}

function createHost({ limits }: Settings, store: ObjectStore, log: Log): Host {
  const requests = createSendRequest(limits.upstream_bytes);
  return {
    executor,
    sendRequest: requests.send,
    openStream: requests.stream,
    runQuery: createRunQuery(store),
    runJob,
    markdown,
    convertDescription,
    localModel() {
      throw new GrammarError(
        "disabled",
        "A Worker cannot run a local model.",
        "Give GRAMMAR_EMBEDDINGS an address.",
      );
    },
    readAsset: async (name) => BUILT.assets[name],
    reportFault: (error) => log.fault(error),
  };
}
