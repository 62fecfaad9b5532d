import type { Nodes, Root } from "mdast";
import { fromMarkdown, type Options } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { mathFromMarkdown } from "mdast-util-math";
import { gfm } from "micromark-extension-gfm";
import { countParsing } from "./costs.js";
import { containers, containersInTree, type IsDefined, labelsInForce, mathWithoutPrices } from "./syntax.js";

export const BYTE_ORDER_MARK = "\uFEFF";

const extensions = [gfm(), mathWithoutPrices(), containers];
// GFM checks for a bare URL at every letter, which is slow, so that is enabled only for text that may have one.
const MAY_HOLD_ADDRESS = /@|www\.|:\/\//i;
const withoutAddresses = extensions.map(({ text = {}, ...rest }) => ({
  ...rest,
  text: Object.fromEntries(
    Object.entries(text).filter(([code]) => /[![\]~$]/.test(String.fromCharCode(Number(code)))),
  ),
}));
// GFM's one transform looks for addresses a second time, slowly, and drops offsets as it does.
const mdastExtensions = [
  ...gfmFromMarkdown().map((extension) => ({ ...extension, transforms: [] })),
  mathFromMarkdown(),
  containersInTree,
];

const INLINE_CONSTRUCTS =
  "attention autolink codeText htmlText labelEnd labelStartImage labelStartLink".split(" ");
const WITHOUT_INLINES: Options = {
  extensions: [
    ...extensions.map((extension) => ({ ...extension, text: {} })),
    { disable: { null: INLINE_CONSTRUCTS } },
  ],
  mdastExtensions,
};

// The parser drops a leading byte-order mark, which shifts its offsets. A newline in front prevents that, and
// `startOf` and `endOf` subtract it.
const parse = (text: string, options: Options): Root =>
  fromMarkdown(`\n${text}`, {
    ...options,
    extensions: [...(options.extensions ?? []), ...countParsing(text)],
  });

export const startOf = (node: Nodes): number => (node.position?.start.offset ?? 1) - 1;
export const endOf = (node: Nodes): number => (node.position?.end.offset ?? 1) - 1;

/** Paragraphs, lists, fences and the like, with their inline markup left as text. */
export const parseStructure = (text: string): Root => parse(text, WITHOUT_INLINES);

export const parseFully = (text: string, isDefined: IsDefined): Root =>
  parse(text, {
    extensions: [...(MAY_HOLD_ADDRESS.test(text) ? extensions : withoutAddresses), labelsInForce(isDefined)],
    mdastExtensions,
  });

/** The node and all within it, in reading order. */
export function* walk(root: Nodes): Generator<Nodes> {
  const pending = [root];
  for (let node = pending.pop(); node; node = pending.pop()) {
    yield node;
    if ("children" in node) for (const child of node.children.toReversed()) pending.push(child);
  }
}

/** Where the Markdown starts: after a byte-order mark and YAML or TOML front matter. */
export function bodyStart(text: string): number {
  const frontMatter = /^\uFEFF?(---|\+\+\+)[ \t]*(?=[\r\n])[\s\S]*?[\r\n]\1[ \t]*(?=[\r\n]|$)/.exec(text);
  return frontMatter?.[0].length ?? (text.startsWith(BYTE_ORDER_MARK) ? 1 : 0);
}

export const hasFrontMatter = (text: string): boolean => bodyStart(text) > BYTE_ORDER_MARK.length;
