const SLICE_MS = 3;

/** Lets the requests that are waiting have their turn. */
export const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** For long work: await the result between steps, and the work holds the thread for a few milliseconds at a time. */
export function pacer(): () => Promise<void> | undefined {
  let due = performance.now() + SLICE_MS;
  const rest = async (): Promise<void> => {
    await nextTurn();
    due = performance.now() + SLICE_MS;
  };
  return () => (performance.now() < due ? undefined : rest());
}
