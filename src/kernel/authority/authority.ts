import { LRUCache } from "lru-cache";
import { now } from "../../util/time.js";
import { type Caller, NOTHING_CONFIRMED, OWNER_ACTOR } from "../caller.js";
import { type Capability, comesWithEveryToken } from "../capability.js";
import type { GrammarError } from "../errors.js";
import type { KeySource } from "../host/host.js";
import type { Limits } from "../limits.js";
import type { RowFacts } from "../row.js";
import type { Store } from "../store/store.js";
import type { Allowances } from "./allowances.js";
import { OwnerKey } from "./owner.js";
import { networkOf, RateCounter } from "./rates.js";
import { noCredential, rateLimited, spentLink, staleAccess, unauthorized, unfitForUrl } from "./refusals.js";
import { Sessions } from "./sessions.js";
import type { Token } from "./token.js";
import { TokenCaller, type TokenRules } from "./token-caller.js";
import { createTokenReader, findToken, looksLikeToken } from "./tokens.js";

const URL_TOKEN_MS = 60 * 60 * 1000;

/** What a request presents, and where. MCP clients can send only Bearer, so there it may be the owner key. */
export type Credential =
  | { in: "x-terminal-key" | "bearer" | "mcp-bearer" | "body" | "url" | "link"; value: string }
  | { in: "cookie"; value: string; proof: string };

/** A refused request keeps its caller only when the refusal should have a receipt. */
export type Identity = { caller: Caller; refusal?: GrammarError };

export interface AuthorityParts {
  store: Store;
  ownerKey: KeySource;
  /** Directory reads need no credential. */
  openDirectory: boolean;
  limits: Limits;
  allowances: Pick<Allowances, "countRefusal">;
  /** The declaration of one of the server's own rows. */
  declared(key: string): Capability | undefined;
  allRows(): Promise<RowFacts[]>;
}

export const OWNER: Caller = {
  kind: "owner",
  actor: OWNER_ACTOR,
  sees: () => true,
  mayCall: () => true,
  mayCallUnasked: () => true,
  confirm: () => {},
  admit: () => ({}),
};

/** Decides who a request comes from, and so what it may do. */
export class Authority {
  readonly ownerKey: OwnerKey;
  readonly sessions: Sessions;
  readonly anonymous: Caller;
  private readonly rules: TokenRules;
  private readonly failures = new RateCounter();
  private readonly keylessWrites = new RateCounter();
  private readonly keylessBodies = new RateCounter();
  private readonly ownerAddresses = new LRUCache<string, true>({ max: 1000 });
  private readonly readToken: (secret: string) => Promise<Token | undefined>;

  constructor(private readonly parts: AuthorityParts) {
    const { store, declared, openDirectory } = parts;
    const { db } = store;
    const accessTo = (key: string): Capability["access"] => declared(key)?.access;
    this.ownerKey = new OwnerKey(parts.ownerKey);
    this.readToken = createTokenReader(store);
    this.sessions = new Sessions(this.ownerKey);
    this.rules = {
      db,
      rates: new RateCounter(),
      isFree: (key) => comesWithEveryToken(declared(key)),
      isCounted: (key) => accessTo(key) === "unspent_tokens",
      comesWithLease: (key) => accessTo(key) === "lease",
      comesWithSession: (key) => accessTo(key) === "session",
      comesWithInvitation: (key) => accessTo(key) === "visitors" && declared(key)?.effect === "read",
    };
    const mayCall = ({ key }: RowFacts): boolean =>
      accessTo(key) === "visitors" ||
      accessTo(key) === "anyone" ||
      (accessTo(key) === "directory_readers" && openDirectory);
    const admit = (row: RowFacts): object => {
      if (!mayCall(row)) throw noCredential();
      return {};
    };
    this.anonymous = {
      kind: "anonymous",
      actor: "anonymous",
      sees: () => openDirectory,
      mayCall,
      mayCallUnasked: mayCall,
      confirm: () => {},
      admit,
    };
  }

  /** Whether a limit by the minute is counting. The counts are only in memory, so that no stranger can cause a write. */
  get isCounting(): boolean {
    const counters = [this.rules.rates, this.failures, this.keylessWrites, this.keylessBodies];
    return counters.some(({ hasOpenWindow }) => hasOpenWindow);
  }

  /** A request with no credential is anonymous; one with a wrong credential is refused. */
  async identify(credential: Credential | undefined, address: string): Promise<Identity> {
    if (!credential) return { caller: this.visitor(address) };
    const { value, in: place } = credential;
    const { db } = this.parts.store;
    if (place === "cookie") {
      const caller = await this.signedIn(await this.sessions.provenActorOf(db, value, credential.proof));
      // A browser keeps sending a dead cookie, which should leave it a visitor and no worse.
      return { caller: caller ?? this.visitor(address) };
    }
    if (place === "link") {
      const caller = await this.signedIn(await this.sessions.actorOf(db, "link", value));
      return caller ? { caller } : this.fail(address, spentLink());
    }
    if (looksLikeToken(value)) {
      if (place === "x-terminal-key")
        return this.fail(
          address,
          unauthorized("A token goes in Authorization: Bearer, not in x-terminal-key."),
        );
      const token = await this.readToken(value);
      if (token) return this.identifyToken(token, place === "url", address);
    }
    if (!this.isOwnerKey(value, address)) {
      return this.fail(
        address,
        unauthorized(
          place === "x-terminal-key" ? "That is not this server's owner key." : "The token is not known.",
        ),
      );
    }
    if (place !== "x-terminal-key" && place !== "mcp-bearer") {
      return this.fail(
        address,
        unauthorized("Here the owner key goes in the x-terminal-key header, and nowhere else."),
      );
    }
    this.ownerAddresses.set(address, true);
    return { caller: OWNER };
  }

