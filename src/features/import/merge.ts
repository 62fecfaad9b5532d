import { errorOf } from "../../kernel/answer.js";
import type { RowArguments, RowKey, RowResult } from "../../kernel/capability.js";
import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { type JsonObject, stringifyJson } from "../../kernel/json.js";
import type { Effect, RowDraft } from "../../kernel/row.js";
import type { Directory } from "../../kernel/rows/directory.js";
import type { Noted } from "../../kernel/rows/import.js";
import { stepsFirst } from "../../kernel/syntax/flow/tree.js";
import { nextTurn } from "../../util/time.js";
import type { Origin } from "./rows/origins.js";

/** `effects` are the weaker effects that the owner has accepted, by key. */
export type MergeOptions = { dryRun?: boolean; overwrite?: boolean; effects?: Record<string, Effect> };
type SourceRow = { row: JsonObject; line?: number };
/** A row that was kept or skipped, with its line in the file if it came from one. */
export type RowNote = Noted & { line?: number };
export type Report = Record<"added" | "changed" | "unchanged" | "removed", string[]> &
  Record<"kept" | "skipped", RowNote[]>;

/** The server that an import writes to. A command reaches it over HTTP, and an import row by nested calls. */
export interface Destination {
  merge(batch: RowArguments<"DIR_MERGE">): Promise<RowResult<"DIR_MERGE">>;
  putOrigin(origin: Origin): Promise<unknown>;
  row(key: string): Promise<{ hash: string } | undefined>;
  putRow(row: RowDraft & { expected_hash?: string }): Promise<unknown>;
  secrets(): Promise<RowResult<"VAULT_LIST">["secrets"]>;
  setSecret(name: string, value: string, hosts: string[]): Promise<unknown>;
  progress(message: string): void;
}

/** This server, as the destination of one of its own import rows. */
export function ownDestination(context: CallContext, directory: Directory): Destination {
  async function call<Key extends RowKey>(key: Key, args: RowArguments<Key>): Promise<RowResult<Key>> {
    await nextTurn();
    context.signal.throwIfAborted();
    const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== undefined));
    const answer = await context.call({ key, args: given as JsonObject });
    if (!answer.ok) throw errorOf(answer);
    return answer.result as RowResult<Key>;
  }
  return {
    merge: (batch) => call("DIR_MERGE", batch),
    putOrigin: (origin) => call("DIR_ORIGIN_PUT", origin),
    // Read directly, since DIR_GET would leave a failed receipt for a key that is not yet taken.
    row: async (key) => (await directory.records([key]))[0],
    putRow: (row) => call("DIR_PUT", row),
    secrets: async () => (await call("VAULT_LIST", {})).secrets,
    setSecret: (name, value, hosts) => call("VAULT_SET", { name, value, hosts }),
    progress: (message) => context.progress({ message }),
  };
}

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
 * Sends one source's rows through DIR_MERGE, and adds what became of them to the report. `skippedKeys` belong
 * to items that are still in the source but gave no row this time. An unknown key is an empty string.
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

/** Skips rows with no key or a repeated one. The server cannot, since it sees one batch at a time and no lines. */
function indexByKey(rows: SourceRow[], skipped: RowNote[]): Map<string, SourceRow> {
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
