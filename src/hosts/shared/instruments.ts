import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { CallReport } from "../../kernel/host/observer.js";

const BUCKET_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/** One for all servers in the process, since its watchers cannot be stopped. */
let processRegistry: Registry | undefined;

/**
 * @reference format Metrics
 * `GET /metrics` leaves no receipt. The label `type` is the row's type or `none`, and no label holds anything that a
 * caller sent.
 *
 * | Metric | Labels | Meaning |
 * |---|---|---|
 * | `grammar_calls_total` | `type`, `state` | Calls that have ended, including flows' steps, plain reads and scrapes |
 * | `grammar_call_duration_seconds` | `type` | A histogram of their times, from 1 ms to 5 minutes |
 * | `grammar_calls_in_flight` | | Calls now running, including nested ones |
 * | `grammar_upstream_sessions` | | Sessions with MCP servers |
 * | `process_*`, `nodejs_*` | | `prom-client`'s defaults, counted from the first scrape. A Worker has none |
 */
export class Instruments {
  private readonly registry = new Registry();
  private readonly calls = new Counter({
    name: "grammar_calls_total",
    help: "Calls that have ended, by the row's type and the call's state.",
    labelNames: ["type", "state"],
    registers: [this.registry],
  });
  private readonly durations = new Histogram({
    name: "grammar_call_duration_seconds",
    help: "The time from a call's admission to its answer.",
    labelNames: ["type"],
    buckets: BUCKET_SECONDS,
    registers: [this.registry],
  });
  private readonly inFlight = new Gauge({
    name: "grammar_calls_in_flight",
    help: "Calls now running, nested ones included.",
    registers: [this.registry],
  });
  private readonly sessions = new Gauge({
    name: "grammar_upstream_sessions",
    help: "Sessions with upstream MCP servers.",
    registers: [this.registry],
  });

  constructor(private readonly hasProcess: boolean) {}

  count({ type, state, ms }: CallReport): void {
    const labels = { type: type ?? "none" };
    this.calls.inc({ type: labels.type, state });
    this.durations.observe(labels, ms / 1000);
  }

  async render(inFlight: number, upstreamSessions: number): Promise<string> {
    if (this.hasProcess && !processRegistry) {
      processRegistry = new Registry();
      collectDefaultMetrics({ register: processRegistry });
    }
    this.inFlight.set(inFlight);
    this.sessions.set(upstreamSessions);
    return (await Promise.all([this.registry.metrics(), processRegistry?.metrics()])).join("\n");
  }
}
