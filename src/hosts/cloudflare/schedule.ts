import type { Chore } from "../../kernel/chores.js";
import type { Storage } from "./platform.js";
import type { ObjectStore } from "./store/store.js";

const TICK_MS = 250;
/** After this long with no request and no write, each chore gets its last run before a sleep. */
const QUIET_MS = 1000;
/** For a chore that failed, or that ran and is still due. */
const RETRY_MS = 5 * 60_000;
/** Timers do not stop the platform from dropping an object 70 s after its last event. A rate's minute needs no alarm. */
const LONGEST_WITHOUT_EVENT_MS = 63_000;

interface ScheduleParts {
  storage: Storage;
  store: ObjectStore;
  chores: Chore[];
  isBusy(): boolean;
  onTick(): void;
  reportFault(error: unknown): void;
}

interface Entry {
  chore: Chore;
  /** Something has happened since it last began. */
  isOwed: boolean;
  beganAt: number;
  running?: Promise<void>;
}

/**
 * Runs the chores of an object that sleeps. A timer prevents sleep, so there is one only while a chore is owed or
 * something in memory must last. What the clock alone will bring is left to the object's one alarm.
 *
 * A chore runs after a wake, an alarm or a write: at its interval while writes go on, and once more when they stop. A
 * wake that finds nothing due writes nothing. The object's memory is lost ten seconds after its last timer, so:
 * - It stays awake for counts by the minute (a token's rate, wrong credentials, writes without a key), since storing
 *   them would let a stranger cause writes. A deploy or a crash starts them again, as on Node.
 * - It stays awake for upstream MCP sessions until they are idle, and for running calls, questions to a user, MCP
 *   clients' streams and subscriptions, and a notice's retries. Most coding agents listen for as long as they are
 *   connected, which reads about two rows a second. To stay awake it sets an alarm about once a minute.
 * - Daily allowances and counts of refusals are saved within a second, and before any sleep.
 * - OAuth codes and logins, sessions and what has been notified are stored, or sealed and held by the caller.
 * - The platform holds machines' sockets and answers their pings. A silent machine is found before a request, or while
 *   a call runs, from the time of its last ping.
 * - The index, embeddings and statistics are loaded again when needed. Metrics and upstreams' last errors start afresh.
 *
 * There is no heartbeat: a dead object's calls are marked `interrupted` at the next start, before any answer.
 */
export class Schedule {
  private readonly entries: Entry[];
  private timer?: ReturnType<typeof setInterval>;
  private eventAt = Date.now();
  private activeAt = Date.now();
  private writes = 0;

  private constructor(
    private readonly parts: ScheduleParts,
    private alarmAt: number | null,
  ) {
    this.entries = parts.chores.map((chore) => ({
      chore,
      isOwed: true,
      beganAt: chore.isDone ? Date.now() : 0,
    }));
    this.noteEvent();
  }

  static async start(parts: ScheduleParts): Promise<Schedule> {
    const alarmAt = await parts.storage.getAlarm();
    // One that is overdue may never come.
    return new Schedule(parts, alarmAt !== null && alarmAt > Date.now() ? alarmAt : null);
  }

  /** Call it at each event, and when a request has been answered. Only a write makes the chores owed. */
  noteEvent(): void {
    this.eventAt = Date.now();
    this.timer ??= setInterval(() => this.tick(), TICK_MS);
  }

  /** Each chore then says afresh when it is due. */
  async onAlarm(): Promise<void> {
    this.alarmAt = null;
    this.noteEvent();
    this.oweAll();
    await Promise.all(this.entries.map((entry) => this.run(entry)));
  }

  /** For good. */
  async stop(): Promise<void> {
    // It stays set, so that no event starts another.
    this.noteEvent();
    clearInterval(this.timer);
    await Promise.all(this.entries.map(({ running }) => running));
  }

  private tick(): void {
    const { storage, isBusy, onTick } = this.parts;
    onTick();
    const [{ writes } = { writes: 0 }] = storage.sql.exec<{ writes: number }>(
      "select total_changes() as writes",
    );
    if (writes !== this.writes) this.oweAll();
    this.writes = writes;
    const now = Date.now();
    const isQuiet = now - this.activeAt >= QUIET_MS;
    let isNeeded = isBusy();
    for (const entry of this.entries) {
      const { chore, isOwed, beganAt, running } = entry;
      if (!isOwed && !running && !chore.keepsAwake?.()) continue;
      isNeeded = true;
      if (now - beganAt >= chore.everyMs || (isOwed && isQuiet)) void this.run(entry);
    }
    if (!isNeeded) {
      clearInterval(this.timer);
      this.timer = undefined;
    } else if (now - this.eventAt > LONGEST_WITHOUT_EVENT_MS) this.wakeBy(now);
  }

  private oweAll(): void {
    this.activeAt = Date.now();
    for (const entry of this.entries) entry.isOwed = true;
  }

  private run(entry: Entry): Promise<void> {
    entry.running ??= this.runAndPlan(entry)
      .catch((error: unknown) => {
        this.parts.reportFault(error);
        this.wakeBy(Date.now() + RETRY_MS);
      })
      .finally(() => {
        entry.running = undefined;
      });
    return entry.running;
  }

  private async runAndPlan(entry: Entry): Promise<void> {
    const { chore } = entry;
    const beganAt = Date.now();
    Object.assign(entry, { beganAt, isOwed: false });
    if (!chore.waitsUntilDue || ((await chore.dueAt?.()) ?? Number.POSITIVE_INFINITY) <= beganAt)
      await chore.run();
    const dueAt = await chore.dueAt?.();
    if (dueAt !== undefined) this.wakeBy(dueAt > beganAt ? dueAt : beganAt + RETRY_MS);
  }

  /** Setting the alarm is billed as a write, so it only ever moves earlier. One that comes too early sets the next. */
  private wakeBy(time: number): void {
    if (this.alarmAt !== null && this.alarmAt <= time) return;
    const { storage, store, reportFault } = this.parts;
    const alarmAt = Math.ceil(time);
    this.alarmAt = alarmAt;
    // Set while a transaction was open, it would be rolled back with that.
    store
      .whenFree(() => storage.setAlarm(alarmAt))
      .catch((error: unknown) => {
        // Or no later time would ever be set.
        this.alarmAt = null;
        reportFault(error);
      });
  }
}
