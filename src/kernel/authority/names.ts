import type { TokenRecord } from "../store/schema.js";
import type { Database } from "../store/store.js";

const MOST_NAMESAKES = 500;
/** How the ledger itself names callers. */
const ACTOR = /^(?:owner|server|anonymous|tok_.*)$/i;

/** What lists call a token. Any holder can mint and name one, so a name that could pass for another caller shows its id. */
export function labelOfToken({ id, name, parent }: Pick<TokenRecord, "id" | "name" | "parent">): string {
  const [label, shortId] = [name?.replace(/[\s\p{Cc}]+/gu, " ").trim(), `tok_…${id.slice(-6)}`];
  if (!label) return shortId;
  return parent !== null || ACTOR.test(label) ? `${label} (${shortId})` : label;
}

/** The labels of those actors that are tokens with a name, by id. */
export async function namesOfActors(db: Database, actors: string[]): Promise<Map<string, string>> {
  const ids = [...new Set(actors)].filter((actor) => actor.startsWith("tok_"));
  if (ids.length === 0) return new Map();
  const tokens = await db
    .selectFrom("tokens")
    .select(["id", "name", "parent"])
    .where("id", "in", ids)
    .execute();
  return new Map(tokens.filter(({ name }) => name?.trim()).map((token) => [token.id, labelOfToken(token)]));
}

/** The actors that a filter means. A client that was connected again has had several tokens under one name. */
export async function actorsCalled(db: Database, name: string): Promise<string[]> {
  if (ACTOR.test(name)) return [name];
  const named = await db
    .selectFrom("tokens")
    .select("id")
    .where("name", "=", name)
    .orderBy("id", "desc")
    .limit(MOST_NAMESAKES)
    .execute();
  return named.length > 0 ? named.map(({ id }) => id) : [name];
}
