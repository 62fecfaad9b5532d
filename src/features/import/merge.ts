import { errorOf } from "../../kernel/answer.js";
import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, stringifyJson } from "../../kernel/json.js";
import type { Effect, RowDraft } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import { stepsFirst } from "../../kernel/syntax/flow/tree.js";
import { nextTurn } from "../../util/pace.js";
import type { Origin } from "./rows/origins.js";

export type HeldSecret = { name: string; hosts: string[] };

/** The server that an import writes to: over HTTP for the command, and by its own rows from within. */
export interface Destination {
  merge(batch: JsonObject): Promise<Report>;
  putOrigin(origin: Origin): Promise<unknown>;
  row(key: string): Promise<{ hash: string } | undefined>;
  putRow(row: RowDraft & { expected_hash?: string }): Promise<unknown>;
  secrets(): Promise<HeldSecret[]>;
  setSecret(name: string, value: string, hosts: string[]): Promise<unknown>;
  progress(message: string): void;
}

/** Lets other requests have their turn, and stops if the call was cancelled. */
export async function giveWay(signal: AbortSignal): Promise<void> {
  await nextTurn();
  signal.throwIfAborted();
}

export function ownDestination(context: CallContext, directory: Directory): Destination {
  async function call<Result>(key: string, args: JsonObject = {}): Promise<Result> {
    await giveWay(context.signal);
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
    const answer = await context.call({ key, args: given });
    if (!answer.ok) throw errorOf(answer);
    return answer.result as Result;
  }
  return {
    merge: (batch) => call("DIR_MERGE", batch),
    putOrigin: (origin) => call("DIR_ORIGIN_PUT", origin),
    // Through DIR_GET, a free key would leave a failure among the receipts.
    row: async (key) => (await directory.records([key]))[0],
    putRow: (row) => call("DIR_PUT", row),
    secrets: async () => (await call<{ secrets: HeldSecret[] }>("VAULT_LIST")).secrets,
    setSecret: (name, value, hosts) => call("VAULT_SET", { name, value, hosts }),
    progress: (message) => context.progress({ message }),
  };
}

/** `effects` are the held ones that the owner accepts, by key. */
export type MergeOptions = { dryRun?: boolean; overwrite?: boolean; effects?: Record<string, Effect> };
export type SourceRow = { row: JsonObject; line?: number };
export type Noted = { key: string; reason: string; line?: number; held_effect?: Effect };
export type Report = Record<"added" | "changed" | "unchanged" | "removed", string[]> &
  Record<"kept" | "skipped", Noted[]>;

/** A batch is one transaction, which every other call waits for. */
const SMALL_BATCH = { rows: 25, bytes: 256 * 1024 };
/** In a dry run, a flow sees only the new steps that are in its own batch. */
const BATCH_WITH_FLOWS = { rows: 200, bytes: 2 * 1024 * 1024 };

export const emptyReport = (): Report => ({
  added: [],
  changed: [],
  unchanged: [],
  removed: [],
  kept: [],
  skipped: [],
});

export const acceptedIn = ({ added, changed, unchanged, kept }: Report): number =>
  added.length + changed.length + unchanged.length + kept.length;

const keyOf = ({ row }: SourceRow): string =>
  typeof row.key === "string" ? row.key.trim().toUpperCase() : "";

/**
 * Sends one source's rows through DIR_MERGE, and adds what became of them to the report. `skippedKeys` are those
 * of items that the source still has but that gave no row this time, each empty where it is unknown.
 */
export async function mergeSource(
  destination: Destination,
  options: MergeOptions,
  source: string,
  given: SourceRow[],
  report: Report,
  skippedKeys: string[] = [],
): Promise<void> {
  const byKey = indexByKey(given, report.skipped);
  const skip = (key: string, reason: string): void => {
    report.skipped.push({ key: key.toUpperCase(), reason, line: byKey.get(key.trim().toUpperCase())?.line });
  };
  const send = async (batch: SourceRow[], keys?: string[]): Promise<void> => {
    const answer = await destination.merge({
      source,
      rows: batch.map(({ row }) => row),
      keys,
      overwrite: options.overwrite,
      dry_run: options.dryRun,
      accept: options.effects,
    });
    for (const list of ["added", "changed", "unchanged", "removed"] as const)
      report[list].push(...answer[list]);
    report.kept.push(...answer.kept);
    for (const { key, reason } of answer.skipped) skip(key, reason);
  };
  // A server may have lower limits than the default, and one oversized row must not stop its neighbours.
  const sendOrSplit = (batch: SourceRow[]): Promise<void> =>
    send(batch).catch(async (error: unknown) => {
      if (!(error instanceof GrammarError) || error.code !== "too_large") throw error;
      const [only] = batch;
      if (only && batch.length === 1) return skip(keyOf(only), `${error.message} ${error.fix}`);
      await sendOrSplit(batch.slice(0, batch.length >> 1));
      await sendOrSplit(batch.slice(batch.length >> 1));
    });

  const acceptedBefore = acceptedIn(report);
  let sent = 0;
  for (const batch of batchesOf(
    stepsFirst([...byKey.values()].map(({ row }) => row)).map((row) => ({ row })),
    given.some(({ row }) => String(row.type).trim().toLowerCase() === "flow")
      ? BATCH_WITH_FLOWS
      : SMALL_BATCH,
  )) {
    await sendOrSplit(batch);
    sent += batch.length;
    destination.progress(`Importing rows: ${sent} of ${byKey.size}`);
  }
  // A source that is broken, or has a row whose key cannot be read, cannot say which rows are gone.
  const keys = [...given.map(keyOf), ...skippedKeys];
  if (acceptedIn(report) > acceptedBefore && keys.every(Boolean)) await send([], keys);
}

/** The server sees one batch at a time, so it can notice neither a key in two batches nor a keyless row's line. */
function indexByKey(rows: SourceRow[], skipped: Noted[]): Map<string, SourceRow> {
  const byKey = new Map<string, SourceRow>();
  for (const [index, item] of rows.entries()) {
    const key = keyOf(item);
    const { line } = item;
    if (key === "")
      skipped.push({ key: `row ${index + 1}`, line, reason: "It has no key. Add one, such as key: MY_ROW." });
    else if (byKey.has(key))
      skipped.push({ key, line, reason: "It appears twice. Give each row its own key." });
    else byKey.set(key, item);
  }
  return byKey;
}

function* batchesOf(rows: Iterable<SourceRow>, most: typeof SMALL_BATCH): Generator<SourceRow[]> {
  let batch: SourceRow[] = [];
  let bytes = 0;
  for (const item of rows) {
    const size = Buffer.byteLength(stringifyJson(item.row));
    if (batch.length === most.rows || (batch.length > 0 && bytes + size > most.bytes)) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(item);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}
