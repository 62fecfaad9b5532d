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

const SLICE_MS = 3;

/** Lets the requests that are waiting have their turn. */
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** For long work: await the result between steps, and the work holds the thread for a few milliseconds at a time. */
export function pacer(giveWay = nextTurn): () => Promise<void> | undefined {
  let due = performance.now() + SLICE_MS;
  const rest = async (): Promise<void> => {
    await giveWay();
    due = performance.now() + SLICE_MS;
  };
  return () => (performance.now() < due ? undefined : rest());
}
