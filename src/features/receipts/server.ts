import { sweepHeldCalls } from "../../kernel/authority/held-calls.js";
import { HEARTBEAT_MS } from "../../kernel/ledger/nodes.js";
import { expirePending } from "../../kernel/ledger/pending.js";
import type { Services } from "../../services.js";
import { secondsFromNow } from "../../util/time.js";
import { HOUR_MS } from "../feature.js";
import { approvalCapabilities } from "./rows/approval.js";
import { auditCapabilities, prunePayloads, surveyCapabilities } from "./rows/audit.js";
import { receiptHistory, receiptTree } from "./rows/history.js";
import { receiptCapabilities, receiptCheck } from "./rows/receipts.js";
import { receiptReplay } from "./rows/replay.js";
import { receiptWait } from "./rows/wait.js";
import { RunningStatistics } from "./statistics.js";
import { heldCalls } from "./waiting.js";

const DAY_SECONDS = 24 * 60 * 60;

export function start(services: Services) {
  const { store, ledger, signer, directory, dispatcher, authority, limits, retainDays } = services;
  const { db } = store;
  const statistics = new RunningStatistics(store);
  const stopping = new AbortController();
  const prune = async (): Promise<unknown> =>
    retainDays && prunePayloads(ledger, secondsFromNow(-retainDays * DAY_SECONDS));
  return {
    rows: [
      ...receiptCapabilities(ledger.store, signer, limits, directory),
      receiptHistory(db, directory),
      receiptWait(db, stopping.signal),
      receiptTree(db),
      receiptCheck(db),
      receiptReplay(db, authority),
      ...approvalCapabilities(dispatcher, authority, directory, ledger),
      ...auditCapabilities(ledger, signer),
      ...surveyCapabilities(db, statistics),
    ],
    waiting: heldCalls(db),
    chores: [
      { everyMs: HEARTBEAT_MS, run: () => expirePending(ledger) },
      { everyMs: 1000, run: () => sweepHeldCalls(ledger) },
      { everyMs: HOUR_MS, run: prune },
      ...(services.isCommand ? [] : [{ everyMs: 60_000, run: () => statistics.keepUp() }]),
    ],
    stop() {
      statistics.stop();
      stopping.abort();
    },
  };
}
