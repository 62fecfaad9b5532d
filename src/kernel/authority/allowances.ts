import { sizeText } from "../../util/wording.js";
import type { Caller } from "../caller.js";
import { GrammarError } from "../errors.js";
import { sha256 } from "../hash.js";
import type { LimitName, Limits } from "../limits.js";
import type { TokenRecord } from "../store/schema.js";
import type { Store } from "../store/store.js";
import { DailyTotals, secondsUntilTomorrow } from "./daily-totals.js";
import { networkOf } from "./rates.js";
import type { Token } from "./token.js";
import { tokenOf } from "./token-caller.js";

const ALL_VISITORS = "visitors";
/** In a day: enough to show the owner who is being refused, and too few to fill a disk. */
const RECORDED_REFUSALS = 20;

/**
 * A runaway child uses up its parent's allowance too, and the parent must still be able to end it. DISPATCH has no
 * receipt of its own, and the call that it hands on is checked in turn.
 */
const ALWAYS_RUN = new Set(["TOKEN_REVOKE", "SESSION_END", "DISPATCH"]);
/** What the owner needs in order to sign in, stop a caller and make room. */
const OWNERS_ON_FULL_DISK = new Set([
  "AUDIT_PRUNE",
  "OWNER_KEY_ROTATE",
  "RECEIPT_DENY",
  "SESSION_LINK",
  "SESSION_REVOKE",
  "SESSION_START",
]);

export const runsWithoutRoom = (key: string, caller: Caller): boolean =>
  ALWAYS_RUN.has(key) || (caller.kind === "owner" && OWNERS_ON_FULL_DISK.has(key));

/** One total that a call's bytes are added to, and the most that it may reach in a day. */
export interface Account {
  name: string;
  maximum: number;
  /** The server's limit that sets the maximum, unless a token's own allowance does. */
  limit?: LimitName;
  /** Whose it is, as the subject of a refusal. */
  holder: string;
}

/** `allowance_left` is the least that the token or any above it has left today. */
export type StorageUse = { stored_today: number; allowance_left: number };

/** Decides whether there is room for a call: in the daily allowances that it counts against, and on the disk. */
export class Allowances {
  readonly totals: DailyTotals;

  constructor(
    private readonly store: Store,
    private readonly limits: Limits,
  ) {
    this.totals = new DailyTotals(store);
  }

  /** The owner has none. */
  accountsOf(caller: Caller, address = ""): Account[] | undefined {
    const token = tokenOf(caller);
    if (token) return this.accountsOfToken(token);
    if (caller.kind === "owner") return undefined;
    return [
      // Four digits of a hash tell visitors apart well enough, and are too few to give an address away.
      this.limited(
        `visitor ${sha256(networkOf(address)).slice(0, 4)}`,
        "visitor_bytes_per_day",
        "This address",
      ),
      this.limited(ALL_VISITORS, "all_visitors_bytes_per_day", "The server's visitors"),
    ];
  }

  charge(accounts: Account[], bytes: number): void {
    for (const { name } of accounts) this.totals.add(name, bytes);
  }

  /** Only a call's start is refused. One that has started is recorded whole, and may pass the allowance. */
  requireRoom(accounts: Account[] | undefined): void {
    if (this.store.disk?.isFull()) throw this.store.disk.refusal();
    const full = this.firstFull(accounts);
    if (full) throw usedUp(full);
  }

  /** Whether to record a refusal, which this counts. Without room, receipts of refusals would be a way to store more. */
  takeRefusal(accounts: Account[] | undefined): boolean {
    if (this.store.disk?.isFull()) return false;
    const full = this.firstFull(accounts);
    return !full || this.countRefusal(`full ${full.name}`);
  }

  /** Whether one more refusal under this name may be recorded today. The count is stored, so no restart resets it. */
  countRefusal(name: string): boolean {
    const account = `refusals of ${name}`;
    if (this.totals.of(account) >= RECORDED_REFUSALS) return false;
    this.totals.add(account, 1);
    return true;
  }

  useOf(token: Token): StorageUse {
    const left = this.accountsOfToken(token).map(({ name, maximum }) => maximum - this.totals.of(name));
    return { stored_today: this.totals.of(token.record.id), allowance_left: Math.max(0, Math.min(...left)) };
  }

  useOfVisitors(): StorageUse {
    const stored_today = this.totals.of(ALL_VISITORS);
    return {
      stored_today,
      allowance_left: Math.max(0, this.limits.all_visitors_bytes_per_day - stored_today),
    };
  }

  private firstFull(accounts: Account[] | undefined): Account | undefined {
    return accounts?.find(({ name, maximum }) => this.totals.of(name) >= maximum);
  }

  /** A lease counts against its worker too, who could otherwise get a fresh allowance with each one. */
  private accountsOfToken({ chain, holder }: Token): Account[] {
    const accounts = chain.map((record) => this.accountOf(record));
    // A spent token can still read its receipts, and each such read has a receipt.
    const spent = chain.find(({ uses_left }) => uses_left === 0);
    if (spent)
      accounts.push(
        this.limited(`spent ${spent.id}`, "visitor_bytes_per_day", "Since its last use, the token"),
      );
    if (!holder) return accounts;
    const workers = this.accountsOfToken(holder).filter(({ name }) => !name.startsWith("spent "));
    return [...accounts, ...workers.filter(({ name }) => !chain.some(({ id }) => id === name))];
  }

  private accountOf({ id, allowance, invitation, parent }: TokenRecord): Account {
    if (invitation !== null) return this.limited(id, "visitor_bytes_per_day", "The invitation");
    const holder = `The token ${id}, with those minted from it,`;
    if (allowance === null && parent === null) return this.limited(id, "token_bytes_per_day", holder);
    return { name: id, maximum: allowance ?? Number.POSITIVE_INFINITY, holder };
  }

  private limited(name: string, limit: LimitName, holder: string): Account {
    return { name, maximum: this.limits[limit], limit, holder };
  }
}

function usedUp({ name, maximum, limit, holder }: Account): GrammarError {
  const raise =
    !limit || limit === "token_bytes_per_day"
      ? `grammar token edit ${name} --allowance SIZE`
      : `--limit ${limit}=N`;
  return new GrammarError(
    "rate_limited",
    `${holder} used up today's storage allowance of ${sizeText(maximum)}.`,
    `Ask the owner to raise it with ${raise}, or wait until 00:00 UTC.`,
    { limit: limit ?? "allowance", maximum, retry_after: secondsUntilTomorrow() },
  );
}
