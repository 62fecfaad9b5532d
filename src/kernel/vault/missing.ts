import type { Caller } from "../caller.js";
import { GrammarError } from "../errors.js";
import type { Database } from "../store/store.js";
import { loginNamed, loginSecret } from "../syntax/auth.js";
import { hasEnded } from "./oauth/login.js";
import type { Logins } from "./oauth/logins.js";

const NAMES_PER_READ = 5000;

/**
 * Those of the secrets that this caller's calls would not find, each with the vault name to set or to log in as.
 * A login that has ended is as good as none.
 */
export async function missingSecrets(
  db: Database,
  logins: Logins,
  secrets: Iterable<string>,
  caller: Caller,
): Promise<Map<string, string>> {
  const wanted = [...secrets].map((secret) => {
    const login = loginNamed(secret);
    const name = nameFor(caller, login ?? secret);
    return { secret, name, isLogin: login !== undefined, stored: login ? loginSecret(name) : name };
  });
  const held = new Set<string>();
  for (let start = 0; start < wanted.length; start += NAMES_PER_READ) {
    const names = wanted.slice(start, start + NAMES_PER_READ).map(({ stored }) => stored);
    for (const { name } of await db.selectFrom("vault").select("name").where("name", "in", names).execute())
      held.add(name);
  }
  const missing = new Map<string, string>();
  for (const { secret, name, isLogin, stored } of wanted) {
    const login = isLogin && held.has(stored) ? await logins.find(name, db) : undefined;
    if (isLogin ? !login || hasEnded(login) : !held.has(stored)) missing.set(secret, name);
  }
  return missing;
}

/** Within another token's flow some names are refused outright, which the call itself explains. */
function nameFor(caller: Caller, name: string): string {
  try {
    return caller.vaultNameFor?.(name) ?? name;
  } catch (error) {
    if (error instanceof GrammarError) return name;
    throw error;
  }
}
