import { diffLines, diffWordsWithSpace } from "diff";
import { html } from "hono/html";
import type { Html } from "./layout.js";

const MOST_EDITS = 300;
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });

export const day = (time: string): Html =>
  html`<time datetime="${time}" title="${time}">${DAY.format(new Date(time))}</time>`;

export const capitalised = (word: string): string => word.replace(/^./, (letter) => letter.toUpperCase());

/** The first words of some Markdown, on one line. */
export function openingOf(content: string, length: number): string {
  const words = content.slice(0, 4 * length).replace(/^\W*#+ /, "");
  const characters = [...words.replace(/\s+/g, " ").trim()];
  return characters.length > length ? `${characters.slice(0, length).join("")}…` : characters.join("");
}

/** Long text scrolls, so the keyboard must be able to reach it. */
export const excerpt = (text: Html | string): Html =>
  html`<pre class="excerpt" dir="auto" tabindex="0">\n${text}</pre>`;

/** By words where that is quick, or else by lines, or else whole. */
export function differences(before: string, after: string): Html {
  const bound = { maxEditLength: MOST_EDITS, timeout: 20 };
  const changes = diffWordsWithSpace(before, after, bound) ?? diffLines(before, after, bound);
  if (!changes) return excerpt(html`<del>${before}</del>\n<ins>${after}</ins>`);
  return excerpt(
    html`${inPhrases(changes).map(({ added, removed, value }) =>
      added ? html`<ins>${value}</ins>` : removed ? html`<del>${value}</del>` : value,
    )}`,
  );
}

type Piece = { value: string; added?: boolean; removed?: boolean };

/** Changed words with only a space between them read better as one old phrase and one new. */
function inPhrases(changes: Piece[]): Piece[] {
  const pieces: Piece[] = [];
  let phrase: [old: Piece, fresh: Piece] | undefined;
  for (const [index, { value, added, removed }] of changes.entries()) {
    const isSpaceBetween = phrase && value === " " && index < changes.length - 1;
    if (!added && !removed && !isSpaceBetween) {
      phrase = undefined;
      pieces.push({ value });
      continue;
    }
    if (!phrase) {
      phrase = [
        { value: "", removed: true },
        { value: "", added: true },
      ];
      pieces.push(...phrase);
    }
    if (!added) phrase[0].value += value;
    if (!removed) phrase[1].value += value;
  }
  return pieces.filter(({ value }) => value !== "");
}

export const nextPageLink = (address: string, cursor: string | null, label: string): Html | false =>
  cursor !== null && html`<p><a href="${address}${encodeURIComponent(cursor)}">${label}</a></p>`;
