import { Authority, OWNER } from "./authority/authority.js";
import { loginCapabilities } from "./authority/oauth/capabilities.js";
import { Logins } from "./authority/oauth/logins.js";
import { ownerCapabilities } from "./authority/owner-capabilities.js";
import { SharedKeys } from "./authority/shared-keys.js";
import { tokenCapabilities } from "./authority/tokens/capabilities.js";
import { vaultCapabilities } from "./authority/vault/capabilities.js";
import { Keyring } from "./authority/vault/keyring.js";
import { missingSecrets } from "./authority/vault/missing.js";
import { Vault } from "./authority/vault/vault.js";
import { blockCapabilities } from "./blocks/capabilities.js";
import { blockFamilies } from "./blocks/families.js";
import { shipArticle } from "./blocks/shipped.js";
import { type Capability, functionName } from "./capability/capability.js";
import type { EmbeddingSettings } from "./core/embeddings.js";
import type { Host } from "./core/host.js";
import type { KeySource } from "./core/key-source.js";
import type { Limits } from "./core/limits.js";
import type { Observer } from "./core/observer.js";
import type { RowFacts } from "./core/row.js";
import { secondsFromNow } from "./core/time.js";
import { startUpkeep } from "./core/upkeep.js";
import { directoryBrowse } from "./directory/browse-capability.js";
import { Directory } from "./directory/directory.js";
import { correctEffects } from "./directory/effect/correct.js";
import { grammarCapability } from "./directory/grammar-capability.js";
import { withAuthor } from "./directory/history.js";
import { openMeaning } from "./directory/meaning/open.js";
import { meaningStatus } from "./directory/meaning/status-capability.js";
import { directoryMerge } from "./directory/merge-capability.js";
import { directoryMisses } from "./directory/misses-capability.js";
import { directoryReads } from "./directory/read-capabilities.js";
import { shipRows } from "./directory/shipped.js";
import { directoryTest } from "./directory/test-capability.js";
import { directoryWrites } from "./directory/write-capabilities.js";
import { approvalCapabilities, mayApprove } from "./dispatch/approval.js";
import { Dispatcher } from "./dispatch/dispatcher.js";
import { forgetOldKeys, releaseAbandonedKeys } from "./dispatch/idempotency.js";
import { receiptReplay } from "./dispatch/replay.js";
import { dispatchWrappers } from "./dispatch/wrappers.js";
import { createHttpDoor } from "./doors/http/door.js";
import type { Exposure } from "./doors/http/guard.js";
import { Room } from "./doors/http/room.js";
import { createMcpDoor } from "./doors/mcp/door.js";
import { importCapabilities } from "./importers/capabilities.js";
import { Follower } from "./importers/mcp/follower.js";
import { syncCapabilities } from "./importers/mcp/sync-capabilities.js";
import { upstreamCapabilities } from "./importers/mcp/upstream-capabilities.js";
import { auditCapabilities } from "./ledger/audit-capabilities.js";
import { readHead } from "./ledger/chain.js";
import { receiptHistory } from "./ledger/history.js";
import { Ledger } from "./ledger/ledger.js";
import { HEARTBEAT_MS, heartbeat, type Machine, retire } from "./ledger/nodes.js";
import { expirePending } from "./ledger/pending.js";
import { prunePayloads } from "./ledger/prune.js";
import { receiptCapabilities } from "./ledger/receipt-capabilities.js";
import { receiptCheck } from "./ledger/receipt-check.js";
import { RunningStatistics } from "./ledger/statistics.js";
import { surveyCapabilities } from "./ledger/survey-capabilities.js";
import { receiptTree } from "./ledger/tree.js";
import { objectCapabilities } from "./objects/capabilities.js";
import { forgetExpiredClaims } from "./objects/claims.js";
import { articleReader } from "./runners/agent/articles.js";
import { namedUpstreams } from "./runners/mcp/named.js";
import { Upstreams } from "./runners/mcp/upstreams.js";
import { createRunner } from "./runners/runner.js";
import { secretsUsedBy } from "./runners/secrets.js";
import { migrate } from "./store/migrate.js";
import type { Store } from "./store/store.js";
import type { ModelSettings } from "./syntax/agent/model.js";
import { systemCapabilities } from "./system/capabilities.js";
import { metricsCapability } from "./system/metrics.js";
import { ROUTER } from "./system/router.js";
import { STARTER_ROWS } from "./system/starter-rows.js";
import { workCapabilities } from "./work/capabilities.js";
import { settleLandings } from "./work/landing/settle.js";
import { reclaimExpired, reclaimRevoked } from "./work/leases.js";

const HOUR_MS = 60 * 60 * 1000;
const DAY_SECONDS = 24 * 60 * 60;

export interface AppOptions {
  store: Store;
  host: Host;
  observer: Observer;
  machine: Machine;
  ownerKey: KeySource;
  vaultKey: KeySource;
  /** It is open for one command, and takes no other callers. */
  isCommand?: boolean;
  /** Payloads older than this are pruned. */
  retainDays?: number;
  addressOf(bindings: unknown): string;
  limits: Limits;
  models: ModelSettings;
  embeddings?: EmbeddingSettings;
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
  /** Ends the upstream MCP servers, and with them the calls that still wait on one. */
  closeUpstreams(): Promise<void>;
  close(): Promise<void>;
}

