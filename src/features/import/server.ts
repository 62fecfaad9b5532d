import type { Services } from "../../services.js";
import { correctEffects } from "./effect/correct.js";
import { BackgroundSync } from "./mcp/background-sync.js";
import { heldChanges } from "./mcp/waiting.js";
import { importCapabilities } from "./rows/import.js";
import { originCapabilities } from "./rows/origins.js";
import { upstreamCapabilities } from "./rows/upstreams.js";

export function start({ directory, ledger, upstreams, host, machines, limits, isCommand }: Services) {
  const background = new BackgroundSync({ directory, ledger, upstreams, reportFault: host.reportFault });
  return {
    rows: [
      ...importCapabilities(directory, host, limits),
      ...originCapabilities(directory),
      ...upstreamCapabilities({ directory, upstreams, background, host, machines }),
    ],
    async prepare() {
      await correctEffects(directory, ledger);
      await background.correctEffects();
      if (!isCommand) await background.addOffers();
    },
    waiting: heldChanges(directory.store.db),
    stop: () => background.close(),
  };
}
