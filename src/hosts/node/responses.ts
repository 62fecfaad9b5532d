import type { Server } from "node:http";

/** Gives a function that waits, for at most `ms`, until every response has been sent or its caller has gone. */
export function trackResponses(listener: Server): (ms: number) => Promise<void> {
  let open = 0;
  let onAllSent: (() => void) | undefined;
  const closed = (): void => {
    if (--open === 0) onAllSent?.();
  };
  listener.on("request", (_request, response) => {
    open++;
    response.on("close", closed);
  });
  return (ms) =>
    new Promise((resolve) => {
      if (open === 0) return resolve();
      const timer = setTimeout(resolve, ms);
      onAllSent = () => resolve(clearTimeout(timer));
    });
}
