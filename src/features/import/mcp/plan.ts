import type { Caller } from "../../../kernel/caller.js";
import { Overtaken } from "../../../kernel/capability.js";
import { GrammarError, messageOf } from "../../../kernel/errors.js";
import { type JsonObject, objectOr } from "../../../kernel/json.js";
import type { Directory } from "../../../kernel/rows/directory.js";
import type { Draft } from "../../../kernel/rows/draft.js";
import { Import, type Noted } from "../../../kernel/rows/import.js";
import type { Transaction } from "../../../kernel/store/store.js";
import { offerOf } from "../../../kernel/syntax/mcp-offers.js";
import {
  confinedAgain,
  type Difference,
  differenceOf,
  type Entry,
  effectOfEntry,
  entriesFor,
  type Held,
  heldIn,
  isSame,
  latestOf,
  removedTools,
  type StoredUpstream,
  saveUpstream,
  sourceOf,
  type Upstream,
  wantedTools,
  weakens,
} from "./upstream.js";

export type SyncReport = Import["report"] &
  Held & {
    name: string;
    tools: number;
    asks_user: string[];
    listed: { name: string; key: string; annotations: JsonObject }[];
    pin: boolean;
    differences: Difference[];
  };

/** What a sync would do, worked out against the directory as it is. */
export interface SyncPlan {
  report: SyncReport;
  changesNothing: boolean;
  apply(transaction: Transaction): Promise<SyncReport>;
}

interface PlanOptions {
  directory: Directory;
  caller: Caller;
  /** Absent on a first import. */
  earlier?: StoredUpstream;
  overwrite?: boolean;
  /** When true, a row whose `server` was edited here goes back in the sandbox too. */
  confined?: boolean;
}

/** Brings an upstream's rows in line with the tools that it has just listed. */
export async function planSync(
  options: PlanOptions,
  upstream: Upstream,
  listed: JsonObject[],
): Promise<SyncPlan> {
  const { directory, earlier } = options;
  const { tools, skipped } = wantedTools(upstream, listed);
  const had = upstream.entries.filter(({ name, tool }) => tool && !offerOf(name)).length;
  if (had > 0 && !listed.some(({ name }) => typeof name === "string" && name !== "" && !offerOf(name))) {
    throw new GrammarError(
      "upstream_error",
      `${upstream.name} lists no tools, where it had ${had}. Its rows were kept.`,
      "Check the server's settings and sync again. To drop its rows, use `grammar sync --remove`.",
    );
  }
  const differences: Difference[] = [];
  const entries = (await entriesFor(directory, upstream, [...tools.keys()])).map((entry): Entry => {
    const { name, key, tool } = entry;
    const offered = tools.get(name) ?? null;
    // Scopes and approvals go by effect, so only the owner may weaken one, pinned or not.
    const needsApproval = upstream.pin || (offered !== null && weakens(upstream, entry, offered));
    const isHeld = needsApproval && earlier !== undefined && !isSame(tool, offered);
    // A held change is reported a second time when unpinning applies it.
    const before = isHeld || isSame(tool, offered) ? latestOf(entry) : tool;
    if (earlier && !isSame(before, offered)) differences.push(differenceOf(entry, before, offered));
    return isHeld ? { name, key, tool, held: offered } : { name, key, tool: offered };
  });
  return planRows(options, { ...withEntries(upstream, entries), has_offers: true }, differences, skipped);
}

/** Applies held changes as they were stored, without asking the upstream again. */
export function planAccept(
  options: PlanOptions,
  upstream: Upstream,
  accepted: Difference[],
): Promise<SyncPlan> {
  const keys = new Set(accepted.map(({ key }) => key));
  const entries = upstream.entries.map((entry) =>
    keys.has(entry.key) ? { name: entry.name, key: entry.key, tool: latestOf(entry) } : entry,
  );
  return planRows(options, withEntries(upstream, entries), accepted, []);
}

/** Makes the rows afresh from the tools as they were stored. */
export const planRebuild = (options: PlanOptions, upstream: Upstream): Promise<SyncPlan> =>
  planRows(options, upstream, [], []);

const withEntries = (upstream: Upstream, entries: Entry[]): Upstream => ({
  ...upstream,
  entries,
  removed: removedTools(upstream, entries),
});

async function planRows(
  { directory, caller, earlier, overwrite = false, confined }: PlanOptions,
  upstream: Upstream,
  differences: Difference[],
  unread: Noted[],
): Promise<SyncPlan> {
  const { rowOf } = await import("./row.js");
  const batch = new Import(directory, caller, sourceOf(upstream.name), overwrite);
  const { skipped } = batch.report;
  skipped.push(...unread);
  const confine = (draft: Draft): Draft => ({
    ...draft,
    server: confinedAgain(draft.server ?? null, objectOr(upstream.server).sandbox) as Draft["server"],
  });
  const keys: string[] = [];
  for (const entry of upstream.entries) {
    const { key, tool } = entry;
    if (!tool) continue;
    keys.push(key);
    const row = await rowOf(upstream, key, tool, effectOfEntry(entry)).catch((error) => {
      skipped.push({ key, reason: messageOf(error) });
    });
    if (row) await batch.orSkip(key, () => batch.planRow(row as JsonObject, confined ? confine : undefined));
  }
  await batch.planRemovals(keys);
  const tools = upstream.entries.filter((entry) => latestOf(entry) && !offerOf(entry.name)).length;
  const report = {
    name: upstream.name,
    tools,
    asks_user: upstream.entries.flatMap(({ key, tool }) => (tool?._meta ? key : [])),
    listed: upstream.entries.flatMap(({ name, key, tool }) =>
      tool ? { name, key, annotations: objectOr(tool.annotations) } : [],
    ),
    pin: upstream.pin,
    ...batch.report,
    ...heldIn(upstream),
    differences,
  };
  return {
    report,
    changesNothing:
      upstream.has_offers === earlier?.upstream.has_offers && differences.length === 0 && !batch.writesRows,
    async apply(transaction) {
      const writer = await batch.apply(transaction).catch((error) => {
        const isOutdated =
          error instanceof GrammarError && ["STALE", "exists", "not_found"].includes(error.code);
        throw isOutdated ? new Overtaken() : error;
      });
      await saveUpstream(transaction.db, upstream, earlier);
      for (const { key } of differences) await writer.forgetTest(key);
      return report;
    },
  };
}
