import type { Element, Nodes } from "hast";
import type { RenderedBlock } from "../../../../kernel/host/markdown.js";

const PREFIX = "user-content-";
const CHOSEN_ID = /\s?\{#([^\s{}]+)\}$/;

const textOf = (node: Nodes): string =>
  node.type === "text" ? node.value : "children" in node ? node.children.map(textOf).join("") : "";

/** As GitHub spells it, so that links written for there work here. */
const slugOf = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-") || "section";

/** Gives an article's headings ids, keeps all ids distinct, and points links within the page at them. */
export class Anchors {
  readonly #repeats = new Map<string, number>();

  apply(elements: Element[]): RenderedBlock["headings"] {
    return elements.flatMap((element) => {
      const { properties, tagName } = element;
      const { href, id } = properties;
      if (typeof href === "string" && /^#./.test(href) && !href.startsWith(`#${PREFIX}`))
        properties.href = `#${PREFIX}${href.slice(1)}`;
      if (/^h[1-6]$/.test(tagName)) return this.#heading(element);
      if (id !== undefined) properties.id = this.#distinct(String(id));
      return [];
    });
  }

  #heading(element: Element): RenderedBlock["headings"][number] {
    const last = element.children.at(-1);
    const chosen = last?.type === "text" ? CHOSEN_ID.exec(last.value)?.[1] : undefined;
    if (last?.type === "text") last.value = last.value.replace(CHOSEN_ID, "");
    const text = textOf(element).trim();
    const id = this.#distinct(String(element.properties.id || PREFIX + (chosen ?? slugOf(text))));
    element.properties.id = id;
    return { depth: Number(element.tagName.slice(1)), text, id };
  }

  #distinct(wanted: string): string {
    let id = wanted;
    while (this.#repeats.has(id)) {
      const repeats = (this.#repeats.get(wanted) ?? 0) + 1;
      this.#repeats.set(wanted, repeats);
      id = `${wanted}-${repeats}`;
    }
    this.#repeats.set(id, 0);
    return id;
  }
}
