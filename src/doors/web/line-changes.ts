import { structuredPatch } from "diff";
import { html } from "hono/html";
import { boundedDiff } from "../../util/bounded-diff.js";
import { toLf } from "../../util/lines.js";
import { counted } from "../../util/wording.js";
import type { Content, Html } from "./layout.js";

const MOST_EDITS = 2000;
const MOST_LINES = 1000;
const MOST_LINE_CHARS = 2000;

const note = (text: string): Html => html`<p class="quiet">${text}</p>`;

const marked = (sign: string, text: string): string[] =>
  text === ""
    ? []
    : text
        .replace(/\n$/, "")
        .split("\n")
        .map((line) => sign + line);

/** The changed lines with a few around them, as in a patch. Texts that are too unlike are shown whole. */
function patchLines(before: string, after: string): string[] {
  const patch = boundedDiff(MOST_EDITS, (bounds) =>
    structuredPatch("", "", before, after, "", "", { context: 3, ...bounds }),
  );
  if (!patch) return [...marked("-", before), ...marked("+", after)];
  return patch.hunks.flatMap(({ newStart, lines }) => [`@Line ${newStart}`, ...lines]);
}

function shown(line: string): Html {
  const text = line.length > MOST_LINE_CHARS ? `${line.slice(1, MOST_LINE_CHARS)}…` : line.slice(1);
  if (line.startsWith("+")) return html`<ins>+ ${text}</ins>`;
  if (line.startsWith("-")) return html`<del>− ${text}</del>`;
  return line.startsWith(" ") ? html`<span>  ${text}</span>` : html`<span class="quiet">${text}</span>`;
}

export function lineChanges(before: string, after: string): Content {
  if (before === after) return note("They are the same.");
  const lines = patchLines(toLf(before), toLf(after));
  if (lines.length === 0) return note("Only their line ends differ.");
  return [
    html`<pre class="changes" tabindex="0">${lines.slice(0, MOST_LINES).map(shown)}</pre>`,
    lines.length > MOST_LINES && note(`Not shown: ${counted(lines.length - MOST_LINES, "more line")}.`),
  ];
}
