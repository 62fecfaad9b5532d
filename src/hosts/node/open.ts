import { mkdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { type App, createApp } from "../../app.js";
import { createRunProcess } from "../../executor/run.js";
import { createStartUpstream } from "../../executor/upstreams.js";
import type { Capability } from "../../kernel/capability.js";
import { errorCode, GrammarError, messageOf } from "../../kernel/errors.js";
import type { Host } from "../../kernel/host/host.js";
import type { Store } from "../../kernel/store/store.js";
import { createAddressOf } from "./client-address.js";
import { codeHash } from "./code-hash.js";
import { DataFolder } from "./data-folder.js";
import { createConvertDescription } from "./documents/documents.js";
import { LocalModel } from "./embeddings/local-model.js";
import { fileTree } from "./file-tree.js";
import { fingerprint } from "./fingerprint.js";
import { keySources } from "./key-sources.js";
import { joinMachine } from "./machine.js";
import { createMarkdown } from "./markdown/markdown.js";
import { Log } from "./observe/log.js";
import { createObserver } from "./observe/observer.js";
import { createSendRequest } from "./outbound/outbound.js";
import { createRunQuery } from "./query/query.js";
import { createRepository } from "./repository.js";
import { createSandbox } from "./sandbox.js";
import type { Settings } from "./settings.js";
import { createJobs } from "./threads/jobs.js";
import { VERSION } from "./version.js";
import { createWorkspace } from "./workspace/workspace.js";

const DRAIN_MS = 10_000;

export interface OpenServer extends Pick<App, "capabilities" | "fetch" | "close"> {
  ownerKey: string;
}

const isLoopback = (host: string): boolean => /^(?:localhost|127\.[\d.]+|::1)$/i.test(host);

/** The whole server on Node, without a listener: requests go to `fetch`. */
export async function openServer(settings: Settings, capabilities: Capability[] = []): Promise<OpenServer> {
  const folder = new DataFolder(settings.data);
  folder.prepare();
  const { ownerKey, vaultKey } = keySources(settings, folder);
  const log = new Log(settings.logLevel);
  const addressOf = await createAddressOf(settings.trustProxy);
  const host = createHost(settings, folder, log);
  const machine = joinMachine();
  const loopbackOnly = isLoopback(settings.host);
  const isLocalOnly =
    loopbackOnly && !settings.hasNoListener && !settings.publicUrl && settings.allowHost.length === 0;
  let store: Store | undefined;
  try {
    store = await openStore(settings, folder);
    const app = await createApp({
      store,
      host,
      machine,
      ownerKey,
      vaultKey,
      isCommand: settings.isCommand,
      capabilities,
      retainDays: settings.retainDays,
      url: settings.publicUrl ?? settings.listeningAt,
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
        loopbackOnly,
        publicUrl: settings.publicUrl,
        hostNames: [...settings.allowHost, ...(loopbackOnly ? [] : [settings.host, hostname()])],
      },
    });
    const close = async (): Promise<void> => {
      await withinDrainTime(app.idle());
      await app.stop();
      await host.close();
      await app.close();
      await store?.close();
      machine.leave();
    };
    return { capabilities: app.capabilities, fetch: app.fetch, ownerKey: ownerKey.read()[0], close };
  } catch (error) {
    machine.leave();
    await store?.close();
    throw error instanceof GrammarError ? error : unusableDatabase(error, settings, folder);
  }
}

async function openStore({ databaseUrl }: Settings, folder: DataFolder): Promise<Store> {
  if (databaseUrl) return (await import("./postgres.js")).openPostgres(databaseUrl);
  return (await import("./sqlite/store.js")).openSqlite(folder.prepareDatabaseFile());
}

function createHost(settings: Settings, folder: DataFolder, log: Log): Host & { close(): Promise<unknown> } {
  const { allowExec, allowPrivate, databaseUrl, queryDatabaseUrl, limits } = settings;
  const maxBytes = limits.upstream_bytes;
  if (settings.workspace && !statSync(settings.workspace, { throwIfNoEntry: false })?.isDirectory()) {
    throw new GrammarError(
      "invalid",
      `The workspace ${settings.workspace} is not a folder.`,
      "Create it, or correct --workspace.",
    );
  }
  const workspace = settings.workspace ?? join(folder.path, "workspace");
  if (allowExec) mkdirSync(workspace, { recursive: true });
  const sandbox = createSandbox(settings);
  const requests = createSendRequest({ maxBytes, allowPrivate });
  const processes = allowExec ? createRunProcess({ workspace, sandbox, maxBytes }) : undefined;
  const database = databaseUrl ? { url: queryDatabaseUrl ?? databaseUrl } : { file: folder.databaseFile };
  const queries = createRunQuery({ database, maxBytes });
  const jobs = createJobs();
  const parsers = createMarkdown();
  const documents = createConvertDescription();
  let model: LocalModel | undefined;
  return {
    workspace: settings.workspace ? createWorkspace(workspace, folder.path, limits.object_bytes) : undefined,
    repository: settings.workspace ? createRepository(workspace, sandbox) : undefined,
    sendRequest: requests.send,
    openStream: requests.stream,
    startUpstream: createStartUpstream(join(folder.path, "upstreams"), sandbox),
    sandboxStatus: () => sandbox.status(),
    runProcess: processes?.run,
    runQuery: queries.run,
    runJob: jobs.run,
    markdown: parsers.markdown,
    convertDescription: documents.convert,
    localModel: (modelFolder) => {
      model ??= new LocalModel(modelFolder);
      return model.embed;
    },
    fingerprint: settings.workspace || allowExec ? (paths) => fingerprint(workspace, paths) : undefined,
    files: allowExec ? fileTree(workspace) : undefined,
    readAsset,
    reportFault: (error) => log.fault(error),
    close: () =>
      Promise.all([
        requests.close(),
        processes?.close(),
        queries.close(),
        jobs.close(),
        parsers.close(),
        documents.close(),
        model?.close(),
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
