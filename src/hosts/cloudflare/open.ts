import { type App, createApp } from "../../app.js";
import { newId } from "../../kernel/hash.js";
import type { Host } from "../../kernel/host/host.js";
import { fixedKey } from "../shared/fixed-key.js";
import type { Log } from "../shared/log.js";
import { createObserver } from "../shared/observer.js";
import { StoredRenderings } from "../shared/stored-renderings.js";
import { createConvertDescription } from "./documents.js";
import { executor } from "./executor.js";
import { HeavyWork } from "./heavy-work.js";
import { createRunJob } from "./jobs.js";
import { createMarkdown } from "./markdown.js";
import { createSendRequest } from "./outbound.js";
import { OwnAddress } from "./own-address.js";
import type { ObjectState } from "./platform.js";
import { createRunQuery } from "./query/query.js";
import { addressOf, serveRequests } from "./requests.js";
import { WorkerScripts } from "./scripts.js";
import { noLocalModel, type Settings } from "./settings.js";
import type { ObjectStore } from "./store/store.js";

/** The whole server in a Durable Object. */
export async function openServer(
  state: ObjectState,
  store: ObjectStore,
  settings: Settings,
  log: Log,
): Promise<App> {
  const { ownerKey, vaultKey, oldVaultKey, publicUrl } = settings;
  const address = new OwnAddress(state.storage, store, settings);
  const app = await createApp({
    store,
    host: createHost(settings, store, log, address),
    node: { id: newId("node"), hostname: "cloudflare", pid: 0, isRunning: () => false, isAlone: true },
    ownerKey: fixedKey("TERMINAL_KEY", [ownerKey], "Run `npm run deploy -- --rotate owner`."),
    vaultKey: fixedKey(
      "GRAMMAR_VAULT_KEY",
      oldVaultKey ? [vaultKey, oldVaultKey] : [vaultKey],
      "Run `npm run deploy -- --rotate vault`.",
    ),
    capabilities: [],
    retainDays: settings.retainDays,
    url: address.url,
    notify: settings.notify,
    addressOf,
    observer: createObserver(log, { hasProcess: false }),
    version: BUILT.version,
    codeHash: `${BUILT.codeHash} ${process.versions.unicode}`,
    limits: settings.limits,
    models: settings.models,
    embeddings: settings.embeddings,
    openDirectory: settings.publicDirectory,
    exposure: {
      via: settings.publicNetwork ? "loopback" : "platform",
      publicUrl,
      hostNames: settings.allowHost,
    },
  });
  const fetch: App["fetch"] = async (request, bindings) => {
    await address.learnFrom(request);
    return app.fetch(request, bindings);
  };
  return { ...app, fetch: serveRequests(fetch, settings.limits) };
}

function createHost(settings: Settings, store: ObjectStore, log: Log, { isOwnName }: OwnAddress): Host {
  const { limits, allowPrivate, publicNetwork } = settings;
  const requests = createSendRequest({
    maxBytes: limits.upstream_bytes,
    allowPrivate,
    publicNetwork,
    isOwnName,
  });
  const heavy = new HeavyWork();
  return {
    executor,
    sendRequest: requests.send,
    openStream: requests.stream,
    runQuery: createRunQuery(store, limits.upstream_bytes),
    runJob: createRunJob(heavy),
    scripts: new WorkerScripts(heavy, limits),
    markdown: createMarkdown(heavy, new StoredRenderings(() => store, BUILT.codeHash)),
    convertDescription: createConvertDescription(),
    localModel() {
      throw noLocalModel();
    },
    billedReads: () => store.rowsRead,
    readAsset: async (name) => BUILT.assets[name],
    reportFault: (error) => log.fault(error),
  };
}
