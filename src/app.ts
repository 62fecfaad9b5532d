import { Authority, OWNER } from "./kernel/authority/authority.js";
import { loginCapabilities } from "./features/vault/rows/logins.js";
import { Logins } from "./kernel/vault/oauth/logins.js";
import { ownerCapabilities } from "./features/tokens/rows/owner.js";
import { SharedKeys } from "./kernel/authority/shared-keys.js";
import { tokenCapabilities } from "./features/tokens/rows/tokens.js";
import { vaultCapabilities } from "./features/vault/rows/secrets.js";
import { Keyring } from "./kernel/vault/keyring.js";
import { missingSecrets } from "./kernel/vault/missing.js";
import { Vault } from "./kernel/vault/vault.js";
import { blockCapabilities } from "./features/articles/server.js";
import { blockFamilies } from "./features/articles/families.js";
import { shipArticle } from "./features/articles/shipped.js";
import { type Capability, functionName } from "./kernel/capability.js";
import type { EmbeddingSettings } from "./kernel/host/embeddings.js";
import type { Host } from "./kernel/host/host.js";
import type { KeySource } from "./kernel/host/key-source.js";
import type { Limits } from "./kernel/limits.js";
import type { Observer } from "./kernel/host/observer.js";
import type { RowFacts } from "./kernel/row.js";
import { secondsFromNow } from "./util/time.js";
import { startUpkeep } from "./kernel/chores.js";
import { directoryBrowse } from "./features/directory/rows/browse.js";
import { Directory } from "./kernel/rows/directory.js";
import { correctEffects } from "./features/import/effect/correct.js";
import { grammarCapability } from "./features/directory/rows/grammar.js";
import { withAuthor } from "./kernel/rows/history.js";
import { openMeaning } from "./features/directory/embeddings/open.js";
import { meaningStatus } from "./features/directory/rows/embeddings.js";
import { directoryMerge } from "./features/directory/rows/merge.js";
import { directoryMisses } from "./features/directory/rows/misses.js";
import { directoryReads } from "./features/directory/rows/reads.js";
import { shipRows } from "./kernel/rows/shipped.js";
import { directoryTest } from "./features/directory/rows/test.js";
import { directoryWrites } from "./features/directory/rows/writes.js";
import { approvalCapabilities, mayApprove } from "./features/receipts/rows/approval.js";
import { Dispatcher } from "./kernel/dispatch/dispatcher.js";
import { forgetOldKeys, releaseAbandonedKeys } from "./kernel/dispatch/idempotency.js";
import { receiptReplay } from "./features/receipts/rows/replay.js";
import { dispatchWrappers } from "./features/directory/rows/dispatch.js";
import { createHttpDoor } from "./doors/http/door.js";
import type { Exposure } from "./doors/http/guard.js";
import { Room } from "./doors/http/room.js";
import { createMcpDoor } from "./doors/mcp/door.js";
import { importCapabilities } from "./features/import/rows/import.js";
import { Follower } from "./features/import/mcp/follower.js";
import { syncCapabilities } from "./features/import/rows/sync.js";
import { upstreamCapabilities } from "./features/import/rows/upstreams.js";
import { auditCapabilities } from "./features/receipts/rows/audit.js";
import { readHead } from "./kernel/ledger/chain.js";
import { receiptHistory } from "./features/receipts/rows/history.js";
import { Ledger } from "./kernel/ledger/ledger.js";
import { HEARTBEAT_MS, heartbeat, type Machine, retire } from "./kernel/ledger/nodes.js";
import { expirePending } from "./kernel/ledger/pending.js";
import { prunePayloads } from "./features/receipts/prune.js";
import { receiptCapabilities } from "./features/receipts/rows/receipts.js";
import { receiptCheck } from "./features/receipts/rows/check.js";
import { RunningStatistics } from "./features/receipts/statistics.js";
import { surveyCapabilities } from "./features/receipts/rows/survey.js";
import { receiptTree } from "./features/receipts/rows/tree.js";
import { objectCapabilities } from "./features/objects/server.js";
import { forgetExpiredClaims } from "./features/objects/claims.js";
import { articleReader } from "./runners/agent/articles.js";
import { namedUpstreams } from "./runners/mcp/named.js";
import { Upstreams } from "./runners/mcp/upstreams.js";
import { createRunner } from "./runners/runner.js";
import { secretsUsedBy } from "./runners/secrets.js";
import { migrate } from "./kernel/store/migrate.js";
import type { Store } from "./kernel/store/store.js";
import type { ModelSettings } from "./kernel/syntax/agent/model.js";
import { systemCapabilities } from "./features/system/rows.js";
import { metricsCapability } from "./features/system/metrics.js";
import { ROUTER } from "./features/system/router.js";
import { STARTER_ROWS } from "./features/system/starter-rows.js";
import { workCapabilities } from "./features/work/server.js";
import { settleLandings } from "./features/work/landing/settle.js";
import { reclaimExpired, reclaimRevoked } from "./features/work/leases.js";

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
