import { createHttpDoor } from "./doors/http/door.js";
import type { Exposure } from "./doors/http/host-guard.js";
import { LoadLimiter } from "./doors/http/load-limiter.js";
import { createMcpDoor } from "./doors/mcp/door.js";
import { HOUR_MS } from "./features/feature.js";
import { FEATURES } from "./features/index.js";
import { SharedKeys } from "./kernel/authority/shared-keys.js";
import { type Capability, functionName } from "./kernel/capability.js";
import type { Chore } from "./kernel/chores.js";
import { forgetOldKeys, releaseAbandonedKeys } from "./kernel/dispatch/idempotency.js";
import type { Socket, SocketListener } from "./kernel/host/socket.js";
import { HEARTBEAT_MS, heartbeat, interruptEarlierCalls, NodeWatch, retire } from "./kernel/ledger/nodes.js";
import { indexSaving } from "./kernel/rows/catalog.js";
import { readShipped, shipRows, withoutTakenKeys } from "./kernel/rows/shipped.js";
import { migrate } from "./kernel/store/migrate.js";
import { createServices, type ServiceOptions } from "./services.js";

/**
 * @reference format Differences from the published grammar
 * This server implements "The build grammar", which describes the system at miscsubjects.com in six shapes: rows,
 * documentation blocks, one invocation with four spellings, search, writes by hash, and work that tests decide. It
 * keeps that page's field names, labels, tags and routes. It shares no code with that system, and has not been run
 * against it.
 *
 * | Published | Here | Why |
 * |---|---|---|
 * | A Cloudflare Worker with a D1 database | Node with SQLite or PostgreSQL, or a Worker with a Durable Object. The row is still called `D1_QUERY` | On Node it needs no account, and can start MCP servers, tests and git. D1 has no transaction that reads and then writes, which each entry of the audit chain needs |
 * | Rows of type `fn`, `http`, `agent` and `flow` | Also `mcp` | Many tools exist only as MCP servers, whose sessions and processes an `http` row cannot describe |
 * | Arguments by position only, joined with `\|` | The same `body`, or typed `args` by name | Real operations have many optional and nested arguments, and any value may hold a pipe |
 * | `/api/dispatch` takes `x-terminal-key`, and refuses Bearer | A token is Bearer everywhere. The owner key keeps `x-terminal-key`, and only MCP takes it as Bearer too | Each agent can hold one narrow credential, however it connects |
 * | Whole rows are read with no credential | Only on loopback or with `--public-directory`, and without targets, `auth`, templates or last responses | These show a team's internal addresses and data, and are not needed to choose a row |
 * | An unfiltered list returns the whole directory | Lists come in pages, and an MCP client sees a few tools and searches for the rest | No single request should fill a model's context |
 * | About 1,500 rows for its owner's systems | The server's own rows and two samples | A directory is only useful with your tools in it |
 *
 * The published page leaves these open, so another implementation may differ: the syntax of flows and of `expect`
 * lines, escapes, the form of answers, errors and audit entries, how an MCP client logs in, a row's `effect`,
 * approvals, and the `merged` text in a `STALE` answer.
 */
export interface AppOptions extends ServiceOptions {
  exposure: Exposure;
  addressOf(bindings: unknown): string;
  /** Further `fn` rows, from a program that embeds the server. */
  capabilities: Capability[];
}

export interface App {
  capabilities: Capability[];
  fetch(request: Request, bindings?: object): Response | Promise<Response>;
  /** For the host to schedule. */
  chores: Chore[];
  /** Whether it is at work, or a limit by the minute is counting. Until then, a host must not let it sleep. */
  isBusy(): boolean;
  /** Takes back a labelled socket after a sleep. One that gets no listener should be closed. */
  resumeSocket(label: string, socket: Socket): Promise<SocketListener | undefined>;
  /** Ends the calls that only wait for a user or a change, and resolves when the rest have been answered. */
  idle(): Promise<void>;
  /** Ends background work and the upstream MCP servers, and with them the calls that still wait on one. */
  stop(): Promise<void>;
  /** Follows `stop`, once the host's own connections have closed. */
  close(stopChores: () => Promise<void>): Promise<void>;
}

