import { html } from "hono/html";
import type { Statistics } from "../../receipts/statistics-periods.js";
import { region } from "../../../doors/web/parts.js";
import type { Desk, Screen, SectionRoutes } from "../../../doors/web/screen.js";
import { activity } from "./activity.js";
import { chainCard, readChain, verifyChain } from "./chain.js";
import { firstCall, firstSteps } from "./first-steps.js";
import { orRefusal } from "./listing.js";
import { failingRows, redRows } from "./trouble.js";
import { acceptHeld, upstreamHealth, upstreamScreen, upstreamsScreen } from "../../import/pages/upstreams.js";
import { waiting } from "./waiting.js";

async function overview(desk: Desk): Promise<Screen> {
  const statistics = desk.read<Statistics>("AUDIT_STATS", { period: desk.query("period") ?? "day" });
  const chain = readChain(desk);
  const [steps, charts, failing, waits, red, health, audit] = await Promise.all([
    orRefusal(
      "Get started",
      chain.then((read) => firstSteps(desk, read)),
    ),
    orRefusal(
      "Calls",
      statistics.then((read) => activity(desk, read)),
    ),
    orRefusal(
      "Failing most",
      statistics.then((read) => failingRows(desk, read)),
    ),
    orRefusal("Waiting for you", waiting(desk)),
    orRefusal("Red rows", redRows(desk)),
    orRefusal("Upstream servers", upstreamHealth(desk)),
    orRefusal("Audit chain", chain.then(chainCard)),
  ]);
  return {
    title: "Overview",
    lead: "What has been called, what is failing, and what waits for you.",
    main: html`${region("steps", steps, "live")}${region("activity", charts, "live")}
<div class="columns"><div>${region("attention", [waits, health], "live")}</div><div>${region("trouble", [failing, red], "live")}${audit}</div></div>`,
  };
}

export const overviewRoutes: SectionRoutes = {
  section: "overview",
  screens: { "/": overview, "/upstreams": upstreamsScreen, "/upstreams/:name": upstreamScreen },
  actions: { "chain-verify": verifyChain, "first-call": firstCall, "upstream-accept": acceptHeld },
};
