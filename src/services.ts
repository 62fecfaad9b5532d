import { Allowances } from "./kernel/authority/allowances.js";
import { Authority } from "./kernel/authority/authority.js";
import type { Capability } from "./kernel/capability.js";
import { Dispatcher } from "./kernel/dispatch/dispatcher.js";
import type { Executors } from "./kernel/host/executor.js";
import type { EmbeddingSettings, Host, KeySource } from "./kernel/host/host.js";
import type { Observer } from "./kernel/host/observer.js";
import { Ledger } from "./kernel/ledger/ledger.js";
import type { ThisNode } from "./kernel/ledger/nodes.js";
import type { Signer } from "./kernel/ledger/signer.js";
import type { Limits } from "./kernel/limits.js";
import { Machines } from "./kernel/machines/machines.js";
import type { PathFamily } from "./kernel/path-family.js";
import { Directory } from "./kernel/rows/directory.js";
import type { Store } from "./kernel/store/store.js";
import type { ModelSettings } from "./kernel/syntax/model.js";
import { Keyring, missingSecrets } from "./kernel/vault/keyring.js";
import { Logins } from "./kernel/vault/oauth/logins.js";
import { Vault } from "./kernel/vault/vault.js";
import type { WaitingSource } from "./kernel/waiting.js";
import { articleReader } from "./runners/agent/prompt.js";
import { namedUpstreams } from "./runners/mcp/upstream.js";
import { Upstreams } from "./runners/mcp/upstreams.js";
import { createRunner, secretsUsedBy } from "./runners/runner.js";
import { Scripts } from "./runners/script/run.js";

/** What a host gives the server. */
export interface ServiceOptions {
  store: Store;
  host: Host;
  observer: Observer;
  node: ThisNode;
  ownerKey: KeySource;
  vaultKey: KeySource;
  /** It is open for one command, and takes no other callers. */
  isCommand?: boolean;
  /** Payloads older than this are pruned. */
  retainDays?: number;
  /** Where the owner reaches the server, if that is known without a request. */
  url(): string | undefined;
  /** The row through which to tell the owner from now on, or `off`. */
  notify?: string;
  limits: Limits;
  models: ModelSettings;
  /** Without this, the host's installed model is used. */
  embeddings?: EmbeddingSettings | "off";
  /** Directory reads need no credential. */
  openDirectory: boolean;
  version: string;
  /** Changes with any code that reads or indexes a row, so that a stored index from other code is not used. */
  codeHash: string;
}

/** The kernel and the runners, wired together. Every feature and door is given these. */
export interface Services extends ServiceOptions {
  ledger: Ledger;
  signer: Signer;
  vault: Vault;
  logins: Logins;
  directory: Directory;
  authority: Authority;
  allowances: Allowances;
  executors: Executors;
  machines: Machines;
  upstreams: Upstreams;
  scripts: Scripts;
  dispatcher: Dispatcher;
  /** The capabilities by function name, the kinds of path by prefix, and what waits for the owner. All are whole once every feature has started. */
  functions: Map<string, Capability>;
  families: Map<string, PathFamily>;
  waiting: WaitingSource[];
}

export async function createServices(options: ServiceOptions): Promise<Services> {
  const { store, host, limits, models, observer, version, ownerKey, openDirectory } = options;
  const { db } = store;
  const functions = new Map<string, Capability>();
  const families = new Map<string, PathFamily>();
  const ledger = new Ledger(store, options.node.id);
  const { vault, signer } = await Vault.unlock(store, options.vaultKey);
  const logins = new Logins(store, vault, host.sendRequest, options.node.id);
  const keyring = new Keyring(vault, logins);
  const directory = new Directory(
    store,
    functions,
    {
      usedBy: (plan) => secretsUsedBy(plan, models),
      missing: (secrets, caller) => missingSecrets(db, logins, secrets, caller),
    },
    options.codeHash,
  );
  const allowances = new Allowances(store, limits);
  await allowances.totals.sync();
  const authority = new Authority({
    allowances,
    store,
    ownerKey,
    openDirectory,
    limits,
    declared: (key) => functions.get(key.toLowerCase()),
    allRows: () => directory.catalog.all(),
  });
  const readArticle = articleReader(families, authority, db);
  const machines = new Machines({ store, host, vault, limits, node: options.node.id });
  const executors: Executors = machines;
  const upstreams = new Upstreams({
    host,
    executors,
    keyring,
    limits,
    version,
    named: namedUpstreams(directory),
  });
  const scripts = new Scripts({ directory, allowances, host, limits, signer });
  const runner = createRunner({
    directory,
    authority,
    host,
    executors,
    limits,
    models,
    readArticle,
    upstreams,
    scripts,
  });
  const dispatcher = new Dispatcher({
    directory,
    ledger,
    allowances,
    keyring,
    runner,
    limits,
    observer,
    runJob: host.runJob,
  });
  return {
    ...options,
    ledger,
    signer,
    vault,
    logins,
    directory,
    authority,
    allowances,
    executors,
    machines,
    upstreams,
    scripts,
    dispatcher,
    functions,
    families,
    waiting: [],
  };
}
