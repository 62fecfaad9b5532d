/** A second Ctrl-C ends the process at once. npm passes the first on again, so repeats are ignored for a moment. */
export function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  const stop = (): void => {
    setTimeout(() => process.off("SIGINT", stop).off("SIGTERM", stop), 1000).unref();
    stopping.abort();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  return stopping.signal;
}

export const untilStopped = (signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve())));
