import { sleep } from "../../../util/time.js";
import { GrammarError } from "../../errors.js";
import { randomHex } from "../../hash.js";
import type { SendRequest } from "../../host/host.js";
import { parseStored } from "../../json.js";
import type { Database, Store } from "../../store/store.js";
import { loginSecret } from "../../syntax/auth.js";
import type { Secret } from "../secrets.js";
import type { Vault } from "../vault.js";
import { askToLogIn, type Grant, REQUEST_MS, requestTokens } from "./grants.js";
import { canRefresh, hasEnded, hasPassed, type Login, type Tokens } from "./login.js";

/** Longer than a token request can take, so a claim runs out only when its process has died. */
const CLAIM_MS = REQUEST_MS + 10_000;
const POLL_MS = 100;
const SAVE_ATTEMPTS = 5;
/** Requests on one MCP session share their secrets, so a 401 this soon after a renewal is for the earlier token. */
const SETTLING_MS = 5000;
const RECENT_TOKENS = 3;

type Stored = Login & { hosts: string[] };

/** The vault's OAuth logins, kept fresh. A refresh token is used once, however many calls and processes want it. */
export class Logins {
  private readonly refreshing = new Map<string, Promise<Tokens>>();
  private readonly recent = new Map<string, string[]>();
  /** The outcomes of refreshes that the database has not yet taken. One may hold the only copy of a token. */
  private readonly unsaved = new Set<() => Promise<unknown>>();

  constructor(
    private readonly store: Store,
    private readonly vault: Vault,
    private readonly send: SendRequest,
    private readonly node: string,
  ) {}

  async find(name: string, db: Database = this.store.db): Promise<Stored | undefined> {
    const [secret] = await this.vault.find([loginSecret(name)], db);
    return secret && { ...parseStored<Login>(secret.value), hosts: secret.hosts };
  }

  put(db: Database, name: string, { hosts, ...login }: Stored): Promise<void> {
    return this.vault.put(db, { name: loginSecret(name), value: JSON.stringify(login), hosts });
  }

  /** The login's access token, as a secret. Nothing else of a login ever reaches a call. */
  async open(name: string): Promise<Omit<Secret, "name">> {
    const login = await this.find(name);
    if (!login) throw noLogin(name, `Nobody has logged in as ${name}.`);
    if (!login.tokens || hasEnded(login)) throw ended(name);
    let tokens = login.tokens;
    if (hasPassed(tokens.refreshAt) && canRefresh(login)) {
      tokens = await this.refresh(name, login.id, tokens).catch((error: unknown) => {
        // The provider may be down for a moment, and the token still has a little time.
        if (hasPassed(tokens.expiresAt)) throw error;
        return tokens;
      });
    }
    let settledAt = 0;
    const renew = async (): Promise<string> => {
      if (performance.now() >= settledAt) {
        tokens = await this.refresh(name, login.id, tokens);
        settledAt = performance.now() + SETTLING_MS;
      }
      return this.handOut(name, tokens);
    };
    return {
      value: this.handOut(name, tokens),
      otherValues: () => this.recent.get(name) ?? [],
      hosts: login.hosts,
      storedAs: `${loginSecret(name)}#${login.id}`,
      login: name,
      renew: canRefresh(login) ? renew : undefined,
    };
  }

  /** Resolves when no refresh is under way. One may outlast the call that began it. */
  async idle(): Promise<void> {
    await Promise.allSettled(this.refreshing.values());
  }

  get hasUnsaved(): boolean {
    return this.unsaved.size > 0;
  }

  async save(): Promise<void> {
    for (const store of this.unsaved) {
      await store();
      this.unsaved.delete(store);
    }
  }

  private handOut(name: string, { access }: Tokens): string {
    const recent = this.recent.get(name) ?? [];
    if (!recent.includes(access)) this.recent.set(name, [...recent, access].slice(-RECENT_TOKENS));
    return access;
  }

  private refresh(name: string, id: string, stale: Tokens): Promise<Tokens> {
    const running =
      this.refreshing.get(stale.version) ??
      this.replace(name, id, stale).finally(() => this.refreshing.delete(stale.version));
    this.refreshing.set(stale.version, running);
    return running;
  }

