/** Times are stored and shown as ISO text in UTC, which sorts in time order. */
export const now = (): string => new Date().toISOString();

export const secondsFromNow = (seconds: number): string =>
  new Date(Date.now() + seconds * 1000).toISOString();

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
