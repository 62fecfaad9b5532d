import { Authority } from "./authority/authority.js";
import { Vault } from "./authority/vault.js";
import { vaultCapabilities } from "./authority/vault-capabilities.js";
import { type Capability, functionName } from "./capability/capability.js";
import type { Host } from "./core/host.js";
import type { Limits } from "./core/limits.js";
import { Directory } from "./directory/directory.js";
import { grammarCapability } from "./directory/grammar-capability.js";
import { directoryMerge } from "./directory/merge-capability.js";
import { directoryReads } from "./directory/read-capabilities.js";
import { shipRows } from "./directory/shipped.js";
import { directoryTest } from "./directory/test-capability.js";
import { directoryWrites } from "./directory/write-capabilities.js";
import { Dispatcher } from "./dispatch/dispatcher.js";
import { dispatchWrappers } from "./dispatch/wrappers.js";
import { createHttpDoor } from "./doors/http/door.js";
import type { Exposure } from "./doors/http/guard.js";
import { createMcpDoor } from "./doors/mcp/door.js";
import { ledgerCapabilities } from "./ledger/capabilities.js";
import { readHead } from "./ledger/chain.js";
import { Ledger } from "./ledger/ledger.js";
import { HEARTBEAT_MS, heartbeat, type Machine, retire } from "./ledger/nodes.js";
import { createRunner } from "./runners/runner.js";
import { migrate } from "./store/migrate.js";
import type { Store } from "./store/store.js";
import { systemCapabilities } from "./system/capabilities.js";
import { STARTER_ROWS } from "./system/starter-rows.js";

export interface AppOptions {
  store: Store;
  host: Host;
  machine: Machine;
  ownerKey: string;
  vaultKey: string;
  limits: Limits;
  exposure: Exposure;
  /** Directory reads need no credential. */
  openDirectory: boolean;
  version: string;
  /** Further `fn` rows, from a program that embeds the server. */
  capabilities: Capability[];
}

export interface App {
  fetch(request: Request, bindings?: object): Response | Promise<Response>;
  /** Resolves when the calls now running have been answered. */
  idle(): Promise<void>;
  close(): Promise<void>;
}

/** Wires the layers together, by hand. */
export async function createApp(options: AppOptions): Promise<App> {
  const { store, host, machine, limits, exposure, version } = options;
  const { reportFault } = host;
  await migrate(store);
  const ledger = new Ledger(store, machine.node);
  const vault = await Vault.unlock(store, options.vaultKey);
  const functions = new Map<string, Capability>();
  const directory = new Directory(store, functions);
  const authority = new Authority(
    options.ownerKey,
    options.openDirectory,
    (key) => functions.get(key.toLowerCase())?.openTo,
  );
  const runner = createRunner(functions, host, limits);
  const dispatcher = new Dispatcher({ directory, ledger, vault, runner, limits, reportFault });

  const capabilities = [
    ...directoryReads(directory),
    ...directoryWrites(directory),
    directoryMerge(directory),
    directoryTest(directory),
    grammarCapability(directory, limits),
    ...dispatchWrappers,
    ...ledgerCapabilities(store, limits),
    ...vaultCapabilities(store, vault),
    ...systemCapabilities(host, limits),
    ...options.capabilities,
  ];
  for (const declared of capabilities) functions.set(functionName(declared), declared);
  await shipRows(directory, ledger, STARTER_ROWS);

  await heartbeat(store, ledger, machine);
  let beating: Promise<void> | undefined;
  const pulse = setInterval(() => {
    beating = heartbeat(store, ledger, machine).catch(reportFault);
  }, HEARTBEAT_MS).unref();

  const mcp = createMcpDoor({ directory, dispatcher, limits, version });
  const checkHealth = (): Promise<unknown> => readHead(store.db);
  const door = createHttpDoor({
    authority,
    dispatcher,
    limits,
    exposure,
    capabilities,
    version,
    mcp,
    checkHealth,
  });

  return {
    fetch: door.fetch,
    idle: () => dispatcher.idle(),
    async close() {
      clearInterval(pulse);
      await Promise.all([beating, dispatcher.idle(), ledger.idle()]);
      await retire(store, ledger).catch(reportFault);
    },
  };
}
