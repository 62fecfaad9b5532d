import { type Json, type JsonObject, objectOr, parseStored } from "../json.js";
import type { Effect } from "../row.js";
import type { ReceiptRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";
import { findReceipt, isPaused, type StoredCall, stateOf } from "./receipts.js";

/** A receipt as lists show it. */
export type ReceiptSummary = Pick<
  ReceiptRecord,
  "id" | "key" | "actor" | "state" | "error" | "at" | "ms" | "parent" | "task" | "seq"
> & {
  actor_name?: string;
  preview?: true;
  /** The call succeeded, and its answer was that the work handed in does not pass. */
  refused?: true;
  /** A script that stopped at a call which needs approval. Its state is `failed`. */
  paused?: true;
  expires_at?: string;
};

/** What a model used. */
export type Usage = {
  model: string;
  turns: number;
  input_tokens: number;
  output_tokens: number;
  estimated?: true;
};

type ReceiptDetails = Pick<ReceiptRecord, "row_hash" | "replay_of" | "repairs"> & {
  machine?: string;
  lent_by?: string;
  usage?: Usage;
  args: Json;
  /** What a pending call will send once it is approved. */
  request?: Json;
  /** For a failed call, the failure. */
  result: Json;
  headers?: JsonObject;
  withheld?: true;
  truncated?: true;
  pruned?: true;
  children: string[];
  replayer?: string;
  replayed_by: string[];
  repaired_by: string[];
  /** The states of its replays and repairs, and of the call that it replays or repairs, by id. */
  linked_states?: Record<string, ReceiptRecord["state"] | "paused">;
};

/** One receipt. Another caller's has none of the details, nor has a `lent` one, which ran on another's authority. */
export type ReceiptView = ReceiptSummary &
  Partial<ReceiptDetails> & {
    lent?: true;
    /** It waits, and the reader may approve it. */
    decidable?: true;
    /** For one who may approve it, what its row is, and whether a script made the call. */
    about?: { what: string; effect: Effect; by_script?: true };
    /** It waits, but this row, its own or a step's, has changed or gone since, so it cannot run. */
    changed?: string;
  };

/** The code of a call of SCRIPT_RUN, if the reader was given it. */
export function codeOf({ key, args }: ReceiptView): string | undefined {
  const { code } = objectOr(args);
  return key === "SCRIPT_RUN" && typeof code === "string" ? code : undefined;
}

export function summaryOf(record: ReceiptRecord): ReceiptSummary {
  const { id, key, actor, error, at, ms, parent, task, seq, expires_at } = record;
  return {
    id,
    key,
    actor,
    state: stateOf(record),
    preview: record.preview ? true : undefined,
    paused: isPaused(record) || undefined,
    error: isPaused(record) ? "approval_required" : error,
    at,
    ms,
    parent,
    task,
    seq,
    expires_at: expires_at ?? undefined,
  };
}

/**
 * Marks the submissions that were refused. Only an accepted one sees its task complete while it runs, which the chain
 * still shows once payloads are pruned.
 */
export async function withVerdicts<Summary extends ReceiptSummary>(
  db: Database,
  summaries: Summary[],
): Promise<Summary[]> {
  const judged = summaries.filter(
    ({ key, state, preview }) => key === "WORK_SUBMIT" && state === "ok" && !preview,
  );
  if (judged.length === 0) return summaries;
  const refused = await db
    .selectFrom("receipts")
    .select("id")
    .where(
      "id",
      "in",
      judged.map(({ id }) => id),
    )
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("audit")
            .select("audit.seq")
            .whereRef("audit.task", "=", "receipts.task")
            .whereRef("audit.seq", ">=", "receipts.first_seq")
            .whereRef("audit.seq", "<=", "receipts.seq")
            .where("audit.action", "=", "task_completed"),
        ),
      ),
    )
    .execute();
  const ids = new Set(refused.map(({ id }) => id));
  return summaries.map((summary) => (ids.has(summary.id) ? { ...summary, refused: true } : summary));
}

/** A receipt's state for people. A preview ran nothing and a refusal completed nothing, so neither reads "ok". */
export function labelOfState({ state, preview, refused, paused }: ReceiptSummary): string {
  if (paused) return "paused";
  return refused ? "refused" : preview && state === "ok" ? "preview" : state;
}

export async function receiptView(
  db: Database,
  { record, input, output = null, headers }: StoredCall,
  mostLinks = Number.MAX_SAFE_INTEGER,
): Promise<ReceiptSummary & ReceiptDetails> {
  const receipts = db.selectFrom("receipts").selectAll().orderBy("first_seq").limit(mostLinks);
  // A preview neither mends a call nor makes it again.
  const real = receipts.where("preview", "<=", record.preview);
  const children = await receipts.where("parent", "=", record.id).execute();
  const replays = await real.where("replay_of", "=", record.id).execute();
  const repairs = await real.where("repairs", "=", record.id).execute();
  const earlier = await Promise.all(
    [record.replay_of, record.repairs].map((id) => id && findReceipt(db, id)),
  );
  const others = [...earlier, ...replays, ...repairs].filter((other) => !!other);
  const linked = others.map(summaryOf);
  const idsOf = (records: ReceiptRecord[]): string[] => records.map(({ id }) => id);
  const isPending = record.state === "pending";
  return {
    ...summaryOf(record),
    row_hash: record.row_hash,
    machine: input?.machine,
    lent_by: record.lent_by ?? undefined,
    usage: record.usage === null ? undefined : parseStored<Usage>(record.usage),
    args: input?.args ?? null,
    request: isPending ? output : undefined,
    result: isPending ? null : output,
    headers,
    withheld: input?.withheld,
    truncated: input?.truncated,
    pruned: input ? undefined : true,
    children: idsOf(children),
    replay_of: record.replay_of,
    replayer: input?.replayer,
    replayed_by: idsOf(replays),
    repairs: record.repairs,
    repaired_by: idsOf(repairs),
    linked_states:
      linked.length > 0
        ? Object.fromEntries(linked.map(({ id, state, paused }) => [id, paused ? "paused" : state]))
        : undefined,
  };
}
