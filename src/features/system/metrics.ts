import { capability } from "../../kernel/capability.js";

export const metricsCapability = (read: () => Promise<string>) =>
  capability({
    key: "AUDIT_METRICS",
    what: "Give this node's metrics in Prometheus's text format.",
    whenToUse: "a monitoring system scrapes the server. GET /metrics gives the bare text, with no receipt.",
    args: {},
    example: "",
    tests: ["the metrics, as text.", "expect contains(@, 'grammar_calls_in_flight')"],
    effect: "read",
    ontology: "audit",
    tier: "deep",
    sensitive: true,
    run: read,
  });
