import { html } from "hono/html";
import { region } from "../../../doors/web/parts.js";
import type { PageContext, Pages, Screen } from "../../../doors/web/screen.js";
import type { Statistics } from "../../receipts/statistics-periods.js";
import { activity } from "./activity.js";
import { chainCard, readChain, verifyChain } from "./chain.js";
import { firstCall, firstSteps } from "./first-steps.js";
import { frontPage } from "./front-page.js";
import { orRefusal } from "./listing.js";
import { failingRows, redRows, upstreamHealth } from "./trouble.js";
import { waiting } from "./waiting.js";

async function overview(context: PageContext): Promise<Screen> {
  const statistics = context.readUntyped<Statistics>("AUDIT_STATS", {
    period: context.query("period") ?? "day",
  });
  const chain = readChain(context);
  const [steps, charts, failing, waits, red, health, audit] = await Promise.all([
    orRefusal(
      "Get started",
      chain.then((read) => firstSteps(context, read)),
    ),
    orRefusal(
      "Calls",
      statistics.then((read) => activity(context, read)),
    ),
    orRefusal(
      "Failing most",
      statistics.then((read) => failingRows(context, read)),
    ),
    orRefusal("Waiting for you", waiting(context)),
    orRefusal("Red rows", redRows(context)),
    orRefusal("Upstream servers", upstreamHealth(context)),
    orRefusal("Audit chain", chain.then(chainCard)),
  ]);
  return {
    title: "Overview",
    lead: "What has been called, what is failing, and what waits for you.",
    main: html`${region("steps", steps, "live")}${region("activity", charts, "live")}
<div class="columns"><div>${region("attention", [waits, health], "live")}</div><div>${region("trouble", [failing, red], "live")}${audit}</div></div>`,
  };
}

export const pages: Pages = {
  section: "overview",
  menuOrder: 10,
  screens: { "/": overview },
  actions: { "chain-verify": verifyChain, "first-call": firstCall },
  public: { "/": { build: frontPage } },
};