  /** A session or a link lives no longer than the token that it stands for. */
  private async signedIn(actor: string | undefined): Promise<Caller | undefined> {
    if (actor === OWNER_ACTOR) return OWNER;
    const token = actor && (await findToken(this.parts.store.db, { id: actor }));
    return token && !token.refusal ? new TokenCaller(token, this.rules, "session") : undefined;
  }

  /** A write counts even if it is then refused, since checking it is most of its cost. */
  visitor(address: string): Caller {
    const admit: Caller["admit"] = (row) => {
      const admission = this.anonymous.admit(row);
      if (row.effect !== "read") this.countKeyless(this.keylessWrites, address);
      return admission;
    };
    return { ...this.anonymous, admit };
  }

  /**
   * Throws unless an address may have a body parsed that nobody has vouched for. Gives a function that takes it off
   * the count, for when the body turns out to hold a good token.
   */
  admitKeylessBody(address: string): () => void {
    this.countKeyless(this.keylessBodies, address);
    return () => this.keylessBodies.uncount(networkOf(address));
  }

  private countKeyless(counter: RateCounter, address: string): void {
    const perMinute = this.parts.limits.keyless_writes_per_minute;
    const seconds = counter.wait(networkOf(address), perMinute);
    if (seconds > 0)
      throw rateLimited(`This address is over the limit keyless_writes_per_minute (${perMinute}).`, seconds);
    counter.count(networkOf(address));
  }

  /**
   * A strong key is always checked, so a misconfigured agent cannot lock the owner out. A guessable one is not,
   * from an address that keeps failing and has never had it.
   */
  private isOwnerKey(text: string, address: string): boolean {
    const isGuessing =
      this.ownerKey.isGuessable && this.secondsToWait(address) > 0 && !this.ownerAddresses.has(address);
    return !isGuessing && this.ownerKey.matches(text);
  }

  /** The caller that the ledger knows by this name, with the authority that it has now. */
  async callerNamed(actor: string): Promise<Caller> {
    if (actor === OWNER.actor) return { ...OWNER, confirmedOnly: NOTHING_CONFIRMED };
    const token = await findToken(this.parts.store.db, { id: actor });
    return token ? new TokenCaller(token, this.rules) : this.anonymous;
  }

  private async identifyToken(token: Token, inUrl: boolean, address: string): Promise<Identity> {
    const { access } = token;
    // Expiry is routine, and only a 401 makes a client refresh or log in again, so these never count towards a 429.
    if (access && access.expires_at <= now()) return { caller: this.anonymous, refusal: staleAccess() };
    const caller = new TokenCaller(token, this.rules, inUrl ? "url" : undefined);
    const refusal = token.refusal ?? (inUrl ? await this.refusalInUrl(token) : undefined);
    if (!refusal) return { caller };
    if (this.parts.allowances.countRefusal(caller.actor)) return { caller, refusal };
    return access ? { caller: this.anonymous, refusal } : this.fail(address, refusal);
  }

  private async refusalInUrl({ record, scope }: Token): Promise<GrammarError | undefined> {
    if (record.invitation !== null) return undefined;
    if (!record.expires_at || Date.parse(record.expires_at) - Date.parse(record.created_at) > URL_TOKEN_MS) {
      return unfitForUrl("it lasts more than an hour");
    }
    if (scope.isBroad) return unfitForUrl("its scope is broad");
    const sensitive = (await this.parts.allRows()).find((row) => row.sensitive && scope.named.has(row.key));
    return sensitive && unfitForUrl(`it reaches ${sensitive.key}, which is sensitive`);
  }

  /** For a door that checks a credential of its own. Gives the refusal to answer with. */
  countFailure(address: string, refusal: GrammarError): GrammarError {
    return this.fail(address, refusal).refusal ?? refusal;
  }

  /** Failures are counted in memory and never stored. */
  private fail(address: string, refusal: GrammarError): Identity {
    const seconds = this.secondsToWait(address);
    this.failures.count(networkOf(address));
    const tooMany = `Too many wrong credentials have come from this address. ${refusal.message}`;
    return { caller: this.anonymous, refusal: seconds > 0 ? rateLimited(tooMany, seconds) : refusal };
  }

  private secondsToWait(address: string): number {
    return this.failures.wait(networkOf(address), this.parts.limits.auth_failures_per_minute);
  }
}
