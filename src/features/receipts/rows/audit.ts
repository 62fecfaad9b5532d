import { z } from "zod";
import { namesOfActors } from "../../../kernel/authority/names.js";
import { requireOwner } from "../../../kernel/caller.js";
import { Change, capability } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { readHead } from "../../../kernel/ledger/chain.js";
import type { Ledger } from "../../../kernel/ledger/ledger.js";
import { readableTogether } from "../../../kernel/ledger/payloads.js";
import type { Signer } from "../../../kernel/ledger/signer.js";
import type { Checkpoint } from "../../../kernel/ledger/verify.js";
import { verifyLatest } from "../../../kernel/ledger/verify.js";
import { MAX_TIMEOUT_MS } from "../../../kernel/row.js";
import type { Database } from "../../../kernel/store/store.js";
import { now } from "../../../util/time.js";
import { prunePayloads } from "../retention.js";
import type { RunningStatistics } from "../statistics.js";
import { PERIODS } from "../tally.js";
import { time } from "./list.js";

const ENTRIES_WITH_PAYLOADS = 50;

const AUDIT = { ontology: "audit", sensitive: true } as const;

export function auditCapabilities(ledger: Ledger, signer: Signer) {
  const { db } = ledger.store;
  return [
    capability({
      ...AUDIT,
      key: "AUDIT_LIST",
      what: "Read the hash-chained audit log, oldest entry first.",
      whenToUse: "you want to verify the chain, or follow what was done in order.",
      args: {
        after: z.int().min(0).default(0).describe("the seq to start after"),
        limit: z.int().min(1).max(10_000).default(1000).describe("how many entries"),
        task: z.string().optional().describe("only this task's entries"),
        cursor: z.int().min(0).optional().describe("the next of the previous page"),
        payloads: z.boolean().default(false).describe("for the owner: the entries' payloads and salts too"),
      },
      example: "0|20",
      tests: ["the head's hash and a page of entries.", "expect length(head_hash) == `64`"],
      effect: "read",
      routes: ["GET /api/work/audit"],
      access: "lease",
      secret: ["payloads"],
      async run({ after, limit: asked, task, cursor, payloads }, { caller }) {
        if (caller.task && task !== caller.task) {
          throw new GrammarError(
            "scope_mismatch",
            "A lease may read only its own task's entries.",
            `Set task to ${caller.task}.`,
          );
        }
        if (payloads) requireOwner(caller, "read other callers' arguments and results");
        const limit = payloads ? Math.min(asked, ENTRIES_WITH_PAYLOADS) : asked;
        const head = await readHead(db);
        await ledger.store.flush();
        let matching = db.selectFrom("audit").where("seq", "<=", head.seq);
        if (task) matching = matching.where("task", "=", task);
        const counted = task
          ? await matching.select(db.fn.countAll<number>().as("total")).executeTakeFirst()
          : undefined;
        const found = await matching
          .selectAll()
          .where("seq", ">", cursor ?? after)
          .orderBy("seq")
          .limit(limit + 1)
          .execute();
        const page = found.slice(0, limit).map(({ seq }) => seq);
        const seqs = payloads ? await readableTogether(db, page) : page;
        return {
          head_hash: head.hash,
          total: counted?.total ?? head.seq,
          entries: found.slice(0, seqs.length),
          payloads: payloads
            ? await db
                .selectFrom("payloads")
                .selectAll()
                .where("seq", "in", [0, ...seqs])
                .orderBy("seq")
                .execute()
            : undefined,
          next: found.length > seqs.length ? (seqs.at(-1) ?? null) : null,
        };
      },
    }),
    capability({
      ...AUDIT,
      key: "AUDIT_NAMES",
      what: "Give the names of tokens that the log or a history knows only by id.",
      whenToUse: "you want to know who an actor is.",
      args: { ids: z.array(z.string()).min(1).max(500).describe("the tokens' ids") },
      example: '["tok_0mjk2f9qz5d41402abc4b2a76b971"]',
      tests: ["the names, by id.", "expect names != null"],
      effect: "read",
      tier: "deep",
      run: async ({ ids }) => ({ names: Object.fromEntries(await namesOfActors(db, ids)) }),
    }),
    capability({
      ...AUDIT,
      key: "AUDIT_CHECKPOINT",
      what: "Sign the chain's head, to keep somewhere else.",
      whenToUse: "you want to be able to show later that the log was neither cut nor rewritten.",
      args: {},
      example: "",
      tests: ["a signed checkpoint.", "expect checkpoint.signature != null"],
      effect: "read",
      routes: ["GET /api/work/audit/checkpoint"],
      async run() {
        const { seq, hash } = await readHead(db);
        await ledger.store.flush();
        const checkpoint: Checkpoint = signer.sign({ type: "checkpoint", v: 1, seq, hash, at: now() });
        return { checkpoint };
      },
    }),
    capability({
      ...AUDIT,
      key: "AUDIT_CORRECT",
      what: "Append a correction that supersedes an earlier entry, which stays as it is.",
      whenToUse: "the log is wrong or incomplete, such as an interrupted call that is now known to have run.",
      args: {
        supersedes: z.int().min(1).describe("the earlier entry's seq"),
        note: z.string().trim().min(1).max(10_000).describe("what is true instead"),
      },
      example: "1|The upstream's own log shows that this ran.",
      tests: ["the seq superseded.", "expect supersedes != null"],
      effect: "write",
      routes: ["POST /api/work/audit/correct"],
      async run({ supersedes, note }) {
        const { seq } = await readHead(db);
        if (supersedes > seq)
          throw new GrammarError(
            "not_found",
            `There is no entry ${supersedes}: the last is ${seq}.`,
            "Find its seq with AUDIT_LIST.",
          );
        return new Change(async (_transaction, entry) => {
          entry.supersedes = supersedes;
          return { supersedes, note };
        });
      },
    }),
    capability({
      ...AUDIT,
      key: "AUDIT_PRUNE",
      what: "Delete the arguments and results of old calls. Their entries stay, and the chain still verifies.",
      whenToUse: "old payloads take too much room, or may not be kept.",
      args: { before: time.describe("prune what was recorded before this time") },
      example: "2020-01-01",
      tests: ["how many payloads were deleted.", "expect pruned >= `0`"],
      effect: "destructive",
      tier: "deep",
      reachesOutside: true,
      timeoutMs: MAX_TIMEOUT_MS,
      routes: ["POST /api/work/audit/prune"],
      run: async ({ before }) => ({
        pruned: await prunePayloads(ledger, [before, now()].sort()[0] ?? before),
      }),
    }),
  ];
}

