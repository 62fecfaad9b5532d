import { quoted } from "../../../kernel/errors.js";
import type { Identified, Piece } from "../../../kernel/host/markdown.js";
import { enclosuresOf } from "./divide.js";
import {
  countLineEnds,
  EMPTY_COMMENT,
  flowsOn,
  inOneList,
  lineEndOf,
  listsMeet,
  outline,
  staysApart,
  withoutTrailingLines,
} from "./outline.js";
import { BYTE_ORDER_MARK, bodyStart, hasFrontMatter, parseFully } from "./parse.js";
import { refusal } from "./refusal.js";

type Placed = Identified & Piece;

/** A block of the new order, with what happened to it. */
interface Arranged extends Identified {
  /** Its old position, or -1. */
  was: number;
  edited: boolean;
  /** New here, or moved past more than one block. */
  relocated: boolean;
}

export function fit(before: Placed[], after: Identified[]): string[] {
  const arranged = arrangementOf(before, after);
  const newLine = lineEndOf(before.map(({ content, separator_after }) => separator_after + content).join(""));
  // The blocks since the last blank line: a fragment is read within the list item or quote that it ends.
  let run = "";
  const separators = arranged.map((block, index) => {
    const next = arranged[index + 1];
    if (!next) return before.at(-1)?.separator_after ?? newLine;
    const kept =
      block.was >= 0 && next.was === block.was + 1 ? before[block.was]?.separator_after : undefined;
    const separator =
      kept !== undefined && !block.edited && !next.edited
        ? kept
        : (withinParagraph(before, block, next) ?? between(run + block.content, block, next, kept));
    run = countLineEnds(separator) > 1 ? "" : run + block.content + separator;
    return separator;
  });
  checkOpening(arranged, separators);
  return separators;

  function between(text: string, block: Arranged, next: Arranged, kept: string | undefined): string {
    const blank = newLine + newLine;
    const firm = blank + EMPTY_COMMENT + blank;
    const usual = listsMeet(text, next.content) ? listSpacing(before, block, next, newLine) : blank;
    const found = [kept, usual, firm].find(
      (each) => each !== undefined && staysApart(text, each, next.content),
    );
    if (found === undefined) throw unclosed(text);
    return found;
  }
}

function arrangementOf(before: Placed[], after: Identified[]): Arranged[] {
  const positions = new Map(before.map(({ id }, index) => [id, index]));
  const staying = new Set(after.map(({ id }) => id));
  const ranks = new Map(before.filter(({ id }) => staying.has(id)).map(({ id }, rank) => [id, rank]));
  let rank = 0;
  return after.map(({ id, content }) => {
    const was = positions.get(id) ?? -1;
    const relocated = was < 0 || Math.abs((ranks.get(id) ?? 0) - rank++) > 1;
    return { id, content, was, relocated, edited: before[was]?.content !== content };
  });
}

/** The old separators from one block to the other, if all along the way are `linked`. */
function linksBetween(
  before: Placed[],
  one: number,
  other: number,
  linked: (a: Piece, b: Piece) => boolean,
): string[] {
  if (one < 0 || other < 0) return [];
  const way = before.slice(Math.min(one, other), Math.max(one, other) + 1);
  const unbroken = way.every((piece, index) => index === 0 || linked(way[index - 1] ?? piece, piece));
  return unbroken ? way.slice(0, -1).map(({ separator_after }) => separator_after) : [];
}

/** Fragments of one paragraph stay one paragraph. */
function withinParagraph(before: Placed[], block: Arranged, next: Arranged): string | undefined {
  const links = linksBetween(before, block.was, next.was, (a, b) =>
    flowsOn(a.content, a.separator_after, b.content),
  );
  if (links.length === 0) return undefined;
  const wordsTouch = /[a-z\d][.,;:!?]?$/i.test(block.content.slice(-2)) && /^[a-z\d]/i.test(next.content);
  const beforePunctuation = links.at(-1) === "" && /^[.,;:!?]/.test(next.content);
  const separator = beforePunctuation ? "" : (links.find((link) => link !== "") ?? (wordsTouch ? " " : ""));
  return flowsOn(block.content, separator, next.content) ? separator : undefined;
}

const areItems = (a: Piece, b: Piece): boolean =>
  a.separator_after.trim() === "" && listsMeet(a.content, b.content);

/** An item takes the spacing of the list that it joins. Two lists that merely meet get none, and stay two. */
function listSpacing(before: Placed[], block: Arranged, next: Arranged, newLine: string): string | undefined {
  const [shared] = linksBetween(before, block.was, next.was, areItems);
  if (shared !== undefined) return shared;
  const [joining, member] = block.relocated ? [block, next] : [next, block];
  if (!joining.relocated || outline(joining.content).length > 1) return undefined;
  const neighbours = [member.was - 1, member.was + 1].filter((position) => position < before.length);
  return neighbours.flatMap((position) => linksBetween(before, member.was, position, areItems))[0] ?? newLine;
}

