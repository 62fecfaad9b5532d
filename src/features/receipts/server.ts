import { sweepHeldCalls, tokensWithHeldCalls } from "../../kernel/authority/held-calls.js";
import { earliest } from "../../kernel/chores.js";
import { HEARTBEAT_MS } from "../../kernel/ledger/nodes.js";
import { expirePending, nextExpiry } from "../../kernel/ledger/pending.js";
import type { Services } from "../../services.js";
import { pruning } from "./retention.js";
import { approvalCapabilities } from "./rows/approval.js";
import { auditCapabilities, auditReportCapabilities } from "./rows/audit.js";
import { receiptList } from "./rows/list.js";
import { receiptCapabilities, receiptCheck } from "./rows/receipts.js";
import { receiptReplay } from "./rows/replay.js";
import { receiptTree } from "./rows/tree.js";
import { receiptWait } from "./rows/wait.js";
import { RunningStatistics } from "./statistics.js";
import { heldCalls } from "./waiting.js";

export function start(services: Services) {
  const { store, ledger, signer, directory, dispatcher, authority, limits, retainDays } = services;
  const { db } = store;
  const statistics = new RunningStatistics(store);
  const stopping = new AbortController();
  return {
    rows: [
      ...receiptCapabilities(ledger.store, signer, limits, directory),
      receiptList(store, directory),
      receiptWait(db, stopping.signal),
      receiptTree(db),
      receiptCheck(db),
      receiptReplay(db, authority),
      ...approvalCapabilities(dispatcher, authority, directory, ledger),
      ...auditCapabilities(ledger, signer),
      ...auditReportCapabilities(db, statistics),
    ],
    waiting: heldCalls(db),
    chores: [
      { everyMs: HEARTBEAT_MS, run: () => expirePending(ledger), dueAt: () => nextExpiry(db) },
      {
        everyMs: 1000,
        run: () => sweepHeldCalls(ledger),
        dueAt: async () => earliest((await tokensWithHeldCalls(db)).map(({ endsAt }) => endsAt)),
      },
      ...(retainDays ? [pruning(ledger, retainDays)] : []),
      ...(services.isCommand ? [] : [{ everyMs: 60_000, run: () => statistics.keepUp() }]),
    ],
    stop() {
      statistics.stop();
      stopping.abort();
    },
  };
}
