import type { Turn } from "./turn.js";

/** A block's text. Each `content` plus its `separator_after`, in order, is the article. */
export interface Piece {
  content: string;
  separator_after: string;
}

export interface Identified {
  id: string;
  content: string;
}

/** A place in a block's HTML that only the whole article can fill. */
export type Slot =
  | { kind: "heading"; value: string; depth: number; text: string }
  | {
      kind: "id" | "name" | "heading-words" | "heading-link" | "fragment" | "image" | "footnote";
      value: string;
    }
  | { kind: "link"; value: string; fragment: string };

/** Sanitised and balanced HTML. */
export type Template = (string | Slot)[];

/** A label in lower case, and where it leads. A footnote's starts with `^`, and has no address. */
export type Label = [name: string, target: { url: string; title?: string | null }];

/** A block's text, and the indexes of the labels that it may use. */
export interface Source {
  content: string;
  uses: number[];
}

/** All that follows from a `Source`. It may be shared by many articles, so it is never changed. */
export interface Rendering {
  parts: Template;
  /** About how many characters it holds. */
  size: number;
  defines?: Label[];
  footnotes?: [label: string, Template][];
  /** The marker of the list that it opens or closes with. */
  opensList?: string;
  closesList?: string;
  opensParagraph?: boolean;
  closesParagraph?: boolean;
  /** The numbered list that it closes with, and whether that is all of it. */
  numbered?: { start: number; items: number; isWhole: boolean };
}

/** The article with which renderings are kept. */
export interface Keeping {
  keepFor: string;
  /** They are not all of that article. */
  isPart?: boolean;
  /** For a text that is not stored yet. It never settles if the write is refused. */
  committed?: Promise<void>;
}

/** A refusal is a GrammarError `invalid`, whose detail `rule` names what would be broken. */
export interface MarkdownOperations {
  /** The empty text has no blocks. A byte-order mark and leading blank lines belong to the first. */
  divide(text: string): Piece[];
  /** Cuts at a count of code points. The last piece's separator is empty: it takes each holder's own. */
  split(content: string, splitAt: number): [Piece, Piece];
  /** Two or three pieces, the last with an empty separator. `selected` is the selection's index. */
  isolate(content: string, selectedText: string): { pieces: Piece[]; selected: number };
  /** New or edited content as it is to be stored, which is without trailing blank lines. */
  checkContent(content: string): string;
  /**
   * The separator after each block of `after`, which is the article `before` with blocks moved, added,
   * removed or edited. Blocks that stay neighbours keep theirs where that is safe. After a shared edit, call
   * it for every holder. Not for split, isolate, merge or copy, which change no byte.
   */
  fit(before: (Identified & Piece)[], after: Identified[]): string[];
  /**
   * The link and footnote definitions that `content` uses in the article `source` and that the article
   * `target` lacks, as the content of one block to add to it, or "". Refuses a label that clashes.
   */
  definitionsFor(content: string, source: string, target: string): string;
  /** Refuses an edit that takes over a label which the `rest` of the article defines or has as plain text. */
  checkNewLabels(before: string, content: string, rest: string): void;
  /**
   * Each block of `definitions` without those that `removed` used and the `rest` of the article does not,
   * and those as the content of one block.
   */
  dropDefinitions(removed: string, definitions: string[], rest: string): { kept: string[]; dropped: string };
  /**
   * The blocks that need another marker, so that each numbered list starts where it did before the block
   * `changed` was moved, added or removed.
   */
  keepListStarts(
    before: (Identified & Piece)[],
    after: (Identified & Piece)[],
    changed: string,
  ): Identified[];
  renderBlocks(sources: Source[], labels: Label[]): Rendering[];
  /** The front matter's title, or else a heading that the text opens with or one of the first level. */
  titleOf(text: string): string | undefined;
  /** The paths of the images with relative addresses: decoded, without query or fragment, each once. */
  imagePaths(text: string): string[];
}

export interface MarkdownJob {
  name: keyof MarkdownOperations;
  args: unknown[];
}

/**
 * The same, away from other callers and under a bound on time and memory, beyond which it fails with
 * `too_large`. Never await one inside a transaction.
 */
export type Markdown = {
  [Name in Exclude<keyof MarkdownOperations, "renderBlocks">]: (
    ...args: Parameters<MarkdownOperations[Name]>
  ) => Promise<ReturnType<MarkdownOperations[Name]>>;
} & {
  /** The same, waiting in this turn. Without one, the work is the server's own. */
  inTurn(turn: Turn): Markdown;
  /**
   * Each block's rendering, with the definitions of them all in force. What is too costly is given as its source.
   * With `keeping`, they are kept by hash and rendered only once.
   */
  render(contents: string[], keeping?: Keeping): Promise<Rendering[]>;
  /** Starts what an article's first reader would wait for, and waits a few seconds at most. It never fails. */
  renderAhead(contents: string[], keeping: Keeping): Promise<void>;
};
