import type { Caller } from "../caller.js";
import { GrammarError } from "../errors.js";
import type { Database } from "../store/store.js";
import { loginNamed, loginSecret } from "../syntax/auth.js";
import { hostMatches } from "./hosts.js";
import { hasEnded } from "./oauth/login.js";
import type { Logins } from "./oauth/logins.js";
import { type Secret, Secrets, SHORTEST_KEY } from "./secrets.js";
import type { Vault } from "./vault.js";

/** The name of a value that says whose account it is, which results need and which opens nothing. */
const IDENTIFIER = /(?:^|_)(?:USER(?:NAME)?|LOGIN|E?MAIL|S?ID|ACCOUNT)$/;

/** Gives a call the secrets that its row names, from the account that its caller uses. */
export class Keyring {
  constructor(
    private readonly vault: Vault,
    private readonly logins: Logins,
  ) {}

  /** `host` is where they are bound for, to say how to set a missing one. */
  async open(names: string[], host: string | undefined, caller: Caller): Promise<Secrets> {
    const storedName = (name: string): string => caller.vaultNameFor?.(name) ?? name;
    const plain = names.filter((name) => !loginNamed(name));
    const stored = plain.length > 0 ? await this.vault.read([...new Set(plain.map(storedName))], host) : [];
    const secrets: Secret[] = plain.flatMap((name) =>
      stored
        .filter((secret) => secret.name === storedName(name))
        .map((secret) => ({ ...secret, name, storedAs: secret.name })),
    );
    for (const name of names) {
      const login = loginNamed(name);
      if (login) secrets.push({ ...(await this.logins.open(storedName(login))), name });
    }
    return new Secrets(secrets, host ? await this.keysFor(host) : []);
  }

  /** A host can give back, in any answer, a key that it was sent in another call. */
  private async keysFor(destination: string): Promise<Secret[]> {
    const url = new URL(`http://${destination}`);
    return (await this.vault.all()).filter(
      ({ name, value, hosts }) =>
        value.length >= SHORTEST_KEY &&
        !loginNamed(name) &&
        !IDENTIFIER.test(name) &&
        hosts.some((host) => hostMatches(host.replace(/:\d+$/, ""), url)),
    );
  }
}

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
