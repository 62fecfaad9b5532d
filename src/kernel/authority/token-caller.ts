import { type Admission, type Caller, outOfScope } from "../caller.js";
import type { RowFacts } from "../row.js";
import type { Database } from "../store/store.js";
import type { RateCounter } from "./rates.js";
import { cannotSignItselfIn, rateLimited } from "./refusals.js";
import { exhausted, type Token } from "./token.js";
import { findToken, spendUse } from "./tokens.js";

/** A token read this recently, for the request that is still being admitted, need not be read again. */
const STILL_FRESH_MS = 50;

/** Whoever can have a call held can wait for it, whatever its scope and rules say. */
const WAIT = "RECEIPT_WAIT";

export interface TokenRules {
  db: Database;
  rates: RateCounter;
  /** Whether the row comes with every token. Such rows spend no use and need no approval. */
  isFree(key: string): boolean;
  /** Whether such a row counts against a rate all the same, and needs a token that has uses left. */
  isCounted(key: string): boolean;
  /** Whether the row comes, on the same terms, with a lease's token. */
  comesWithLease(key: string): boolean;
  comesWithSession(key: string): boolean;
  comesWithInvitation(key: string): boolean;
}

export class TokenCaller implements Caller {
  readonly kind = "token";
  readonly actor: string;
  readonly task?: string;
  private admitted = false;

  constructor(
    public token: Token,
    private readonly rules: TokenRules,
    private readonly via?: "url" | "session" | "page",
  ) {
    this.actor = token.record.id;
    this.task = token.task;
  }

  /** It came in a URL, where anyone may have seen it. */
  get inUrl(): boolean {
    return this.via === "url";
  }

  get inSession(): boolean {
    return this.via === "session" || this.via === "page";
  }

  /** The same token, as a browser has it. Pages' reads are not counted, which must not be a way round its limits. */
  signedIn(): TokenCaller {
    if (this.token.isCounted && !this.inSession) throw cannotSignItselfIn();
    return new TokenCaller(this.token, this.rules, "session");
  }

  /** As whom pages read. They read many rows, every few seconds, so a session's count against no `uses` or `rate`. */
  forPages(): TokenCaller {
    return this.inSession ? new TokenCaller(this.token, this.rules, "page") : this;
  }

  vaultNameFor(name: string): string {
    return this.token.vault[name] ?? name;
  }

  sees(row: RowFacts): boolean {
    return this.mayCall(row);
  }

  mayCall(row: RowFacts): boolean {
    if (this.isFree(row) && this.isDenied(row)) return false;
    if (this.isFree(row)) return !this.inUrl || (row.effect === "read" && !row.sensitive);
    return this.token.reaches(row) && !(this.inUrl && row.sensitive);
  }

  mayCallUnasked(row: RowFacts): boolean {
    return this.mayCall(row) && !this.mustAsk(row);
  }

  /** A row that comes with every token answers only to a term that gives its key or prefix, here and in `mustAsk`. */
  isDenied(row: RowFacts): boolean {
    if (row.key === WAIT) return false;
    return this.isFree(row) ? this.token.exceptsByKey(row) : this.token.excepts(row);
  }

  mustAsk(row: RowFacts): boolean {
    if (row.key === WAIT) return false;
    return this.isFree(row) ? this.token.needsApprovalByKey(row) : this.token.needsApproval(row);
  }

  async confirm(): Promise<void> {
    // One request can make many calls over a long time, and a revocation must stop the next of them.
    if (this.admitted || performance.now() - this.token.readAt > STILL_FRESH_MS) {
      this.token = (await findToken(this.rules.db, { id: this.actor })) as Token;
    }
    this.admitted = true;
    if (this.token.refusal) throw this.token.refusal;
  }

  async admit(row: RowFacts, hasWaited = false): Promise<Admission> {
    await this.confirm();
    const { token } = this;
    if (!this.mayCall(row)) throw outOfScope(row.key);
    if (this.via === "page" && row.effect === "read" && !this.mustAsk(row)) return {};
    const isFree = this.isFree(row);
    if (!isFree || this.rules.isCounted(row.key)) {
      if (token.usesLeft === 0) throw exhausted();
      if (!hasWaited) this.countAgainstRates();
    }
    if (isFree) return this.mustAsk(row) ? { needsApproval: () => true } : {};
    return {
      needsApproval: token.hasApprovalRule
        ? (other, effect) => token.needsApproval(other, effect)
        : undefined,
      spend: token.usesLeft === null ? undefined : (transaction) => spendUse(transaction, token),
    };
  }

  /** Throws unless it could make a call now. Large bodies have a count of their own, since one may never become a call. */
  admitLargeBody(): void {
    if (this.token.usesLeft === 0) throw exhausted();
    this.requireUnderRates("");
    this.countAgainstRates("bodies of ");
  }

  private isFree({ key }: RowFacts): boolean {
    if (this.token.record.invitation !== null)
      return key === WAIT ? this.token.hasApprovalRule : this.rules.comesWithInvitation(key);
    if (this.inSession && this.rules.comesWithSession(key)) return true;
    return this.rules.isFree(key) || (this.token.record.task !== null && this.rules.comesWithLease(key));
  }

  private requireUnderRates(prefix: string): void {
    for (const { id, rate } of this.token.chain) {
      const seconds = rate === null ? 0 : this.rules.rates.wait(prefix + id, rate);
      if (seconds > 0) throw rateLimited(`The token is limited to ${rate} calls a minute.`, seconds);
    }
  }

  private countAgainstRates(prefix = ""): void {
    this.requireUnderRates(prefix);
    for (const { id, rate } of this.token.chain) if (rate !== null) this.rules.rates.count(prefix + id);
  }
}

/** The caller's token, or undefined for the owner. */
export const tokenOf = (caller: Caller): Token | undefined =>
  caller instanceof TokenCaller ? caller.token : undefined;

/** Whose share of a limit a caller uses. A token shares with all that are minted from it, or minting would get it more. */
export const shareOf = (caller: Caller): string => tokenOf(caller)?.chain[0]?.id ?? caller.actor;
