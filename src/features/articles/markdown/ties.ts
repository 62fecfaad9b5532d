// The rules that keep a unit in the block of the unit before it.
import { enclosuresOf } from "./enclosures.js";
import { inOneList, type Unit } from "./outline.js";

export type Tie =
  "container" | "html" | "attribution" | "caption" | "heading" | "list" | "definitions" | "blank";

const ATTRIBUTION = /^\s*[*_]{0,2}(?:[—–―]|--|~ |&mdash;|<cite\b|(?:source|from|by):)/i;
const NAMED_CAPTION =
  /^\s*[*_]{0,2}(?:(?:fig(?:ure|\.)?|table|listing|image|photo) ?\d[\d.-]*[*_]{0,2}\s*[:.—–-]|(?:figure|table|image|photo|caption|source|credits?)[*_]{0,2}:|(?:photo|image) (?:by|credit)|[图圖図表] ?\d|©)/i;
const MARKED_CAPTION = /^\s*<(?:figcaption|small|sub|em|i|\w+ [^<>]{0,200}caption)\b/i;
const EMPHASISED = /^\s*(?:\*[^*]+\*|_[^_]+_)$/;
const IMAGES_ONLY = /^\s*(?:\[?!\[[^\]]*\](?:\([^\n]*\)|\[[^\]]*\])?(?:\]\[[^\]]*\])?)$/;
const ANCHOR = /^\s*<a (?:id|name)=[^<>]*>\s*(?:<\/a>)?$/i;
const SENTENCE_END = /[.!?。！？؟][*_`"'”’)\]]*$/;
const WORDS_OF_A_CLAIM = 6;

const isProse = ({ node }: Unit): boolean => node.type === "paragraph" || node.type === "html";

function isMedia({ node, source }: Unit): boolean {
  if (node.type === "html") return /<(?:img|picture|video|svg)\b/i.test(source);
  return node.type === "paragraph" && source.split(/[\r\n]+/).every((line) => IMAGES_ONLY.test(line.trim()));
}

function isCaption(unit: Unit, previous: Unit, previousTie: Tie | undefined): boolean {
  if (!isProse(unit)) return false;
  if (NAMED_CAPTION.test(unit.source))
    return previousTie === "caption" || previous.node.type === "table" || isMedia(previous);
  return (MARKED_CAPTION.test(unit.source) || EMPHASISED.test(unit.source)) && isMedia(previous);
}

/** A heading does not name these, so it waits for what follows them. */
const isAside = ({ node, source }: Unit): boolean =>
  node.type === "definition" ||
  source.trim() === "" ||
  (node.type === "html" && source.trimStart().startsWith("<!--") && source.endsWith("-->")) ||
  ANCHOR.test(source);

function standsAlone({ node, source }: Unit): boolean {
  if (node.type !== "listItem") return false;
  if (typeof node.checked === "boolean" || node.children.length > 1) return true;
  const words = source.trim().split(/\s+/, WORDS_OF_A_CLAIM + 1).length - 1;
  return SENTENCE_END.test(source.slice(-20)) || words >= WORDS_OF_A_CLAIM;
}

/** The items that start a block. A list of mostly short phrases has none but its first. */
function independentItems(units: Unit[]): Set<Unit> {
  const lists: Unit[][] = [];
  for (const [index, unit] of units.entries()) {
    if (inOneList(units[index - 1], unit)) lists.at(-1)?.push(unit);
    else if (unit.node.type === "listItem") lists.push([unit]);
  }
  return new Set(
    lists.flatMap((items) => {
      const independent = items.filter(standsAlone);
      return independent.length * 2 > items.length ? independent : [];
    }),
  );
}

/** For each unit, why it stays with the one before. Without a reason it starts a block. */
export function tiesOf(units: Unit[]): (Tie | undefined)[] {
  const { within } = enclosuresOf(units);
  const independent = independentItems(units);
  const ties: (Tie | undefined)[] = [];
  let headingWaits = false;

  function tieOf(unit: Unit, previous: Unit): Tie | undefined {
    if (unit.source.trim() === "" || (previous === units[0] && previous.source.trim() === "")) return "blank";
    if (previous.node.type === "blockquote" && isProse(unit) && ATTRIBUTION.test(unit.source))
      return "attribution";
    if (isCaption(unit, previous, ties.at(-1))) return "caption";
    if (headingWaits || (unit.node.type === "heading" && ANCHOR.test(previous.source))) return "heading";
    if (inOneList(previous, unit) && !independent.has(unit)) return "list";
    return previous.node.type === "definition" && unit.node.type === "definition" ? "definitions" : undefined;
  }

  for (const [index, unit] of units.entries()) {
    const previous = units[index - 1];
    ties.push(within[index] ?? (previous && tieOf(unit, previous)));
    headingWaits = unit.node.type === "heading" || (headingWaits && isAside(unit));
  }
  return ties;
}
