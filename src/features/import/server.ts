import { OWNER } from "../../kernel/authority/authority.js";
import type { Services } from "../../services.js";
import { correctEffects } from "./effect/correct.js";
import { Follower } from "./mcp/follower.js";
import { importCapabilities } from "./rows/import.js";
import { originCapabilities } from "./rows/origins.js";
import { syncCapabilities, upstreamCapabilities } from "./rows/upstreams.js";

export function start({ directory, ledger, upstreams, host, limits }: Services) {
  const follower = new Follower({
    directory,
    ledger,
    upstreams,
    owner: OWNER,
    reportFault: host.reportFault,
  });
  return {
    rows: [
      ...importCapabilities(directory, host, limits),
      ...originCapabilities(directory.store.db),
      ...syncCapabilities({ directory, upstreams, follower }),
      ...upstreamCapabilities({ directory, upstreams, follower }),
    ],
    prepare: () => correctEffects(directory, ledger).then(() => follower.correctEffects()),
    stop: () => follower.close(),
  };
}
