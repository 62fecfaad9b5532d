import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import { parseStored } from "../json.js";
import type { Effect, RowFacts } from "../row.js";
import type { AccessSecret, TokenRecord } from "../store/schema.js";
import { ApprovalRule, type Approve } from "./approval-rule.js";
import { Scope } from "./scope.js";

export const MAX_GENERATIONS = 8;
const ASK_AGAIN = "Ask whoever gave you the token for a new one.";

/** From the vault name that a row writes to the one that is read in its place. */
export type VaultMap = Record<string, string>;

/** A token as its holder and its makers see it, without the secret. */
export type TokenView = Pick<
  TokenRecord,
  "id" | "name" | "parent" | "rate" | "uses" | "uses_left" | "allowance" | "created_at" | "expires_at"
> & {
  scope: string[];
  approve: Approve | null;
  state: "active" | "revoked" | "expired" | "exhausted";
  task?: string;
  invitation?: string;
  ancestor_scopes: string[][];
  vault: VaultMap;
};

export const exhausted = (): GrammarError =>
  new GrammarError(
    "token_exhausted",
    "The token, or one that it was minted from, has no uses left.",
    ASK_AGAIN,
  );

/** A token with its ancestors, as they were when read. Every one of them limits it. */
export class Token {
  /** When it was last known to be as it is stored. */
  readAt = performance.now();
  readonly record: TokenRecord;
  readonly scope: Scope;
  private readonly scopes: Scope[];
  private readonly approvals: ApprovalRule[];

  /** The root comes first, and the token itself last. */
  constructor(
    readonly chain: TokenRecord[],
    /** Under a lease, the worker that took it. The lease dies with that worker's token. */
    readonly holder?: Token,
    /** What it was found by, if not by its own secret or id. */
    readonly access?: AccessSecret,
  ) {
    this.scopes = chain.map(({ scope }) => new Scope(parseStored<string[]>(scope)));
    this.approvals = chain.flatMap(({ approve }) => ApprovalRule.fromStored(approve) ?? []);
    this.record = chain.at(-1) as TokenRecord;
    this.scope = this.scopes.at(-1) as Scope;
  }

  reaches(row: RowFacts): boolean {
    return this.scopes.every((scope) => scope.reaches(row)) && !this.holder?.excepts(row);
  }

  /** An `except:` takes the row away, which is more than not reaching it: nobody can lend it either. */
  excepts(row: RowFacts): boolean {
    return this.scopes.some(({ excepted }) => excepted.has(row)) || this.holder?.excepts(row) === true;
  }

  /** Whether others' held calls of the row are for it to decide, though it may be unable to make them. */
  decides(row: RowFacts): boolean {
    return this.scopes.every((scope) => scope.decides(row));
  }

  exceptsByKey(row: RowFacts): boolean {
    return (
      this.scopes.some(({ excepted }) => excepted.hasKey(row.key)) || this.holder?.exceptsByKey(row) === true
    );
  }

  get isNarrowedToArticles(): boolean {
    return this.scopes.some(({ articles }) => articles.size > 0);
  }

  coversArticle(slug: string): boolean {
    return this.scopes.every(({ articles }) => articles.size === 0 || articles.has(slug));
  }

  /** Under a lease, the rows that the worker must ask for still wait. Its rule by effect is about its own calls. */
  needsApproval(row: RowFacts, effect: Effect = row.effect): boolean {
    return (
      this.approvals.some((rule) => rule.holds(row, effect)) ||
      this.holder?.needsApproval(row, "read") === true
    );
  }

  needsApprovalByKey(row: RowFacts): boolean {
    return (
      this.approvals.some((rule) => rule.holdsByKey(row)) || this.holder?.needsApprovalByKey(row) === true
    );
  }

  /** Whether any call of its can be held. */
  get hasApprovalRule(): boolean {
    return this.approvals.length > 0 || this.holder?.hasApprovalRule === true;
  }

  /** Changes when an edit changes what it reaches or asks for. */
  get permissions(): string {
    return (
      this.chain.map(({ scope, approve }) => `${scope} ${approve}`).join() + (this.holder?.permissions ?? "")
    );
  }

  /** An edit or a heartbeat can make an ancestor expire first. */
  get expiresAt(): string | null {
    return this.chain.flatMap((token) => token.expires_at ?? []).sort()[0] ?? null;
  }

  /** When it, or the worker's token that it dies with, expires. */
  get endsAt(): string | null {
    return [this.expiresAt, this.holder?.endsAt].flatMap((time) => time ?? []).sort()[0] ?? null;
  }

  get task(): string | undefined {
    return this.chain.find(({ task }) => task !== null)?.task ?? undefined;
  }

  get vault(): VaultMap {
    return parseStored<VaultMap>(this.record.vault ?? "{}");
  }

  /** Whether anything limits how many calls it makes. */
  get isCounted(): boolean {
    return this.chain.some(({ uses, rate }) => uses !== null || rate !== null);
  }

  get canMint(): boolean {
    return this.chain.length < MAX_GENERATIONS;
  }

  /** Null when nothing limits it. */
  get usesLeft(): number | null {
    const counts = this.chain.flatMap(({ uses_left }) => uses_left ?? []);
    return counts.length > 0 ? Math.min(...counts) : null;
  }

  /** Why it can no longer be used at all. */
  get refusal(): GrammarError | undefined {
    if (this.chain.some(({ revoked_at }) => revoked_at !== null))
      return new GrammarError("revoked", "The token was revoked.", ASK_AGAIN);
    if (this.holder?.refusal) return this.holder.refusal;
    const { expiresAt } = this;
    if (expiresAt === null || expiresAt > now()) return undefined;
    return new GrammarError("token_expired", `The token expired at ${expiresAt}.`, ASK_AGAIN);
  }

  view(): TokenView {
    const { id, name, parent, rate, uses, allowance, created_at } = this.record;
    const rules = this.approvals.map(({ view }) => view);
    const nearest = rules.at(-1) ?? null;
    const dead = this.refusal?.code;
    return {
      id,
      name,
      scope: this.scope.terms,
      state: dead === "revoked" ? dead : dead ? "expired" : this.usesLeft === 0 ? "exhausted" : "active",
      parent,
      task: this.task,
      invitation: this.record.invitation ?? undefined,
      ancestor_scopes: this.scopes.slice(0, -1).map(({ terms }) => terms),
      vault: this.vault,
      approve: nearest === "destructive" && rules.includes("write") ? "write" : nearest,
      rate,
      uses,
      uses_left: this.usesLeft,
      allowance,
      created_at,
      expires_at: this.expiresAt,
    };
  }
}
