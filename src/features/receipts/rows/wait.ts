import { z } from "zod";
import { errorOf, failureOf } from "../../../kernel/answer.js";
import { capability } from "../../../kernel/capability.js";
import { answerOf } from "../../../kernel/dispatch/answers.js";
import { isJsonObject } from "../../../kernel/json.js";
import {
  EXAMPLE_RECEIPT,
  findReceipt,
  isPaused,
  isReaderOf,
  noSuchReceipt,
  seesOutcomeOf,
  stateOf,
  withPayloads,
} from "../../../kernel/ledger/receipts.js";
import type { ReceiptRecord } from "../../../kernel/store/schema.js";
import type { Database } from "../../../kernel/store/store.js";
import { sleep } from "../../../util/time.js";

/** MCP clients commonly give up on a call after a minute. */
const USUAL_SECONDS = 45;
const MOST_SECONDS = 3600;
/** The receipt is polled, since any node may decide it. */
const POLL_MS = 250;
const POLLS_FOR_PROGRESS = 40;

const isOpen = (record: ReceiptRecord): boolean => ["pending", "running"].includes(stateOf(record));

/** A flow that a held step stopped has already failed, and what its caller means to wait for is that step. */
async function heldCallOf(db: Database, id: string): Promise<ReceiptRecord | undefined> {
  const record = await findReceipt(db, id);
  if (!record || (record.error !== "approval_required" && !isPaused(record))) return record;
  const { output } = await withPayloads(db, record);
  return isJsonObject(output) && typeof output.step_receipt === "string"
    ? heldCallOf(db, output.step_receipt)
    : record;
}

/** The outcome of a script's held call is easily taken for that of the whole script. */
async function nextStepAfter(db: Database, record: ReceiptRecord): Promise<string | undefined> {
  if (isOpen(record)) return "It has not ended. Wait again, or go on with other work.";
  const parent = record.parent === null ? undefined : await findReceipt(db, record.parent);
  return parent && isPaused(parent)
    ? "This is one call of a script that paused. Unless you already have, send the script again, unchanged, for it to go on."
    : undefined;
}

export const receiptWait = (db: Database, stopping: AbortSignal) =>
  capability({
    key: "RECEIPT_WAIT",
    what: "Wait for the outcome of a call of yours that is pending.",
    whenToUse: "a call answered approval_required. If it is still pending afterwards, wait again.",
    args: {
      receipt: z.string().describe("the receipt's id"),
      seconds: z.number().min(0).max(MOST_SECONDS).default(USUAL_SECONDS).describe("how long at most"),
    },
    example: `${EXAMPLE_RECEIPT}|30`,
    tests: ["its state and, once it has ended, its result or failure.", "expect state != null"],
    effect: "read",
    ontology: "audit",
    access: "tokens",
    timeoutMs: MOST_SECONDS * 1000,
    routes: ["GET /api/receipts/:receipt/wait"],
    async run({ receipt, seconds }, { caller, signal, hungUp, progress }) {
      let record = await heldCallOf(db, receipt);
      if (!record || !(await seesOutcomeOf(db, caller, record))) throw noSuchReceipt(receipt);
      const { id } = record;
      // The longest wait ends just before the row's own time is up.
      const end = performance.now() + Math.min(seconds, MOST_SECONDS - 5) * 1000;
      const isWanted = (): boolean => performance.now() < end && !stopping.aborted && !hungUp?.().aborted;
      for (let polls = 1; isOpen(record) && isWanted(); polls++) {
        await sleep(POLL_MS, signal);
        if (polls % POLLS_FOR_PROGRESS === 0) progress({ message: `${id} is ${record.state}` });
        record = (await findReceipt(db, id)) as ReceiptRecord;
      }
      await caller.confirm();
      const answer =
        !isOpen(record) && isReaderOf(caller, record) ? answerOf(await withPayloads(db, record)) : undefined;
      return {
        id,
        key: record.key,
        state: stateOf(record),
        result: answer?.ok ? answer.result : undefined,
        headers: answer?.ok ? answer.headers : undefined,
        failure: answer?.ok === false ? failureOf(errorOf(answer)) : undefined,
        expires_at: record.expires_at ?? undefined,
        next: await nextStepAfter(db, record),
      };
    },
  });
