import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { type App, createApp } from "../../app.js";
import type { Capability } from "../../kernel/capability.js";
import { startChores } from "../../kernel/chores.js";
import { errorCode, GrammarError, messageOf } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { Store } from "../../kernel/store/store.js";
import { isLoopback } from "../../util/loopback.js";
import { Log } from "../shared/log.js";
import { createObserver } from "../shared/observer.js";
import { StoredRenderings } from "../shared/stored-renderings.js";
import { createAddressOf } from "./client-address.js";
import { codeHash } from "./code-hash.js";
import { DataFolder } from "./data-folder.js";
import { createConvertDescription } from "./documents/documents.js";
import { installedModel, LocalModel } from "./embeddings/local-model.js";
import { createExecutor } from "./executor.js";
import { keySources } from "./key-sources.js";
import { logStream } from "./log-stream.js";
import { createMarkdown } from "./markdown/markdown.js";
import { createSendRequest } from "./outbound/outbound.js";
import { createRunQuery } from "./query/query.js";
import { ScriptThreads } from "./scripts/scripts.js";
import type { Settings } from "./settings.js";
import { thisNode } from "./this-node.js";
import { createJobs } from "./threads/jobs.js";
import { VERSION } from "./version.js";
import { createWorkspace } from "./workspace/workspace.js";

const DRAIN_MS = 10_000;

export interface OpenServer extends Pick<App, "capabilities" | "fetch"> {
  close(): Promise<void>;
  ownerKey: string;
}

/** The whole server on Node, without a listener: requests go to `fetch`. */
export async function openServer(settings: Settings, capabilities: Capability[] = []): Promise<OpenServer> {
  const folder = new DataFolder(settings.data);
  folder.prepare();
  folder.refuseIfMoved();
  const { ownerKey, vaultKey } = keySources(settings, folder);
  const log = new Log(settings.logLevel, logStream);
  const addressOf = await createAddressOf(settings.trustProxy);
  let store: Store | undefined;
  const host = createHost(settings, folder, log, new StoredRenderings(() => store as Store, codeHash()));
  const node = thisNode();
  const loopbackOnly = isLoopback(settings.host);
  const isLocalOnly =
    loopbackOnly && !settings.hasNoListener && !settings.publicUrl && settings.allowHost.length === 0;
  try {
    store = await openStore(settings, folder);
    const app = await createApp({
      store,
      host,
      node,
      ownerKey,
      vaultKey,
      isCommand: settings.isCommand,
      capabilities,
      retainDays: settings.retainDays,
      url: () => settings.publicUrl ?? settings.listeningAt,
      notify: settings.notify,
      addressOf,
      observer: createObserver(log),
      version: VERSION,
      codeHash: codeHash(),
      limits: settings.limits,
      models: settings.models,
      embeddings: settings.embeddings,
      openDirectory: settings.publicDirectory || isLocalOnly,
      exposure: {
        via: loopbackOnly ? "loopback" : "network",
        publicUrl: settings.publicUrl,
        hostNames: [...settings.allowHost, ...(loopbackOnly ? [] : [settings.host, hostname()])],
      },
    });
    const stopChores = startChores(app.chores, host.reportFault);
    const close = async (): Promise<void> => {
      await withinDrainTime(app.idle());
      await app.stop();
      await host.close();
      await app.close(stopChores);
      await store?.close();
      node.leave();
    };
    return { capabilities: app.capabilities, fetch: app.fetch, ownerKey: ownerKey.read()[0], close };
  } catch (error) {
    node.leave();
    await store?.close();
    throw error instanceof GrammarError ? error : unusableDatabase(error, settings, folder);
  }
}

async function openStore({ databaseUrl }: Settings, folder: DataFolder): Promise<Store> {
  if (databaseUrl) return (await import("./postgres.js")).openPostgres(databaseUrl);
  return (await import("./sqlite/store.js")).openSqlite(folder.prepareDatabaseFile());
}

function createHost(
  settings: Settings,
  folder: DataFolder,
  log: Log,
  renderings: StoredRenderings,
): Host & { close(): Promise<unknown> } {
  const { workspace, allowPrivate, databaseUrl, queryDatabaseUrl, limits } = settings;
  const maxBytes = limits.upstream_bytes;
  const executor = createExecutor(settings);
  const requests = createSendRequest({ maxBytes, allowPrivate });
  const database = databaseUrl ? { url: queryDatabaseUrl ?? databaseUrl } : { file: folder.databaseFile };
  const queries = createRunQuery({ database, maxBytes });
  const jobs = createJobs();
  const scripts = new ScriptThreads(limits);
  const parsers = createMarkdown(renderings);
  const documents = createConvertDescription();
  return {
    workspace: workspace ? createWorkspace(workspace, folder.path, limits.object_bytes) : undefined,
    executor,
    sendRequest: requests.send,
    openStream: requests.stream,
    runQuery: queries.run,
    runJob: jobs.run,
    scripts,
    markdown: parsers.markdown,
    convertDescription: documents.convert,
    localModel: (modelFolder, stopped) => new LocalModel(folder.path, modelFolder, stopped).embed,
    installedModel: () => installedModel(folder.path),
    readAsset,
    reportFault: (error) => log.fault(error),
    close: () =>
      Promise.all([
        requests.close(),
        executor.close(),
        queries.close(),
        jobs.close(),
        scripts.close(),
        parsers.close(),
        documents.close(),
      ]),
  };
}

function withinDrainTime(idle: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, DRAIN_MS);
    void idle.then(() => resolve(clearTimeout(timer)));
  });
}

function unusableDatabase(error: unknown, { databaseUrl }: Settings, folder: DataFolder): GrammarError {
  const cause = messageOf(error);
  return databaseUrl
    ? new GrammarError(
        "unavailable",
        `PostgreSQL cannot be used: ${cause}`,
        "Check that it is running, and that --database-url names a database whose role may create tables.",
      )
    : new GrammarError(
        "unavailable",
        `The database ${folder.databaseFile} cannot be used: ${cause}`,
        "Check the file and the disk, or choose another folder with --data.",
      );
}

// The same folder whether this file runs from src/ or from dist/.
const ASSETS_FOLDER = new URL("../../../dist/browser/", import.meta.url);

const readAsset = (name: string): Promise<string | undefined> =>
  readFile(new URL(name, ASSETS_FOLDER), "utf8").catch((error: unknown) => {
    if (errorCode(error) !== "ENOENT") throw error;
    return undefined;
  });
