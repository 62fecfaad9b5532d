import type { CallReport, Observer } from "../../kernel/host/observer.js";
import type { Instruments } from "./instruments.js";
import type { Log } from "./log.js";

/** Calls are counted in batches, so that neither a start nor a short command loads the metrics library. */
const BATCH = 256;

/** A Worker has no process of its own to measure. */
export function createObserver(log: Log, { hasProcess = true } = {}): Observer {
  const uncounted: CallReport[] = [];
  let inFlight = 0;
  let loading: Promise<Instruments> | undefined;
  async function countBatch(): Promise<Instruments> {
    const batch = uncounted.splice(0);
    loading ??= import("./instruments.js").then(({ Instruments }) => new Instruments(hasProcess));
    const instruments = await loading;
    for (const report of batch) instruments.count(report);
    return instruments;
  }
  return {
    callBegan: () => void inFlight++,
    callEnded(report) {
      inFlight--;
      if (!report) return;
      log.call(report);
      if (!report.preview && uncounted.push(report) === BATCH)
        countBatch().catch((error) => log.fault(error));
    },
    callFaulted: (error, report, given) => log.fault(error, report, given),
    // The call that asks is itself in flight.
    metrics: async (upstreamSessions) => (await countBatch()).render(inFlight - 1, upstreamSessions),
  };
}