/** The whole server, on any host: the services, then each feature, then the doors. */
export async function createApp(options: AppOptions): Promise<App> {
  const { store, node, ownerKey, vaultKey, exposure, addressOf } = options;
  const { reportFault } = options.host;
  await migrate(store);
  // Before the vault is unlocked, which may seal it under a key that running nodes lack.
  const sharedKeys = new SharedKeys(node, { owner: ownerKey, vault: vaultKey }, options.isCommand);
  if (!node.isAlone) await sharedKeys.join(store);
  const services = await createServices(options);
  const { directory, ledger, dispatcher, upstreams, logins, machines, authority } = services;
  const { totals } = services.allowances;

  const modules = await Promise.all(FEATURES.flatMap((feature) => feature.server?.() ?? []));
  const features = modules.map(({ start }) => start(services));
  const ownRows = features.flatMap(({ rows }) => rows);
  const capabilities = [...ownRows, ...options.capabilities];
  const shipped = [...capabilities, ...features.flatMap(({ otherRows = [] }) => otherRows)];
  const stored = await readShipped(
    directory,
    shipped.map(({ key }) => key),
  );
  for (const declared of [...withoutTakenKeys(directory, ownRows, stored), ...options.capabilities])
    services.functions.set(functionName(declared), declared);
  for (const family of features.flatMap(({ families = [] }) => families))
    services.families.set(family.prefix, family);
  services.waiting.push(...features.flatMap(({ waiting }) => waiting ?? []));
  await shipRows(directory, ledger, features, stored);
  for (const { prepare } of features) await prepare?.();

  const watch = new NodeWatch(node);
  let canWrite = true;
  const beat = async (): Promise<void> => {
    try {
      await (node.isAlone
        ? interruptEarlierCalls(store, ledger)
        : heartbeat(store, ledger, watch, sharedKeys.marks()));
      canWrite = true;
    } catch (error) {
      canWrite = false;
      throw error;
    }
  };
  // A node that is alone has no others to tell, so it serves reads even while it cannot write.
  await (node.isAlone ? beat().catch(reportFault) : beat());

  const limiter = new LoadLimiter(options.limits);
  const resourceKinds = features.flatMap(({ resources = [] }) => resources);
  const mcp = createMcpDoor({ ...services, resourceKinds });
  const routes = features.flatMap(({ addRoutes }) => addRoutes ?? []);
  const door = createHttpDoor({
    ...services,
    limiter,
    canWrite: () => canWrite,
    exposure,
    addressOf,
    capabilities,
    routes,
    pages: FEATURES.flatMap(({ pages }) => pages ?? []),
    mcp: mcp.serve,
  });

  return {
    capabilities,
    fetch: door.fetch,
    chores: [
      { everyMs: HEARTBEAT_MS, run: beat, isDone: true, keepsAwake: () => ledger.unfinished.size > 0 },
      { everyMs: HEARTBEAT_MS, run: () => releaseAbandonedKeys(ledger) },
      { everyMs: HOUR_MS, run: () => forgetOldKeys(store) },
      { everyMs: 1000, run: () => totals.sync(), isDone: true, keepsAwake: () => totals.hasUnsaved },
      { everyMs: HOUR_MS, run: () => totals.forgetOldDays() },
      { everyMs: 1000, run: () => logins.save(), keepsAwake: () => logins.hasUnsaved },
      { everyMs: 1000, run: () => upstreams.tidy(), keepsAwake: () => upstreams.sessionCount > 0 },
      mcp.chore,
      ...(options.isCommand ? [] : [indexSaving(directory.catalog)]),
      ...features.flatMap(({ chores = [] }) => chores),
    ],
    isBusy: () => limiter.isBusy || dispatcher.isBusy || machines.isBusy || authority.isCounting,
    resumeSocket: (label, socket) => machines.resume(label, socket),
    async idle() {
      await mcp.stopWaiting();
      await limiter.idle();
      await dispatcher.idle();
    },
    async stop() {
      await Promise.all([...features.map(({ stop }) => stop?.()), upstreams.close()]);
      await machines.close();
      // The host's connections close next, and a refresh's answer may be the only copy of a rotated token.
      await logins.idle();
    },
    async close(stopChores) {
      await Promise.all([
        stopChores().then(mcp.close),
        dispatcher.idle().then(() => directory.catalog.close()),
      ]);
      await logins.idle();
      await logins.save().catch(reportFault);
      await totals.save().catch(reportFault);
      await retire(store, ledger).catch(reportFault);
    },
  };
}