  private async replace(name: string, id: string, stale: Tokens): Promise<Tokens> {
    const isNewer = ({ version, expiresAt }: Tokens): boolean =>
      version !== stale.version && !hasPassed(expiresAt);
    let watched: { id?: string; since: number } | undefined;
    for (;;) {
      await this.save();
      const login = await this.find(name);
      if (login?.id !== id) throw noLogin(name, `The login ${name} was removed or replaced during the call.`);
      const { tokens } = login;
      if (!tokens) throw ended(name);
      if (isNewer(tokens)) return tokens;
      const claim = { id: randomHex(8), until: Date.now() + CLAIM_MS, node: this.node };
      if (!watched || watched.id !== login.claim?.id)
        watched = { id: login.claim?.id, since: performance.now() };
      // After the clock has stepped back, a dead server's claim would seem to last that much longer.
      const isOver = performance.now() - watched.since > CLAIM_MS || (await this.isGone(login.claim?.node));
      const outlived = isOver ? watched.id : undefined;
      const isFree = (now: Login): boolean =>
        now.tokens?.version === tokens.version &&
        (hasPassed(now.claim?.until ?? 0) || now.claim?.id === outlived);
      if (isFree(login) && (await this.claim(name, isFree, claim)))
        return this.spend(name, { ...login, claim }, tokens);
      await sleep(POLL_MS);
    }
  }

  private claim(
    name: string,
    isFree: (login: Login) => boolean,
    claim: NonNullable<Login["claim"]>,
  ): Promise<boolean> {
    return this.amend(name, isFree, { claim }).catch((error: unknown) => {
      // The commit may have gone through all the same, and calls would then wait for nobody.
      this.unsaved.add(() => this.amend(name, (now) => now.claim?.id === claim.id, { claim: undefined }));
      throw error;
    });
  }

  private async isGone(node: string | undefined): Promise<boolean> {
    if (node === undefined || node === this.node) return false;
    return !(await this.store.db.selectFrom("nodes").select("id").where("id", "=", node).executeTakeFirst());
  }

  /** Uses the grant, under a claim. The outcome is stored before any call sees it. */
  private async spend(name: string, login: Login, old: Tokens): Promise<Tokens> {
    const grant: Grant =
      login.request.client_credentials || !old.refresh
        ? { grant_type: "client_credentials", scope: login.scope }
        : { grant_type: "refresh_token", refresh_token: old.refresh };
    const tokens = await requestTokens(this.send, name, login, grant).catch(async (error: unknown) => {
      const isDead =
        error instanceof GrammarError &&
        error.details.oauth_error === "invalid_grant" &&
        grant.grant_type === "refresh_token";
      const isMine = (now: Login): boolean => now.claim?.id === login.claim?.id;
      this.unsaved.add(() =>
        this.amend(name, isMine, { claim: undefined, tokens: isDead ? undefined : old }),
      );
      await this.save();
      throw error;
    });
    // If the claim ran out meanwhile, another node has tried the spent token and taken the login for ended.
    const hasNoNewer = (now: Login): boolean =>
      now.id === login.id && (!now.tokens || now.tokens.version === old.version);
    this.unsaved.add(() => this.amend(name, hasNoNewer, { claim: undefined, tokens }));
    for (let attempt = 1; ; attempt++) {
      try {
        await this.save();
        return tokens;
      } catch (error) {
        // The old refresh token is spent, so the new one is worth waiting for the database.
        if (attempt === SAVE_ATTEMPTS) throw error;
        await sleep(POLL_MS * 2 ** attempt);
      }
    }
  }

  /** Changes the login if it is still as expected, and says whether it was. A deleted one stays deleted. */
  private amend(
    name: string,
    isExpected: (login: Login) => boolean,
    change: Partial<Login>,
  ): Promise<boolean> {
    return this.store.transaction(async ({ db }) => {
      await this.vault.excludeWriters(db);
      const login = await this.find(name, db);
      if (!login || !isExpected(login)) return false;
      await this.put(db, name, { ...login, ...change });
      return true;
    });
  }
}

const noLogin = (name: string, message: string): GrammarError =>
  new GrammarError("unavailable", message, askToLogIn(name), { login: name });

const ended = (name: string): GrammarError => noLogin(name, `The login ${name} has expired or was revoked.`);
