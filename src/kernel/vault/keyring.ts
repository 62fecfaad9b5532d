import type { Caller } from "../caller.js";
import { loginNamed } from "../syntax/auth.js";
import { hostMatches } from "./hosts.js";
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
  private async keysFor(hostname: string): Promise<Secret[]> {
    const url = new URL(`http://${hostname}`);
    return (await this.vault.all()).filter(
      ({ name, value, hosts }) =>
        value.length >= SHORTEST_KEY &&
        !loginNamed(name) &&
        !IDENTIFIER.test(name) &&
        hosts.some((host) => hostMatches(host.replace(/:\d+$/, ""), url)),
    );
  }
}
