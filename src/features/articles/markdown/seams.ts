// What the parser makes of two texts side by side.
import { LRUCache } from "lru-cache";
import { countLineEnds } from "./lines.js";
import { leafKinds, markerOf, outline, type Unit } from "./outline.js";

const listMarkers = new LRUCache<string, { opening?: string; closing?: string }>({
  maxSize: 8_000_000,
  sizeCalculation: (_markers, text) => text.length + 100,
  memoMethod(text) {
    const units = outline(text);
    return { opening: markerOf(units[0]), closing: markerOf(units.at(-1)) };
  },
});

/** The first text ends with an item of the kind that the second starts with. */
export function listsMeet(first: string, second: string): boolean {
  const { closing } = listMarkers.memo(first);
  return closing !== undefined && closing === listMarkers.memo(second).opening;
}

/** The second text carries on the paragraph that ends the first, and nothing else about either changes. */
export function flowsOn(first: string, separator: string, second: string): boolean {
  if (countLineEnds(separator) > 1) return false;
  const [opening, ...rest] = leafKinds(second);
  if (opening !== "paragraph" || outline(second)[0]?.node.type !== "paragraph") return false;
  const before = leafKinds(first);
  return (
    before.at(-1) === "paragraph" &&
    leafKinds(first + separator + second).join() === [...before, ...rest].join()
  );
}

const shapeOf = (units: Unit[]): string[] => units.map(({ node, source }) => `${node.type} ${source}`);

/** Each text is read as it would be alone. */
export function staysApart(first: string, separator: string, second: string): boolean {
  const together = shapeOf(outline(first + separator + second));
  // The new line keeps what is not first from being read as front matter.
  const apart = [first, separator, `\n${second}`].flatMap((text) => shapeOf(outline(text)));
  return together.length === apart.length && together.every((shape, index) => shape === apart[index]);
}