/** Front matter and a byte-order mark are valid only at the very start of an article. */
function checkOpening(arranged: Arranged[], separators: string[]): void {
  for (const { content, was } of arranged.slice(1)) {
    if (was > 0) continue;
    if (hasFrontMatter(content))
      throw refusal(
        "front_matter",
        "Front matter can only be an article's first block.",
        "Leave it at position 0, and put other blocks after it.",
      );
    if (content.startsWith(BYTE_ORDER_MARK)) {
      throw refusal(
        "byte_order_mark",
        "A block that starts with its file's byte-order mark can only be an article's first.",
        "Leave it at position 0, or first edit it to remove the invisible U+FEFF at its start.",
      );
    }
  }
  const [first] = arranged;
  const text = arranged.map(({ content }, index) => content + separators[index]).join("");
  if (first && (bodyStart(text) !== bodyStart(first.content) || (first.was > 0 && hasFrontMatter(text)))) {
    throw refusal(
      "front_matter",
      "The article would start with a line of --- or +++ and have another later, which hides all between as front matter.",
      "Start with another block, or write the rule as ***.",
    );
  }
}

export function checkContent(given: string): string {
  if (given.trim() === "")
    throw refusal("empty", "A block cannot be empty.", "Give it some text, or delete the block.");
  const content = withoutTrailingLines(given);
  if (!staysApart(content, `\n\n${EMPTY_COMMENT}\n\n`, "text")) throw unclosed(content);
  if (enclosuresOf(outline(content)).unclosedContainer)
    throw refusal(
      "unclosed",
      "The content opens a ::: container and never closes it.",
      "End it with a line of :::.",
    );
  // Text that is too slow to show is cut off here, before it is stored.
  parseFully(content, () => true);
  return content;
}

function unclosed(content: string): Error {
  const last = outline(content).at(-1);
  const kind =
    { code: "code fence", math: "math fence" }[last?.node.type as string] ?? "HTML element or comment";
  return refusal(
    "unclosed",
    `The ${kind} at ${quoted(last?.source ?? content, 40)} is never closed, so it would swallow the block after it.`,
    "Add its closing line to that block.",
  );
}

const NUMBERED = /^(\s*)(\d{1,9})([.)])/;

/** The numbered lists that span blocks, each as its blocks. */
function listsIn(blocks: Placed[]): Placed[][] {
  const runs: Placed[][] = [];
  for (const block of blocks) {
    const run = runs.at(-1);
    const last = run?.at(-1);
    const continues =
      last?.separator_after.trim() === "" &&
      NUMBERED.test(block.content) &&
      listsMeet(last.content, block.content);
    if (continues) run?.push(block);
    else runs.push([block]);
  }
  return runs;
}

/** The number of the first item of the list that ends this text. */
function firstNumberOf(content: string): string | undefined {
  const units = outline(content);
  const first = units.findLast((unit, index) => !inOneList(units[index - 1], unit));
  return NUMBERED.exec(first?.source ?? "")?.[2];
}

/** The item's further lines stay under its text. */
function renumbered(content: string, number: string): string {
  const widening = number.length - (NUMBERED.exec(content)?.[2]?.length ?? 0);
  const padding = /[\r\n]/.test(content) ? " ".repeat(Math.max(0, -widening)) : "";
  return content
    .replace(NUMBERED, (_marker, indent, _old, delimiter) => indent + number + delimiter + padding)
    .replace(/(?<=[\r\n])(?=[ \t])/g, " ".repeat(Math.max(0, widening)));
}

export function keepListStarts(before: Placed[], after: Placed[], changed: string): Identified[] {
  if (!after.some(({ content }) => NUMBERED.test(content))) return [];
  const heads = new Map(listsIn(after).flatMap((list) => list.map(({ id }) => [id, list[0]] as const)));
  return listsIn(before).flatMap((list) => {
    const [first] = list;
    const head = heads.get(list.find(({ id }) => id !== changed)?.id ?? "");
    if (!first || !head || head.id === first.id) return [];
    const [start, now] = [firstNumberOf(first.content), NUMBERED.exec(head.content)?.[2]];
    const isOneList = outline(head.content).every((unit, _index, [top]) => inOneList(top, unit));
    return start && now && start !== now && isOneList
      ? { id: head.id, content: renumbered(head.content, start) }
      : [];
  });
}
