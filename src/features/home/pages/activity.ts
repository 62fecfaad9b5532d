import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import type { PageContext } from "../../../doors/web/page.js";
import { card, duration, empty, listing, table, tabs, time } from "../../../doors/web/parts.js";
import { counted, numeral } from "../../../util/wording.js";
import { type Bucket, chart, type Period, type Statistics } from "./chart.js";
import { type FigureLink, figureLinks } from "./figures.js";

const PERIODS: Period[] = ["hour", "day", "week"];
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 2 });

const latency = ({ p50_ms, p95_ms }: Bucket | Statistics): string =>
  p50_ms === null ? "no timed calls" : `median ${duration(p50_ms)}, 95th percentile ${duration(p95_ms)}`;
const headline = (figure: Content, note: Content): Html =>
  html`<p class="headline"><strong>${figure}</strong> <span class="quiet">${note}</span></p>`;

export async function activity(context: PageContext, statistics: Statistics): Promise<Html> {
  const link = await figureLinks(context, statistics.period);
  const asTable = context.query("view") === "table";
  const periods = PERIODS.map((period) => ({
    label: `Last ${period}`,
    address: context.relink({ period }),
    current: period === statistics.period,
  }));
  return html`<div class="periods">${tabs("Period", periods)}<a href="${context.relink({ view: asTable ? null : "table" })}">${asTable ? "Hide table" : "Show table"}</a></div>
<div class="charts">${countCard(link, statistics, "calls")}${countCard(link, statistics, "failures")}${latencyCard(statistics)}</div>
${asTable && figuresTable(statistics)}`;
}

const MOST_CALLERS = 8;

export async function callersCard(context: PageContext, { actors, period }: Statistics): Promise<Content> {
  const link = await figureLinks(context, period);
  const [busiest] = actors;
  if (!busiest) return undefined;
  const width = (count: number): string => `${((100 * count) / busiest.calls).toFixed(2)}%`;
  return card(
    `Who called in the last ${period}`,
    listing(
      actors.slice(0, MOST_CALLERS).map(({ actor, name, calls, failures, model_tokens }) => ({
        title: link(name, "calls", { actor }),
        aside: counted(calls, "call"),
        detail: html`${failures > 0 ? link(counted(failures, "failure"), "failures", { actor }) : "No failures"}, ${counted(model_tokens, "model token")}<svg class="share" aria-hidden="true"><rect class="calls" width="${width(calls)}" height="100%"/><rect class="failures" width="${width(failures)}" height="100%"/></svg>`,
      })),
    ),
    context.kind === "owner" && html`<a href="${context.link("tokens")}">All tokens</a>`,
  );
}

function countCard(link: FigureLink, statistics: Statistics, look: "calls" | "failures"): Html {
  const { period, buckets, calls, failures, bucket_seconds } = statistics;
  const noun = look.slice(0, -1);
  const peak = `at most ${numeral(Math.max(...buckets.map((bucket) => bucket[look])))} in ${
    bucket_seconds > 3600 ? counted(bucket_seconds / 3600, "hour") : counted(bucket_seconds / 60, "minute")
  }`;
  const isCalls = look === "calls";
  const note = isCalls ? peak : `${PERCENT.format(failures / calls)} of calls`;
  return card(isCalls ? "Calls" : "Failures", [
    headline(
      link(html`${numeral(statistics[look])}<span class="unseen"> ${look}</span>`, look),
      calls > 0 && note,
    ),
    chart(statistics, {
      summary: `${counted(statistics[look], noun)} in the last ${period}, ${peak}`,
      series: [{ look, shape: "bars", measure: (bucket) => bucket[look] }],
      tick: (value) => COMPACT.format(value),
      describe: (bucket) => counted(bucket[look], noun),
    }),
  ]);
}

const latencyCard = (statistics: Statistics): Html =>
  card(
    "Latency",
    [
      statistics.p50_ms === null
        ? headline("–", "no timed calls")
        : headline(duration(statistics.p50_ms), `median, and 95% within ${duration(statistics.p95_ms)}`),
      chart(statistics, {
        summary: `Latency in the last ${statistics.period}: ${latency(statistics)}`,
        series: [
          { look: "slowest", shape: "line", measure: ({ p95_ms }) => p95_ms },
          { look: "median", shape: "line", measure: ({ p50_ms }) => p50_ms },
        ],
        tick: (ms) => (ms >= 1000 ? `${ms / 1000} s` : `${ms} ms`),
        describe: latency,
      }),
    ],
    html`<span class="legend median">median</span><span class="legend slowest">95th percentile</span>`,
  );

function figuresTable({ buckets, period }: Statistics): Html {
  const busy = buckets.filter(({ calls }) => calls > 0).reverse();
  return card(
    "The charts’ figures",
    busy.length === 0
      ? empty(`No calls in the last ${period}`)
      : table<Bucket>("Calls over time, newest first", busy, [
          { label: "From", cell: ({ at }) => time(at), look: ["wide"] },
          { label: "Calls", cell: ({ calls }) => numeral(calls), look: ["number"] },
          { label: "Failed", cell: ({ failures }) => numeral(failures), look: ["number"] },
          { label: "Median", cell: ({ p50_ms }) => duration(p50_ms), look: ["number"] },
          { label: "95th", cell: ({ p95_ms }) => duration(p95_ms), look: ["number"] },
        ]),
  );
}
