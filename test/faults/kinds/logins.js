import { RECOVERY_MS, within } from "../client.js";
import { startProvider } from "../provider.js";

const CALLBACK = "http://127.0.0.1/callback";

/**
 * The vault's logins at a provider that rotates refresh tokens. A server that dies between the provider's rotation
 * and its own commit takes the only copy of the new token with it, and the vault can only send the old one again.
 * So a token may be sent twice only if the server that sent it was killed before anything used the answer. A lenient
 * provider's login then goes on, and a strict one's ends with an answer that says to log in again.
 */
export class Logins {
  logins = [
    { name: "LENIENT", isLenient: true, askedSince: [] },
    { name: "STRICT", isLenient: false, askedSince: [] },
  ];
  counts = { calls: 0, refreshes: 0, answersLost: 0, endedByStrictProvider: 0 };
  wrongReuses = [];
  callers = this.logins.map((login) => [() => this.use(login), 200]);

  constructor(rig) {
    this.rig = rig;
  }

  async prepare() {
    const { client, random, moments, undo } = this.rig;
    this.provider = await startProvider({
      random,
      onRefresh: ({ login }) => {
        this.counts.refreshes++;
        moments.emit("vaultLogins", login.server);
        // A refresh can outlast its call, so it is from any server that was asked since the last success.
        return { login: login.name, senders: [...login.askedSince] };
      },
      onReuse: ({ isUsed, note: { login, senders } }) => {
        this.counts.answersLost++;
        if (isUsed || !senders.some(({ killed }) => killed)) this.wrongReuses.push({ login, isUsed });
      },
    });
    undo.push(this.provider.close);
    for (const login of this.logins) {
      await this.logIn(login);
      await client.setUp("DIR_PUT", {
        key: login.name,
        type: "http",
        target: `GET ${this.provider.url}/me`,
        auth: `oauth:${login.name}`,
        timeout_ms: 5000,
        content: "# WHAT: Call the harness's provider.\n# ARGS: none\n",
      });
    }
  }

  get hasSucceeded() {
    return this.counts.refreshes > 0 && this.counts.calls > 0;
  }

  async logIn(login) {
    const { client } = this.rig;
    const { name, isLenient } = login;
    const { url } = this.provider;
    const begun = await client.call("VAULT_LOGIN", {
      name,
      authorization_url: `${url}/authorize`,
      token_url: `${url}/token`,
      client_id: "harness",
      redirect_uri: CALLBACK,
      hosts: [new URL(url).host],
    });
    if (!begun.ok) return;
    const grant = { login, isLenient };
    const state = new URL(begun.result.url).searchParams.get("state");
    const callback = `${CALLBACK}?${new URLSearchParams({ state, code: this.provider.consent(grant) })}`;
    if ((await client.call("VAULT_LOGIN_FINISH", { name, ticket: begun.result.ticket, callback })).ok)
      login.grant = grant;
  }

  /** Whether the call succeeded. The owner logs in again when told to, and only a strict provider may cause that. */
  async use(login) {
    const { client, problems } = this.rig;
    if (!login.grant) await this.logIn(login);
    if (!login.grant) return false;
    const onSend = (server) => {
      login.server = server;
      login.askedSince.push(server.child);
    };
    const answer = await client.call(login.name, [], { onSend });
    if (answer.ok) {
      this.counts.calls++;
      login.askedSince = [];
    } else if (answer.fix?.startsWith("Ask the owner to run: grammar login")) {
      if (login.grant.hasEnded && !login.isLenient) this.counts.endedByStrictProvider++;
      else problems.push(`The login ${login.name} was lost: ${JSON.stringify(answer)}`);
      login.grant = undefined;
    }
    return answer.ok;
  }

  async settle() {
    for (const login of this.logins)
      if (!(await within(RECOVERY_MS, () => this.use(login), 100)))
        this.rig.problems.push(`The login ${login.name} neither works nor asks for the owner.`);
  }

  check({ none }) {
    none("Refresh tokens sent again, though the first answer was not lost to a kill", this.wrongReuses);
    return this.counts;
  }
}
