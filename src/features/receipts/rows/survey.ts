import { z } from "zod";
import { capability } from "../../../kernel/capability.js";
import { verifyLatest } from "../../../kernel/ledger/verify-stored.js";
import type { Database } from "../../../kernel/store/store.js";
import type { RunningStatistics } from "../statistics.js";
import { PERIODS } from "../statistics-periods.js";

/** Both cover every caller's calls. */
const SURVEY = { ontology: "audit", sensitive: true, effect: "read", timeoutMs: 120_000 } as const;

export function surveyCapabilities(db: Database, statistics: RunningStatistics) {
  return [
    capability({
      ...SURVEY,
      key: "AUDIT_STATS",
      what: "Give statistics of all calls over time: volume, failures and latency percentiles.",
      whenToUse: "you want to know how busy or slow this server has been, or which rows fail most.",
      args: { period: z.enum(PERIODS).default("day").describe("how far back") },
      example: "hour",
      tests: ["the totals, and the same for each bucket of time.", "expect length(buckets) > `0`"],
      routes: ["GET /api/work/audit/stats"],
      run: ({ period }) => statistics.read(period),
    }),
    capability({
      ...SURVEY,
      key: "AUDIT_VERIFY",
      what: "Recompute the hashes of the audit chain's latest entries and their payloads.",
      whenToUse: "you want the server to check its own log. Only a checkpoint shows a cut or rewritten one.",
      args: { last: z.int().min(1).max(100_000).default(10_000).describe("how many entries") },
      example: "100",
      tests: ["the stretch that was checked, and any fault in it.", "expect fault == null"],
      routes: ["GET /api/work/audit/verify"],
      run: ({ last }, { signal }) => verifyLatest(db, last, signal),
    }),
  ];
}
