import { html } from "hono/html";
import type { Content, Html } from "../../../doors/web/layout.js";
import { time } from "../../../doors/web/parts.js";
import type { RowResult } from "../../../kernel/capability.js";

export type Statistics = RowResult<"AUDIT_STATS">;
export type Bucket = Statistics["buckets"][number];
export type Period = Statistics["period"];

const HEIGHT = 100;
/** Each divides its period's buckets evenly, so a label stands at a bucket's start. */
const TIME_LABELS: Record<Period, number> = { hour: 4, day: 4, week: 7 };

interface Series {
  look: "calls" | "failures" | "median" | "slowest";
  shape: "bars" | "line";
  measure(bucket: Bucket): number | null;
}

interface Chart {
  /** What it shows, for someone who cannot see it. */
  summary: string;
  series: Series[];
  tick(value: number): string;
  describe(bucket: Bucket): Content;
}

/** The least round number that is enough, and whose half is round and whole too. */
function axisTop(most: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const tops = [1, 2, 3, 4, 6, 8, 10].map((digit) => digit * power);
  return tops.find((top) => top >= most && top % 2 === 0) ?? most;
}

function pathOf({ shape, measure }: Series, buckets: Bucket[], top: number): string {
  const values = buckets.map(measure);
  const steps = values.map((value, x) => {
    if (value === null) return "";
    const rise = (value / top) * HEIGHT;
    // One failure among thousands must still show.
    if (shape === "bars")
      return value > 0 ? `M${x + 0.12} ${HEIGHT}v-${Math.max(rise, 1.5).toFixed(1)}h.76V${HEIGHT}z` : "";
    const point = `${x + 0.5} ${(HEIGHT - rise).toFixed(1)}`;
    // A bucket with no calls breaks the line, and one that stands alone is a dash.
    if ((values[x - 1] ?? null) !== null) return `L${point}`;
    return (values[x + 1] ?? null) === null ? `M${point}m-.3 0h.6` : `M${point}`;
  });
  return steps.join("");
}

function timeLabels({ period, buckets }: Statistics): Html[] {
  const [style, from, to] = period === "week" ? ["day", 5, 10] : ["clock", 11, 16];
  return buckets
    .filter((_, index) => index % (buckets.length / TIME_LABELS[period]) === 0)
    .map(({ at }) => html`<time datetime="${at}" data-style="${style}">${at.slice(from, to)}</time>`);
}

/** The drawing stretches to its card. The axes' labels are outside it, so they keep their size on a phone. */
export function chart(statistics: Statistics, { summary, series, tick, describe }: Chart): Html {
  const { buckets, period } = statistics;
  const top = axisTop(
    Math.max(...series.flatMap(({ measure }) => buckets.map((each) => measure(each) ?? 0))),
  );
  const width = buckets.length;
  return html`<div class="chart ${period}" role="img" aria-label="${summary}">
<div class="values">${[top, top / 2, 0].map((value) => html`<span>${value === 0 ? "0" : tick(value)}</span>`)}</div>
<svg viewBox="0 0 ${width} ${HEIGHT}" preserveAspectRatio="none" aria-hidden="true">
<path class="grid" d="${[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${width}`).join("")}"/>
${series.map((each) => html`<path class="${each.shape} ${each.look}" d="${pathOf(each, buckets, top)}"/>`)}
${buckets.map((bucket, x) => html`<rect x="${x}" width="1" height="${HEIGHT}"><title>${time(bucket.at)}: ${describe(bucket)}</title></rect>`)}
</svg><div class="times">${timeLabels(statistics)}</div></div>`;
}