/** Wires the layers together, by hand. */
export async function createApp(options: AppOptions): Promise<App> {
  const { store, host, machine, limits, exposure, version, ownerKey, openDirectory, retainDays, addressOf } =
    options;
  const { reportFault } = host;
  await migrate(store);
  // Before the vault is unlocked, which may seal it under a key that running nodes lack.
  const sharedKeys = new SharedKeys(machine, { owner: ownerKey, vault: options.vaultKey }, options.isCommand);
  await sharedKeys.join(store);
  const ledger = new Ledger(store, machine.node);
  const { vault, signer } = await Vault.unlock(store, options.vaultKey);
  const logins = new Logins(store, vault, host.sendRequest);
  const keyring = new Keyring(vault, logins);
  const functions = new Map<string, Capability>();
  const directory = new Directory(store, functions, {
    usedBy: (plan) => secretsUsedBy(plan, options.models),
    missing: (secrets, caller) => missingSecrets(store.db, logins, secrets, caller),
  });
  const allRows = (): Promise<RowFacts[]> => directory.catalog.all();
  const declared = (key: string): Capability | undefined => functions.get(key.toLowerCase());
  const authority = new Authority({ db: store.db, ownerKey, openDirectory, limits, declared, allRows });
  const blockParts = { db: store.db, markdown: host.markdown, limits };
  const families = blockFamilies(blockParts, directory);
  const readArticle = articleReader(families, authority, store.db);
  const upstreams = new Upstreams({ host, keyring, limits, version, named: namedUpstreams(directory) });
  const { models, observer } = options;
  const runner = createRunner({ directory, authority, host, limits, models, readArticle, upstreams });
  const dispatcher = new Dispatcher({ directory, ledger, keyring, runner, limits, observer });
  const follower = new Follower({ directory, ledger, upstreams, owner: OWNER, reportFault });
  const meaning = options.embeddings && openMeaning(options.embeddings, directory, vault, host);

  const statistics = new RunningStatistics(store);
  const workParts = { ledger, authority, directory, host };
  const capabilities = [
    ...directoryReads(directory, meaning),
    meaningStatus(meaning),
    directoryMisses(store.db),
    directoryBrowse(directory),
    ...directoryWrites(directory),
    directoryMerge(directory),
    ...importCapabilities(directory, host, limits),
    ...syncCapabilities({ directory, upstreams, follower }),
    ...upstreamCapabilities({ directory, upstreams, follower }),
    directoryTest(directory),
    grammarCapability(directory, limits),
    ...dispatchWrappers,
    ...receiptCapabilities(store.db, signer, limits, (caller, receipt) =>
      mayApprove(directory, caller, receipt),
    ),
    receiptHistory(store.db),
    receiptTree(store.db),
    receiptCheck(store.db),
    receiptReplay(store.db, authority),
    ...approvalCapabilities(dispatcher, authority, directory, ledger),
    ...auditCapabilities(ledger, signer),
    ...surveyCapabilities(store.db, statistics),
    ...objectCapabilities(directory, host.workspace, limits, families),
    ...blockCapabilities(blockParts, directory),
    ...tokenCapabilities(store, allRows),
    ...ownerCapabilities(authority),
    ...vaultCapabilities(store, vault, logins),
    ...loginCapabilities(store, vault, logins, host.sendRequest),
    metricsCapability(() => observer.metrics(upstreams.sessionCount)),
    ...systemCapabilities(host, limits),
    ...workCapabilities(workParts),
    ...options.capabilities,
  ];
  for (const each of capabilities) functions.set(functionName(each), withAuthor(each));
  await shipRows(directory, ledger, [ROUTER], STARTER_ROWS, (transaction) =>
    shipArticle(host.markdown, transaction),
  );
  await correctEffects(directory, ledger);

  await follower.correctEffects();

  const beat = async (): Promise<void> => heartbeat(store, ledger, machine, sharedKeys.marks());
  await beat();
  const stopUpkeep = startUpkeep(
    [
      { everyMs: HEARTBEAT_MS, run: beat, isDone: true },
      { everyMs: HEARTBEAT_MS, run: () => releaseAbandonedKeys(ledger) },
      { everyMs: HEARTBEAT_MS, run: () => expirePending(ledger) },
      { everyMs: HEARTBEAT_MS, run: () => reclaimExpired(ledger).then(() => reclaimRevoked(ledger)) },
      { everyMs: HEARTBEAT_MS, run: () => settleLandings(workParts) },
      { everyMs: 1000, run: () => upstreams.tidy() },
      ...(meaning ? [{ everyMs: 250, run: () => meaning.catchUp() }] : []),
      ...(options.isCommand ? [] : [{ everyMs: 60_000, run: () => statistics.keepUp() }]),
      { everyMs: HOUR_MS, run: () => store.transaction(({ db }) => forgetExpiredClaims(db)) },
      { everyMs: HOUR_MS, run: () => forgetOldKeys(store) },
      {
        everyMs: HOUR_MS,
        run: async () => retainDays && prunePayloads(ledger, secondsFromNow(-retainDays * DAY_SECONDS)),
      },
    ],
    reportFault,
  );

  const mcp = createMcpDoor({ directory, dispatcher, limits, version, reportFault });
  const checkHealth = (): Promise<unknown> => readHead(store.db);
  const room = new Room(limits);
  const door = createHttpDoor({
    room,
    authority,
    dispatcher,
    limits,
    exposure,
    capabilities,
    version,
    mcp: mcp.serve,
    directory,
    host,
    checkHealth,
    addressOf,
  });

  return {
    fetch: door.fetch,
    idle: () => room.idle().then(() => dispatcher.idle()),
    async closeUpstreams() {
      meaning?.stop();
      await Promise.all([follower.close(), upstreams.close()]);
      // The host's connections close next, and a refresh's answer may be the only copy of a rotated token.
      await logins.idle();
    },
    async close() {
      meaning?.stop();
      statistics.stop();
      await Promise.all([stopUpkeep(), mcp.close(), follower.close(), dispatcher.idle(), ledger.idle()]);
      await logins.idle();
      await retire(store, ledger).catch(reportFault);
    },
  };
}
