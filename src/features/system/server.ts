import { PRIVATE_HEADERS, respond } from "../../doors/http/io.js";
import type { Services } from "../../services.js";
import type { StartedFeature } from "../feature.js";
import { ROUTER } from "./router.js";
import { metricsCapability, systemCapabilities } from "./rows.js";

export function start({ host, limits, observer, upstreams, dispatcher }: Services) {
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
      ...systemCapabilities(host, limits),
    ],
    otherRows: [ROUTER],
    addRoutes,
  };
}
