export interface Chore {
  everyMs: number;
  /** It has just been done, so its first run waits for the interval. */
  isDone?: boolean;
  run(): Promise<unknown>;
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
