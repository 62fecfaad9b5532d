import type { Token } from "../../kernel/authority/token.js";
import type { Database } from "../../kernel/store/store.js";

/**
 * Of these tokens, those that a person may sign in with. A lease, an invitation and a client's login each serve one
 * purpose, and so does all that they mint.
 */
export async function personalAmong(db: Database, tokens: Token[]): Promise<Token[]> {
  const plain = tokens.filter(({ chain }) =>
    chain.every(({ task, invitation }) => task === null && invitation === null),
  );
  const ids = [...new Set(plain.flatMap(({ chain }) => chain.map(({ id }) => id)))];
  // A client's login is opened only by access secrets, and keeps its latest for good.
  const opened = db.selectFrom("access_secrets").select("token").distinct();
  const logins = ids.length > 0 ? await opened.where("token", "in", ids).execute() : [];
  const granted = new Set(logins.map(({ token }) => token));
  return plain.filter(({ chain }) => !chain.some(({ id }) => granted.has(id)));
}
