import type { Element, ElementContent, Nodes, Properties } from "hast";

export const text = (value: string): ElementContent => ({ type: "text", value });

export const element = (tagName: string, properties: Properties, children: ElementContent[]): Element => ({
  type: "element",
  tagName,
  properties,
  children,
});

export const textOf = (node: Nodes): string =>
  node.type === "text" ? node.value : "children" in node ? node.children.map(textOf).join("") : "";

/** In reading order. */
export function elementsOf(node: Nodes, found: Element[] = []): Element[] {
  if (node.type === "element") found.push(node);
  if ("children" in node) for (const child of node.children) elementsOf(child, found);
  return found;
}
