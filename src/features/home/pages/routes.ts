import { html } from "hono/html";
import { actionForm, button } from "../../../doors/web/forms.js";
import type { Content, Html } from "../../../doors/web/layout.js";
import { type Action, needing, type PageContext, type Pages, type Screen } from "../../../doors/web/page.js";
import { badge, card, facts, region, time } from "../../../doors/web/parts.js";
import { ifOutOfReach } from "../../../doors/web/reach.js";
import type { RowResult } from "../../../kernel/capability.js";
import { GrammarError } from "../../../kernel/errors.js";
import { numeral } from "../../../util/wording.js";
import { activity, callersCard } from "./activity.js";
import { failingRows, redRows, upstreamHealth, waiting } from "./attention.js";
import { firstCall, firstSteps } from "./first-steps.js";
import { frontPage } from "./front-page.js";

const sandboxCard = ({ state, summary, fix, allowed }: RowResult<"WORK_SANDBOX">): Html =>
  card(
    "Sandbox",
    [summary, fix, ...allowed.map((path) => `Also open: ${path}`)].map(
      (line) => line !== null && html`<p>${line}</p>`,
    ),
    badge(state, state === "on" ? "good" : "wait"),
  );

const noticesCard = ({ row, problem }: RowResult<"NOTIFY_GET">): Content =>
  row !== null &&
  card(
    "Notices",
    html`<p>You are told through <code>${row}</code> when something waits.</p>${problem && html`<p class="notice">${problem}</p>`}`,
    problem ? badge("failing", "bad") : badge("on", "good"),
  );

const chainCard = ({ total, head_hash }: RowResult<"AUDIT_LIST">): Html =>
  card("Audit chain", [
    region("chain", facts({ Entries: numeral(total), Head: html`<code>${head_hash}</code>` })),
    actionForm({ id: "verify", action: "chain-verify", buttons: button("Verify the chain") }),
  ]);

const verifyChain: Action = async (context) => {
  const { from, through, payloads, fault } = await context.read("AUDIT_VERIFY");
  if (fault)
    return {
      show: html`<p>${badge("Broken", "bad")} ${fault.message}</p><p class="quiet">Keep a copy of the database as it is, and compare it with a backup.</p>`,
    };
  const [verdict, stretch, rest] =
    from === 1
      ? ["Intact", `All ${numeral(through)} entries`, ""]
      : [
          "Latest stretch intact",
          `Entries ${numeral(from)} to ${numeral(through)}`,
          html`Earlier entries were not checked: <code>grammar audit verify</code> checks them all. `,
        ];
  return {
    show: html`<p>${badge(verdict, "good")} ${stretch} and their ${numeral(payloads)} payloads matched their hashes at ${time(new Date().toISOString())}.</p>
<p class="quiet">${rest}Only a checkpoint kept elsewhere shows a chain that was cut short or wholly rewritten.</p>`,
  };
};

/** The owner may have disabled a row that one part reads, and the other parts are still worth showing. */
const orRefusal = (title: string, part: Promise<Content>): Promise<Content> =>
  part.catch((error: unknown) => {
    if (!(error instanceof GrammarError) || error.code === "scope_mismatch") return ifOutOfReach(error);
    return card(title, html`<p class="notice">${error.message} ${error.fix}</p>`);
  });

async function overview(context: PageContext): Promise<Screen> {
  const browses = await context.mayCall("DIR_BROWSE");
  // A colleague comes for what waits, and the owner for the whole picture.
  const isOwner = context.kind === "owner";
  const statistics = context.read("AUDIT_STATS", {
    period: context.query("period") ?? "day",
  });
  const chain = context.read("AUDIT_LIST", { limit: 1 });
  const [steps, charts, callers, failing, waits, red, health, audit, sandbox, notices] = await Promise.all([
    orRefusal(
      "Get started",
      chain.then((read) => isOwner && firstSteps(context, read.total)),
    ),
    orRefusal(
      "Calls",
      statistics.then((read) => activity(context, read)),
    ),
    orRefusal(
      "Who called",
      statistics.then((read) => callersCard(context, read)),
    ),
    orRefusal(
      "Failing most",
      statistics.then((read) => failingRows(context, read)),
    ),
    orRefusal("Waiting for you", waiting(context)),
    browses && orRefusal("Red rows", redRows(context)),
    orRefusal("Upstream servers", upstreamHealth(context)),
    orRefusal("Audit chain", chain.then(chainCard)),
    orRefusal("Sandbox", context.read("WORK_SANDBOX").then(sandboxCard)),
    orRefusal("Notices", context.read("NOTIFY_GET").then(noticesCard)),
  ]);
  return {
    title: "Overview",
    lead: charts
      ? "What has been called, what is failing, and what waits for you."
      : html`What waits for you. <a class="shortcut" href="${context.link(["tokens", "self"])}">See what you may do</a>`,
    tools: isOwner && html`<a class="button to-waiting" href="#attention">See what waits for you</a>`,
    main: html`${region("steps", isOwner ? steps : waits)}${region("activity", charts)}
<div class="columns"><div>${region("attention", [isOwner && waits, notices, health, sandbox])}</div><div>${region("trouble", [failing, red])}${audit}</div></div>${callers}`,
  };
}

export const pages: Pages = {
  section: "overview",
  menuOrder: 10,
  screens: { "/": needing([], overview) },
  actions: {
    "chain-verify": needing(["AUDIT_VERIFY"], verifyChain),
    "first-call": firstCall,
  },
  public: { "/": { build: frontPage } },
};
