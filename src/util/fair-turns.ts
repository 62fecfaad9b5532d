import { workTime } from "./time.js";

/** How long one party may hold the thread in a round, unless a single step takes longer. */
const SHARE_MS = 10;
/** While others keep arriving, a round lasts this many times as long as its busiest party ran. */
const ROUND_FACTOR = 5;
/** Steps that start together share a commit, whose cost shows only afterwards. */
const STEPS_AT_ONCE = 64;
/** Passes of the event loop. A step's commit comes in the pass after it, and so does a new connection's request. */
const SETTLING_PASSES = 2;

interface Party {
  usedMs: number;
  /** Steps that wait for the next round. */
  waiting: (() => void)[];
  /** Steps that wait only until the one before has run as far as it can. Unset when no step is starting. */
  following?: (() => void)[];
}

/**
 * Shares this thread in rounds, so that a party's hundred steps delay the others no more than its one. A party that
 * has used its share rests until nothing else arrives, or for four times as long as it ran. The rest matters because Node accepts
 * only one connection in each pass of its loop: with a slow step in every pass, new callers would never get in.
 */
export class FairTurns {
  private readonly parties = new Map<string, Party>();
  /** The party that is charged for the time that passes. */
  private running?: Party;
  private chargedUntil = 0;
  private roundBegan = 0;
  private mostUsedMs = 0;
  private passesSinceStart = 0;
  private passesSinceArrival = 0;
  private hasNewConnection = false;

  /** Await it before each step. Nothing is held, so a step may wait for as long as it likes. */
  take(name: string): Promise<void> | undefined {
    this.charge();
    if (this.parties.size === 0) {
      this.roundBegan = this.chargedUntil;
      setImmediate(this.afterPass);
    }
    this.passesSinceArrival = 0;
    const party = this.parties.get(name) ?? { usedMs: 0, waiting: [] };
    this.parties.set(name, party);
    // Requests that came in one packet would otherwise all be let in before the first had cost anything.
    const { following, waiting } = party;
    if (following) return new Promise((resolve) => following.push(resolve));
    if (party.usedMs >= SHARE_MS || waiting.length > 0)
      return new Promise((resolve) => waiting.push(resolve));
    party.following = [];
    process.nextTick(this.startFollowing, party);
    this.start(party);
    return undefined;
  }

  /** For a request that has not yet taken its turn, and may never: more may be waiting behind it. */
  noteArrival(): void {
    this.passesSinceArrival = 0;
  }

  noteConnection(): void {
    this.hasNewConnection = true;
    this.noteArrival();
  }

  /** For a host that drops a server and its timers but keeps this module. No pass would come for those who wait. */
  reset(): void {
    this.parties.clear();
    this.running = undefined;
  }

  private start(party: Party): void {
    this.running = party;
    this.passesSinceStart = 0;
  }

  private readonly startFollowing = (party: Party): void => {
    const next = party.following?.shift();
    if (next) this.charge();
    if (next && party.usedMs < SHARE_MS) {
      this.start(party);
      next();
      // A tick that is asked for from a promise job comes after all of the step's own jobs.
      void Promise.resolve().then(() => process.nextTick(this.startFollowing, party));
      return;
    }
    if (next) party.waiting.push(next, ...(party.following ?? []));
    party.following = undefined;
  };

  private charge(): void {
    const now = workTime();
    if (this.running) {
      this.running.usedMs += now - this.chargedUntil;
      this.mostUsedMs = Math.max(this.mostUsedMs, this.running.usedMs);
    }
    this.chargedUntil = now;
  }

  private readonly afterPass = (): void => {
    this.charge();
    if (++this.passesSinceStart >= SETTLING_PASSES) this.running = undefined;
    const isQuiet = ++this.passesSinceArrival > SETTLING_PASSES && !this.running;
    const hasRested =
      this.chargedUntil - this.roundBegan >= ROUND_FACTOR * Math.max(this.mostUsedMs, SHARE_MS);
    if (isQuiet || hasRested) this.beginRound();
    else if (this.parties.size === 1 && !this.hasNewConnection) this.forgetShortPass();
    this.hasNewConnection = false;
    if (this.parties.size > 0) setImmediate(this.afterPass);
  };

  /** Short passes of a party that is alone delay nobody, and a rest would cost it a tenth of its calls. */
  private forgetShortPass(): void {
    if (this.mostUsedMs >= SHARE_MS) return;
    this.mostUsedMs = 0;
    for (const party of this.parties.values()) party.usedMs = 0;
  }

  private beginRound(): void {
    this.roundBegan = this.chargedUntil;
    this.mostUsedMs = 0;
    this.running = undefined;
    for (const [name, party] of [...this.parties].sort(([, a], [, b]) => a.usedMs - b.usedMs)) {
      party.usedMs = 0;
      if (party.waiting.length === 0) this.parties.delete(name);
      // One callback for each, so that a step has run, and can be charged, before the next starts.
      for (let steps = Math.min(party.waiting.length, STEPS_AT_ONCE); steps > 0; steps--)
        setImmediate(() => this.startNext(party));
    }
  }

  private startNext(party: Party): void {
    this.charge();
    if (party.usedMs >= SHARE_MS) return;
    this.start(party);
    this.passesSinceArrival = 0;
    party.waiting.shift()?.();
  }
}

/** Every server in the process serves on the one thread. */
export const servingTurns = new FairTurns();
