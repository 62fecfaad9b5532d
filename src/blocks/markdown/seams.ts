// What the parser makes of two texts side by side.
import { countLineEnds } from "./lines.js";
import { leafKinds, outline, type Unit } from "./outline.js";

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
