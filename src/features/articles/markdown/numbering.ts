import type { Identified, Piece } from "../../../kernel/host/markdown.js";
import { inOneList, outline } from "./outline.js";
import { listsMeet } from "./seams.js";

type Placed = Identified & Piece;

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
function startOf(content: string): string | undefined {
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
    const [start, now] = [startOf(first.content), NUMBERED.exec(head.content)?.[2]];
    const isOneList = outline(head.content).every((unit, _index, [top]) => inOneList(top, unit));
    return start && now && start !== now && isOneList
      ? { id: head.id, content: renumbered(head.content, start) }
      : [];
  });
}
