/**
 * Work that no request asks for. A host that shares its database polls, by `startChores`. One that sleeps runs each
 * chore after anything has changed, and wakes for the earliest `dueAt`.
 */
export interface Chore {
  everyMs: number;
  /** It has just been done, so its first run waits for the interval. */
  isDone?: boolean;
  run(): Promise<unknown>;
  /** When the clock alone will give it work, in milliseconds since 1970. Any past time means now. */
  dueAt?(): Promise<number | undefined> | number | undefined;
  /** Running it costs something even when it is not due, so a host that asks `dueAt` waits for that. */
  waitsUntilDue?: boolean;
  /** It looks after something that is only in memory, which a sleep would lose. */
  keepsAwake?(): boolean;
}

/** The first of some times, for `dueAt`. */
export function earliest(times: (string | number | null | undefined)[]): number | undefined {
  const known = times.flatMap((time) => (typeof time === "string" ? Date.parse(time) : (time ?? [])));
  return known.length > 0 ? known.reduce((first, time) => Math.min(first, time)) : undefined;
}

/** Does each chore now and then at its interval, never two of one at once. Returns how to stop. */
export function startChores(chores: Chore[], reportFault: (error: unknown) => void): () => Promise<void> {
  const running = new Map<Chore, Promise<unknown>>();
  const timers = chores.map((chore) => {
    const run = (): void => {
      if (running.has(chore)) return;
      running.set(
        chore,
        chore
          .run()
          .catch(reportFault)
          .finally(() => running.delete(chore)),
      );
    };
    if (!chore.isDone) run();
    return setInterval(run, chore.everyMs).unref();
  });
  return async () => {
    for (const timer of timers) clearInterval(timer);
    await Promise.all(running.values());
  };
}
