import type { Token } from "../../kernel/authority/token.js";
import { findToken, looksLikeToken, withAncestors } from "../../kernel/authority/tokens.js";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError, quoted } from "../../kernel/errors.js";
import type { Database } from "../../kernel/store/store.js";

const MOST_NAMESAKES = 500;

/** The caller's own token, or one that was minted from it, by its id, its secret or, while it is alive, its name. */
export async function tokenBeneath(db: Database, caller: Caller, named: string): Promise<Token> {
  const isCallers = ({ chain }: Token): boolean =>
    caller.kind === "owner" || chain.some(({ id }) => id === caller.actor);
  const token = await findToken(db, looksLikeToken(named) ? { secret: named } : { id: named });
  if (token && isCallers(token)) return token;
  const records = await db
    .selectFrom("tokens")
    .selectAll()
    .where("name", "=", named)
    .where("revoked_at", "is", null)
    .limit(MOST_NAMESAKES)
    .execute();
  const [only, other] = (await withAncestors(db, records)).filter((one) => isCallers(one) && !one.refusal);
  if (only && !other) return only;
  if (only && other)
    throw new GrammarError(
      "bad_arguments",
      `More than one token is named ${quoted(named)}.`,
      `Give the id of the one that you mean, such as ${only.record.id} or ${other.record.id}.`,
      { argument: "id" },
    );
  throw new GrammarError(
    "not_found",
    `You have no token with the id or name ${quoted(named, 12)}.`,
    "Find its id, which starts tok_, with TOKEN_LIST.",
  );
}
