import type { Caller } from "../../../kernel/caller.js";
import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { newId } from "../../../kernel/hash.js";
import type { JsonObject } from "../../../kernel/json.js";
import type { Ledger } from "../../../kernel/ledger/ledger.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import { readSetting, setOnce } from "../../../kernel/store/settings.js";
import { upstreamId } from "../../../runners/mcp/upstream.js";
import type { Upstreams } from "../../../runners/mcp/upstreams.js";
import { Coalescer } from "../../../util/coalescer.js";
import { planRebuild, planSync, type SyncPlan } from "./plan.js";
import { allUpstreams, type StoredUpstream, targetOf } from "./upstream.js";

const SYNC_KEY = "DIR_SYNC";
const EFFECTS_CORRECTED = "mcp_effects_corrected";
const LEAST_GAP_MS = 1000;

export interface SyncParts {
  directory: Directory;
  upstreams: Upstreams;
  follower: Follower;
}

interface Parts {
  directory: Directory;
  ledger: Ledger;
  upstreams: Pick<Upstreams, "listTools" | "onMayHaveChanged">;
  /** Imported rows are the owner's, and are listed with the owner's credentials. */
  owner: Caller;
  reportFault(error: unknown): void;
}

/** Syncs an upstream in the background when it may have changed. */
export class Follower {
  /** Why each upstream's last sync on this node failed, by name. */
  readonly failures = new Map<string, string>();
  private readonly runs: Coalescer;

  constructor(private readonly parts: Parts) {
    this.runs = new Coalescer(
      (identity, signal) => this.follow(identity, signal).catch(parts.reportFault),
      LEAST_GAP_MS,
    );
    parts.upstreams.onMayHaveChanged((target) => this.runs.request(upstreamId(target)));
  }

  /** Gives the rows of an earlier version the effects that an import gives now. It asks no upstream, and keeps edits. */
  async correctEffects(): Promise<void> {
    const { directory, owner } = this.parts;
    const { store } = directory;
    if (await readSetting(store.db, EFFECTS_CORRECTED)) return;
    try {
      for (const earlier of await allUpstreams(store.db))
        await this.apply(await planRebuild({ directory, caller: owner, earlier }, earlier.upstream));
    } catch (error) {
      if (error instanceof Overtaken) return this.correctEffects();
      throw error;
    }
    await store.transaction(({ db }) => setOnce(db, EFFECTS_CORRECTED, "yes"));
  }

  close(): Promise<void> {
    return this.runs.close();
  }

  private async follow(identity: string, signal: AbortSignal): Promise<void> {
    for (const earlier of await allUpstreams(this.parts.directory.store.db)) {
      if (upstreamId(earlier.upstream) !== identity || signal.aborted) continue;
      const { name } = earlier.upstream;
      try {
        await this.sync(earlier, signal);
        this.failures.delete(name);
      } catch (error) {
        if (error instanceof Overtaken) this.runs.request(identity);
        else if (error instanceof GrammarError) this.failures.set(name, error.message);
        else if (!signal.aborted) throw error;
      }
    }
  }

  private async sync(earlier: StoredUpstream, signal: AbortSignal): Promise<void> {
    const { directory, upstreams, owner } = this.parts;
    const { upstream } = earlier;
    const tools = await upstreams.listTools(targetOf(upstream), owner, signal, "background");
    await this.apply(await planSync({ directory, caller: owner, earlier }, upstream, tools));
  }

  private async apply(plan: SyncPlan): Promise<void> {
    const { directory, ledger } = this.parts;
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
