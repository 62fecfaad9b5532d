import { now } from "../../util/time.js";
import { GrammarError } from "../errors.js";
import { parseStored } from "../json.js";
import type { Effect, RowFacts } from "../row.js";
import type { TokenRecord } from "../store/schema.js";
import { Scope } from "./scope.js";

export const MAX_GENERATIONS = 8;
const ASK_AGAIN = "Ask whoever gave you the token for a new one.";

/** From the vault name that a row writes to the one that is read in its place. */
export type VaultMap = Record<string, string>;

/** A token as its holder and its makers see it, without the secret. */
export type TokenView = Pick<
  TokenRecord,
  "id" | "name" | "parent" | "approve" | "rate" | "uses" | "uses_left" | "created_at" | "expires_at"
> & {
  scope: string[];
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
  readonly readAt = performance.now();
  readonly record: TokenRecord;
  readonly scope: Scope;
  private readonly scopes: Scope[];

  /** The root comes first, and the token itself last. */
  constructor(
    readonly chain: TokenRecord[],
    /** Under a lease, the worker that took it. The lease dies with that worker's token. */
    private readonly holder?: Token,
  ) {
    this.scopes = chain.map(({ scope }) => new Scope(parseStored<string[]>(scope)));
    this.record = chain.at(-1) as TokenRecord;
    this.scope = this.scopes.at(-1) as Scope;
  }

  reaches(row: RowFacts): boolean {
    return this.scopes.every((scope) => scope.reaches(row));
  }

  get isNarrowedToArticles(): boolean {
    return this.scopes.some(({ articles }) => articles.size > 0);
  }

  coversArticle(slug: string): boolean {
    return this.scopes.every(({ articles }) => articles.size === 0 || articles.has(slug));
  }

  needsApproval(effect: Effect): boolean {
    return effect !== "read" && this.chain.some(({ approve }) => approve === "write" || approve === effect);
  }

  get task(): string | undefined {
    return this.chain.find(({ task }) => task !== null)?.task ?? undefined;
  }

  get vault(): VaultMap {
    return parseStored<VaultMap>(this.record.vault ?? "{}");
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
    // A heartbeat can shorten a lease, so an ancestor may come to expire first.
    const [expires_at] = this.chain.flatMap((token) => token.expires_at ?? []).sort();
    if (expires_at === undefined || expires_at > now()) return undefined;
    return new GrammarError("token_expired", `The token expired at ${expires_at}.`, ASK_AGAIN);
  }

  view(): TokenView {
    const { id, name, parent, approve, rate, uses, created_at, expires_at } = this.record;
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
      approve,
      rate,
      uses,
      uses_left: this.usesLeft,
      created_at,
      expires_at,
    };
  }
}
