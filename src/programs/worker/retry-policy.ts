/** Abnormal exits in a row before a task is suspected of causing them. */
const STRIKES = 3;
/** Rate limits that one task may meet while others get through. Past that, its output probably only resembles a rate limit. */
const LONE_LIMITS = 8;
/** With the default first delay, these waits add up to about twelve hours. */
const LIMIT_ROUNDS = 50;
/** A command that gives its task back each time would otherwise be handed it all night. */
const MAX_LOSSES = 5;
const LIMIT_FACTOR = 4;
const LONGEST_FACTOR = 60;

export type Decision =
  | { action: "wait"; ms: number }
  /** Either the task or everything is broken, and only another task can show which. */
  | { action: "compare" }
  | { action: "set_aside" }
  | { action: "stop" };

type Streak = { strikes: number; loneLimits: number; cleanAtFirst?: number; cleanAtLimit?: number };

/** Decides whether to wait, give up or stop after an abnormal exit, by comparing with the run's other tasks. */
export class RetryPolicy {
  cleanExits = 0;
  /** No command starts before this time. It is by `performance.now()`, since the time of day can step. */
  pausedUntil = 0;
  private limitRounds = 0;
  private readonly streaks = new Map<string, Streak>();
  private readonly losses = new Map<string, number>();

  constructor(private readonly firstDelayMs: number) {}

  clean(task: string): void {
    this.cleanExits++;
    this.limitRounds = 0;
    this.forget(task);
  }

  forget(task: string): void {
    this.streaks.delete(task);
  }

  lost(task: string): void {
    this.losses.set(task, (this.losses.get(task) ?? 0) + 1);
  }

  /** True once, so that the owner's retry starts the count again. */
  keepsComingBack(task: string): boolean {
    return (this.losses.get(task) ?? 0) >= MAX_LOSSES && this.losses.delete(task);
  }

  /** `cleanAtStart` is `cleanExits` as it was when the attempt began. */
  abnormal(task: string, isRateLimit: boolean, cleanAtStart: number): Decision {
    const streak = this.streaks.get(task) ?? { strikes: 0, loneLimits: 0 };
    this.streaks.set(task, streak);
    if (isRateLimit) return this.limited(streak);
    streak.cleanAtFirst ??= this.cleanExits;
    if (++streak.strikes < STRIKES) return { action: "wait", ms: this.delay(2 ** (streak.strikes - 1)) };
    return { action: cleanAtStart > streak.cleanAtFirst ? "set_aside" : "compare" };
  }

  private limited(streak: Streak): Decision {
    if (this.cleanExits > (streak.cleanAtLimit ?? this.cleanExits)) streak.loneLimits++;
    streak.cleanAtLimit = this.cleanExits;
    if (streak.loneLimits >= LONE_LIMITS) return { action: "set_aside" };
    // Commands that meet the same limit together share one wait.
    if (performance.now() >= this.pausedUntil) {
      if (this.limitRounds >= LIMIT_ROUNDS) return { action: "stop" };
      this.pausedUntil = performance.now() + this.delay(LIMIT_FACTOR * 2 ** this.limitRounds++);
    }
    return { action: "wait", ms: this.pausedUntil - performance.now() + Math.random() * this.firstDelayMs };
  }

  private delay(factor: number): number {
    return this.firstDelayMs * Math.min(factor, LONGEST_FACTOR) * (1 + Math.random() / 4);
  }
}
