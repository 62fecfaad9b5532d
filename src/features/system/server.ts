import { PRIVATE_HEADERS, respond } from "../../doors/http/io.js";
import { MAX_TIMEOUT_MS, type RowDraft } from "../../kernel/row.js";
import { DEFAULT_MODEL } from "../../kernel/syntax/agent.js";
import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { metricsCapability, systemCapabilities } from "./rows.js";

const ROUTER: RowDraft = {
  key: "ROUTER",
  type: "agent",
  target: DEFAULT_MODEL,
  ontology: "agents",
  provider: "grammar",
  effect: "destructive",
  // The owner cannot edit this row, so its time is left to the limit agent_seconds.
  timeout_ms: MAX_TIMEOUT_MS,
  content: [
    "# WHAT: Have a model meet a request in plain words, by finding rows and calling them.",
    "# WHEN_TO_USE: you want to hand over a whole job. It needs a server started with --model.",
    "# ARGS: $1 = request - what you want, in plain words.",
    "# EX: [ROUTER]Echo the word hello, and tell me what came back.[/ROUTER]",
    "# TESTS: the model's answer.",
    "#   expect matches /[Hh]ello/",
    "# TOOLS: act",
    "",
    "Meet the user's request with the rows of this directory.",
    "Search for the row that fits, read its arguments, and call it. If the first search finds nothing, try other words.",
    "Change or delete only what the request asks you to. If it is unclear what that is, ask in your reply.",
    "Answer briefly, from the results that you got. If no row can do the job, or a call failed, say so.",
  ].join("\n"),
};

export function start({ host, executors, limits, observer, upstreams, dispatcher }: Services) {
  const addRoutes: StartedFeature["addRoutes"] = (door, enter) =>
    door.get(
      "/metrics",
      enter({ key: "AUDIT_METRICS" }, async ({ callOptions }) => {
        const answer = await dispatcher.dispatch(
          { key: "AUDIT_METRICS" },
          { ...callOptions, plainRead: true },
        );
        const headers = { "content-type": "text/plain; version=0.0.4; charset=utf-8", ...PRIVATE_HEADERS };
        return answer.ok ? new Response(String(answer.result), { headers }) : respond(answer);
      }),
    );
  return {
    rows: [
      metricsCapability(() => observer.metrics(upstreams.sessionCount)),
      ...systemCapabilities(host, executors, limits),
    ],
    otherRows: [ROUTER],
    addRoutes,
  };
}