/** These rows read every caller's calls, which can take a while. */
const LONG_READ = { ontology: "audit", sensitive: true, effect: "read", timeoutMs: 120_000 } as const;

export function auditReportCapabilities(db: Database, statistics: RunningStatistics) {
  return [
    /**
     * @reference row AUDIT_STATS
     * Gives `calls`, `failures`, `p50_ms` and `p95_ms` for the period and each of its `buckets`, and five rows as
     * `failing`. An hour has 60 buckets, a day 48 and a week 56. Every receipt but a preview counts where it began.
     * Failures are those that are `failed` or `interrupted`, except scripts that paused for approval. Times have two
     * significant figures.
     */
    capability({
      ...LONG_READ,
      key: "AUDIT_STATS",
      what: "Give statistics of all calls over time: volume, failures, latency percentiles, and each caller's share.",
      whenToUse: "you want to know how busy or slow this server has been, or which rows fail most.",
      args: { period: z.enum(PERIODS).default("day").describe("how far back") },
      example: "hour",
      tests: ["the totals, and the same for each bucket of time.", "expect length(buckets) > `0`"],
      routes: ["GET /api/work/audit/stats"],
      async run({ period }) {
        const figures = await statistics.read(period);
        const names = await namesOfActors(
          db,
          figures.actors.map(({ actor }) => actor),
        );
        return {
          ...figures,
          actors: figures.actors.map((one) => ({ ...one, name: names.get(one.actor) ?? one.actor })),
        };
      },
    }),
    /**
     * @reference row AUDIT_VERIFY
     * Checks at most 100,000 entries. Answers `from`, `through` and `fault`, which is null or `{kind, seq, message}`.
     * It takes no checkpoint, so it cannot show a chain that was cut short or rewritten.
     */
    capability({
      ...LONG_READ,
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
