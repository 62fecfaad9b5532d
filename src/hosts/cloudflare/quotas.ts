import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Disk } from "../../kernel/store/store.js";
import type { Storage } from "./platform.js";

/** The platform's errors have no codes, only these words. */
const FREE_PLAN = /Exceeded allowed (.+?) in Durable Objects free tier/i;
const FULL = /SQLITE_FULL/;

/** The error to show when Cloudflare refuses for want of quota. Any other is given back as it is. */
export function explainQuota(error: unknown): unknown {
  const message = messageOf(error);
  const [, quota] = FREE_PLAN.exec(message) ?? [];
  if (quota) {
    return new GrammarError(
      "unavailable",
      `This server has used up what Cloudflare's free plan allows: ${quota}.`,
      "Daily allowances start again at 00:00 UTC. The owner can also move the account to the Workers Paid plan.",
    );
  }
  if (!FULL.test(message)) return error;
  return new GrammarError(
    "unavailable",
    "The server's database is as large as Cloudflare allows.",
    "The owner can try `grammar audit prune`. On the free plan, moving the account to Workers Paid makes room.",
    { disk_full: true },
  );
}

/** Stops calls short of the platform's own limit, since pruning, revoking and a backup must all write. */
export function diskOf({ sql }: Storage, maximum: number): Disk {
  const isFull = (): boolean => sql.databaseSize >= maximum;
  return {
    isFull,
    measure: isFull,
    refusal: () =>
      new GrammarError(
        "unavailable",
        `The server's database has reached the limit durable_object_bytes (${maximum}), so it takes no calls that it would have to record.`,
        "The owner can run `grammar audit prune` or `grammar backup`, or on the Workers Paid plan raise it with --limit durable_object_bytes=N.",
        { disk_full: true },
      ),
  };
}
