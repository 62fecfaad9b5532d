/** A second Ctrl-C ends the process at once. npm passes the first on again, so repeats are ignored for a moment. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      setTimeout(() => process.off("SIGINT", stop).off("SIGTERM", stop), 1000).unref();
      resolve();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
