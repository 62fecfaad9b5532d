// Makes a page of blocks that were rendered apart. It parses nothing, so it runs at every view.
import { slug } from "github-slugger";
import type { Rendering, Slot, Template } from "../../../kernel/host/markdown.js";
import { escaped } from "./plain.js";

/** Keeps an article's ids apart from the page's own. */
export const ID_PREFIX = "user-content-";

export interface AssembledBlock {
  /** Empty if nothing shows where it stands. */
  html: string;
  headings: { depth: number; text: string; id: string }[];
  /** Set when the block carries on the paragraph or the list of the block before it. */
  continues?: "paragraph" | "list";
}

export interface Footnote {
  id: string;
  /** Ends with the links back to where it is cited. */
  html: string;
  /** The index of the block that defines it. */
  block: number;
}

export interface Placing {
  /** The article's address. */
  base: string;
  /** What follows each block. Blocks past these are not shown, and only lend their footnotes. */
  separators: string[];
  /** Goes before each id, for a text that is shown beside the article. */
  scope?: string;
}

export function assemble(
  renderings: Rendering[],
  { base, separators, scope = "" }: Placing,
): { blocks: AssembledBlock[]; footnotes: Footnote[] } {
  const ids = new Ids(scope);
  const notes = new Notes(renderings, scope);
  const shown = renderings.slice(0, separators.length);

  /** Links within the page wait until every id is known. */
  function fill(template: Template, headings: AssembledBlock["headings"] = []): () => string {
    const parts = template.map((slot) => (typeof slot === "string" ? slot : filled(slot, headings)));
    return () => parts.map((part) => (typeof part === "string" ? part : part())).join("");
  }

  function filled(slot: Slot, headings: AssembledBlock["headings"]): string | (() => string) {
    const { value } = slot;
    switch (slot.kind) {
      case "id":
        return escaped(ids.distinct(value));
      case "name":
        return escaped(ids.named(value));
      case "heading": {
        const id = ids.distinct(value);
        headings.push({ depth: slot.depth, text: slot.text, id });
        return escaped(id);
      }
      case "heading-words":
        return escaped(`words-of-${headings.at(-1)?.id}`);
      case "heading-link":
        return scope
          ? ""
          : `<a class="heading-link" href="#${encoded(headings.at(-1)?.id ?? "")}" aria-label="Permalink"></a>`;
      case "fragment":
        return () => {
          const id = ids.find(value);
          return id || !scope ? `#${encoded(id ?? value)}` : escaped(base) + fragmentOf(value);
        };
      case "image":
        return `${escaped(base)}/images/${encoded(value)}`;
      case "link":
        return `${escaped(base)}/link?to=${encoded(value)}${fragmentOf(slot.fragment)}`;
      case "footnote":
        return notes.cite(value);
    }
  }

  let nextNumber: number | undefined;
  const blocks = shown.map((rendering, index) => {
    const continues = continuation(shown[index - 1], separators[index - 1] ?? "", rendering);
    const start = continues === "list" ? nextNumber : undefined;
    const { numbered, parts } = rendering;
    nextNumber = numbered && ((numbered.isWhole ? start : undefined) ?? numbered.start) + numbered.items;
    const headings: AssembledBlock["headings"] = [];
    return { html: fill(parts, headings), headings, continues, start };
  });
  // A footnote may cite further ones, which join the map while it is walked.
  const cited = Array.from(notes.cited.values(), (note) => ({ note, html: fill(note.template) }));
  return {
    blocks: blocks.map(({ html, headings, continues, start }) => ({
      html: start === undefined ? html() : html().replace(/^<ol[^>]*>/, `<ol start="${start}">`),
      headings,
      continues,
    })),
    footnotes: cited.map(({ note, html }) => notes.finish(note, html())),
  };
}

const encoded = (text: string): string => encodeURIComponent(text.toWellFormed());

/** For another page, whose ids are not known here. Those of headings are in lower case. */
const fragmentOf = (written: string): string =>
  written && `#${encoded(written.startsWith(ID_PREFIX) ? written : ID_PREFIX + written.toLowerCase())}`;

function continuation(
  previous: Rendering | undefined,
  separator: string,
  { opensList, opensParagraph }: Rendering,
): AssembledBlock["continues"] {
  if (separator.trim() !== "") return undefined;
  if (opensList && opensList === previous?.closesList) return "list";
  const isSameParagraph = (separator.match(/\r\n?|\n/g)?.length ?? 0) < 2;
  return opensParagraph && previous?.closesParagraph && isSameParagraph ? "paragraph" : undefined;
}

/** Keeps an article's ids distinct, as GitHub does, and finds the one that a link means. */
class Ids {
  readonly #repeats = new Map<string, number>();
  readonly #names = new Set<string>();

  constructor(private readonly scope: string) {}

  distinct(wanted: string): string {
    let id = wanted;
    while (this.#repeats.has(id)) {
      const repeats = (this.#repeats.get(wanted) ?? 0) + 1;
      this.#repeats.set(wanted, repeats);
      id = `${wanted}-${repeats}`;
    }
    this.#repeats.set(id, 0);
    return this.scope + id;
  }

  named(name: string): string {
    this.#names.add(name);
    return this.scope + name;
  }

  /** A link may also spell a heading with its capitals and its punctuation. */
  find(fragment: string): string | undefined {
    const id = [
      fragment,
      ...[fragment, fragment.toLowerCase(), slug(fragment)].map((each) => ID_PREFIX + each),
    ].find((each) => this.#repeats.has(each) || this.#names.has(each));
    return id && this.scope + id;
  }
}

type Note = { template: Template; block: number; number: number; citations: number };

/** Numbers footnotes in the order in which they are first cited. */
class Notes {
  readonly cited = new Map<string, Note>();
  readonly #defined = new Map<string, Pick<Note, "template" | "block">>();

  constructor(
    renderings: Rendering[],
    private readonly scope: string,
  ) {
    for (const [block, { footnotes = [] }] of renderings.entries())
      for (const [label, template] of footnotes)
        if (!this.#defined.has(label)) this.#defined.set(label, { template, block });
  }

  cite(label: string): string {
    const defined = this.#defined.get(label);
    if (!defined) return `[${escaped(label)}]`;
    const note = this.cited.get(label) ?? { ...defined, number: this.cited.size + 1, citations: 0 };
    this.cited.set(label, note);
    const id = this.#citationId(note, ++note.citations);
    return `<a class="citation" id="${id}" href="#${this.#id(note)}" role="doc-noteref">[${note.number}]</a>`;
  }

  finish(note: Note, html: string): Footnote {
    const back = Array.from({ length: note.citations }, (_, index) => {
      const [label, mark] = index > 0 ? [`, citation ${index + 1}`, `<sup>${index + 1}</sup>`] : ["", ""];
      // The selector after the arrow keeps a phone from drawing it as an emoji.
      return ` <a class="way-back" href="#${this.#citationId(note, index + 1)}" role="doc-backlink" aria-label="Back to the text of footnote ${note.number}${label}">↩\uFE0E${mark}</a>`;
    }).join("");
    return { id: this.#id(note), html: html.replace(/<\/p>$|$/, (end) => back + end), block: note.block };
  }

  #id({ number }: Note): string {
    return `${this.scope}footnote-${number}`;
  }

  #citationId({ number }: Note, citation: number): string {
    return `${this.scope}citation-${number}-${citation}`;
  }
}
