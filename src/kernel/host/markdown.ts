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

export interface RenderedBlock {
  /** Sanitised and balanced. Every id in it starts with `user-content-`. Empty if nothing shows. */
  html: string;
  headings: { depth: number; text: string; id: string }[];
  /** Set when the block carries on the paragraph or the list of the block before it. */
  continues?: "paragraph" | "list";
}

export interface RenderOptions {
  /** An image with a relative address is shown from here, followed by its path as one encoded segment. */
  imageBase?: string;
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
  /** One result for each block of a whole article. */
  render(pieces: Piece[], options: RenderOptions): RenderedBlock[];
  /** The paths of the images with relative addresses: decoded, without query or fragment, each once. */
  imagePaths(text: string): string[];
}

/**
 * The same, away from other callers and under a bound on time and memory, beyond which it fails with
 * `too_large`. Never await one inside a transaction.
 */
export type Markdown = {
  [Name in keyof MarkdownOperations]: (
    ...args: Parameters<MarkdownOperations[Name]>
  ) => Promise<ReturnType<MarkdownOperations[Name]>>;
} & {
  /** The same, waiting in this turn. Without one, the work is the server's own. */
  inTurn(turn: Turn): Markdown;
  /** How much rendered HTML the host has room to keep. */
  cachedCharacters: number;
};
