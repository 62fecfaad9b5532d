import { untilAborted } from "./until-aborted.js";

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
