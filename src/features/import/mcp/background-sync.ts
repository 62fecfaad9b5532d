import { OWNER } from "../../../kernel/authority/authority.js";
import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { newId } from "../../../kernel/hash.js";
import type { Host } from "../../../kernel/host/host.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Ledger } from "../../../kernel/ledger/ledger.js";
import type { Machines } from "../../../kernel/machines/machines.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { readSetting, setOnce } from "../../../kernel/store/queries.js";
import { upstreamId } from "../../../runners/mcp/upstream.js";
import type { Upstreams } from "../../../runners/mcp/upstreams.js";
import { Coalescer } from "../../../util/concurrency.js";
import { now } from "../../../util/time.js";
import { listingOf } from "./offers.js";
import { planRebuild, planSync, type SyncPlan } from "./plan.js";
import { allUpstreams, type StoredUpstream, targetOf } from "./upstream.js";

const SYNC_KEY = "DIR_SYNC";
const EFFECTS_CORRECTED = "mcp_effects_corrected";
const LEAST_GAP_MS = 1000;

export interface SyncServices {
  directory: Directory;
  upstreams: Upstreams;
  background: BackgroundSync;
  host: Pick<Host, "executor">;
  machines: Machines;
}

interface Dependencies {
  directory: Directory;
  ledger: Ledger;
  upstreams: Pick<Upstreams, "offerings" | "onMayHaveChanged">;
  reportFault(error: unknown): void;
}

/** Syncs an upstream when its tools may have changed. It acts as the owner, since imported rows are the owner's. */
export class BackgroundSync {
  /** Why and when each upstream's last sync on this node failed, by name. */
  readonly failures = new Map<string, { message: string; at: string }>();
  private readonly runs: Coalescer;

  constructor(private readonly dependencies: Dependencies) {
    this.runs = new Coalescer(
      (identity, signal) => this.syncMatching(identity, signal).catch(dependencies.reportFault),
      LEAST_GAP_MS,
    );
    dependencies.upstreams.onMayHaveChanged((target, list) => {
      if (list === "tools") this.runs.request(upstreamId(target));
    });
  }

  /**
   * Runs once after an upgrade, to work out the effects of imported rows again. It uses the stored tools, and
   * keeps edits.
   */
  async correctEffects(): Promise<void> {
    const { directory } = this.dependencies;
    const { store } = directory;
    if (await readSetting(store.db, EFFECTS_CORRECTED)) return;
    try {
      for (const earlier of await allUpstreams(store.db))
        await this.apply(await planRebuild({ directory, caller: OWNER, earlier }, earlier.upstream));
    } catch (error) {
      if (error instanceof Overtaken) return this.correctEffects();
      throw error;
    }
    await store.transaction(({ db }) => setOnce(db, EFFECTS_CORRECTED, "yes"));
  }

  /** Syncs the servers that were imported when only tools were relayed, so that they gain the rest without a call. */
  async addOffers(): Promise<void> {
    const { directory } = this.dependencies;
    for (const { upstream } of await allUpstreams(directory.store.db)) {
      const rows = upstream.has_offers ? [] : await directory.records(upstream.entries.map(({ key }) => key));
      // One whose rows are all switched off stays off.
      if (rows.some(({ enabled }) => enabled)) this.runs.request(upstreamId(upstream));
    }
  }

  noteFailure(name: string, { message }: GrammarError): void {
    this.failures.set(name, { message, at: now() });
  }

  close(): Promise<void> {
    return this.runs.close();
  }

  private async syncMatching(identity: string, signal: AbortSignal): Promise<void> {
    for (const earlier of await allUpstreams(this.dependencies.directory.store.db)) {
      if (upstreamId(earlier.upstream) !== identity || signal.aborted) continue;
      const { name } = earlier.upstream;
      try {
        await this.sync(earlier, signal);
        this.failures.delete(name);
      } catch (error) {
        if (error instanceof Overtaken) this.runs.request(identity);
        else if (error instanceof GrammarError) this.noteFailure(name, error);
        else if (!signal.aborted) throw error;
      }
    }
  }

  private async sync(earlier: StoredUpstream, signal: AbortSignal): Promise<void> {
    const { directory, upstreams } = this.dependencies;
    const { upstream } = earlier;
    const tools = listingOf(await upstreams.offerings(targetOf(upstream), OWNER, signal, "background"));
    await this.apply(await planSync({ directory, caller: OWNER, earlier }, upstream, tools));
  }

  private async apply(plan: SyncPlan): Promise<void> {
    const { directory, ledger } = this.dependencies;
    if (plan.changesNothing) return;
    const row_hash = (await directory.catalog.find(SYNC_KEY))?.hash ?? null;
    const links = {
      parent: null,
      task: null,
      replay_of: null,
      repairs: null,
      lent_by: null,
      preview: 0 as const,
    };
    const call = { id: newId("inv"), key: SYNC_KEY, row_hash, actor: "server", ...links };
    const args: JsonObject = { name: plan.report.name };
    await directory.store.transaction(async (transaction) => {
      const output = await plan.apply(transaction);
      await ledger.recordIn(transaction, [{ call, isFirst: true, input: { args }, state: "ok", output }]);
    });
  }
}
