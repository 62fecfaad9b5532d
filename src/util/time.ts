/** Settles as the promise does, or with the signal's reason if that comes first. */
export function untilAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Times are stored and shown as ISO text in UTC, which sorts in time order. */
export const now = (): string => new Date().toISOString();

export const secondsFromNow = (seconds: number): string =>
  new Date(Date.now() + seconds * 1000).toISOString();

/** Rejects with the signal's reason as soon as that is aborted. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise<void>((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  return signal ? untilAborted(elapsed, signal).finally(() => clearTimeout(timer)) : elapsed;
}

/** What a step of unknown cost is taken to last. */
const STEP_MS = 0.375;
const work = { lastRead: 0, notedMs: 0, addedMs: 0 };

/** Tells `workTime` about how long some work took. */
export function noteWork(ms: number): void {
  work.notedMs += ms;
}

/**
 * A clock for sharing the thread. On Cloudflare the real one stands still while code runs. Whenever it has, this
 * one moves on by a step, and by the work that was noted.
 */
export function workTime(): number {
  const read = performance.now();
  if (read === work.lastRead) work.addedMs += STEP_MS + work.notedMs;
  work.lastRead = read;
  work.notedMs = 0;
  return read + work.addedMs;
}

const SLICE_MS = 3;

/** Lets the requests that are waiting have their turn. */
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** For long work: await the result between steps, and the work holds the thread for a few milliseconds at a time. */
export function pacer(giveWay = nextTurn): () => Promise<void> | undefined {
  let due = workTime() + SLICE_MS;
  const rest = async (): Promise<void> => {
    await giveWay();
    due = workTime() + SLICE_MS;
  };
  return () => (workTime() < due ? undefined : rest());
}

/** Whether it starts with a day of the calendar. `Date` alone would read February 31 as a day in March. */
export const startsWithDate = (text: string): boolean =>
  new Date(text.slice(0, 10)).toJSON()?.slice(0, 10) === text.slice(0, 10);
