// `:::` containers and HTML elements, which may hold blank lines and so span several units.
import type { Unit } from "./outline.js";

const TAG = /<!--[\s\S]*?(?:-->|$)|<(\/?)([a-z][a-z\d-]*)(?=[\s/>])[^<>]*>/gi;
const VOID = new Set("area base br col embed hr img input link meta source track wbr".split(" "));
const CONTAINER = ":::";

interface Mark {
  name: string;
  closes: boolean;
}

export const closesContainer = (line: string): boolean => /^:{3,}$/.test(line);

/** An HTML block runs to the next blank line, so it takes in a closing line just under it. */
export const SWALLOWED_CLOSER = /[\r\n] {0,3}:{3,}[ \t]*$/;

function marksOf({ node, source }: Unit): Mark[] {
  if (node.type === "containerLine") return [{ name: CONTAINER, closes: closesContainer(node.value) }];
  if (node.type !== "html" && node.type !== "paragraph") return [];
  const marks = [...source.replace(/`[^`]*`/g, "").matchAll(TAG)].flatMap(([tag, slash, name]): Mark[] => {
    if (!name || VOID.has(name.toLowerCase()) || tag.endsWith("/>")) return [];
    // In prose, `<name>` is as often a placeholder as a tag.
    if (node.type === "paragraph" && !slash && !source.trimStart().startsWith("<")) return [];
    return [{ name: name.toLowerCase(), closes: slash === "/" }];
  });
  return SWALLOWED_CLOSER.test(source) ? [...marks, { name: CONTAINER, closes: true }] : marks;
}

export interface Enclosures {
  /** For each unit, what ties it to the unit before, if anything. */
  within: ("container" | "html" | undefined)[];
  unclosedContainer: boolean;
}

export function enclosuresOf(units: Unit[]): Enclosures {
  const open = new Map<string, number[]>();
  const closedAt = new Map<number, number>();
  for (const [index, unit] of units.entries()) {
    for (const { name, closes } of marksOf(unit)) {
      const openers = open.get(name) ?? [];
      open.set(name, openers);
      if (!closes) openers.push(index);
      const opener = closes ? openers.pop() : undefined;
      if (opener !== undefined) closedAt.set(opener, index);
    }
  }
  let reach = -1;
  let kind: "container" | "html" = "html";
  const within = units.map(({ node }, index) => {
    const tie = index <= reach ? kind : undefined;
    if (!tie) kind = node.type === "containerLine" ? "container" : "html";
    reach = Math.max(reach, closedAt.get(index) ?? -1);
    return tie;
  });
  return { within, unclosedContainer: Boolean(open.get(CONTAINER)?.length) };
}
