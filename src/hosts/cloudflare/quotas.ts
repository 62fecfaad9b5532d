import { GrammarError, messageOf } from "../../kernel/errors.js";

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
    "The owner can run `grammar audit prune`, or move the server with `grammar backup`.",
    { disk_full: true },
  );
}
