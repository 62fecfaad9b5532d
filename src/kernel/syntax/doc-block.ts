import { withoutBom } from "../json.js";
import { scanTags, type Tag } from "./tags.js";

export const LABELS = ["WHAT", "WHEN_TO_USE", "ARGS", "EX", "TESTS", "TOOLS"] as const;
type Label = (typeof LABELS)[number];

export interface DocBlock {
  /** The block as written: what a model is served as the tool's description. */
  text: string;
  /** Each label's text, with its continuation lines joined by new lines. */
  labels: Partial<Record<Label, string>>;
  /** What follows the block: the template, prompt or flow. */
  rest: string;
  /** The line of the content on which that starts, from 1. */
  restLine: number;
  /** What follows the block and one blank line, exactly as written: a script's code. */
  verbatim: string;
}

const LABEL_LINE = /^(what|when[_ ]to[_ ]use|args|ex|tests|tools)[ \t]?::?(.*)$/is;
const BLOCK_AND_BLANK_LINE = /^\s*(?:[^\S\n]*#[^\n]*\n?)*(?:\r?\n)?/;

/**
 * @reference format Documentation block
 * The `#` lines at the top of a row's `content` are what a model reads. The labels are `WHAT`, `WHEN_TO_USE`, `ARGS`,
 * `EX` (an example call, as a tag), `TESTS` (prose, and `expect` lines with [checks](#checks)) and an agent's `TOOLS`.
 * A label takes `:` or `::`, and a line without one continues the last. A row is refused without WHAT, or if it uses
 * an argument that ARGS lacks. Other omissions are `warnings`.
 *
 * An ARGS entry is `$N = name (notes) - description`. Plain prose names the argument `argN`.
 *
 * | Note | Meaning |
 * |---|---|
 * | `integer`, `number`, `boolean`, `array`, `object`, `json` | Its type; otherwise text |
 * | `optional`, `default VALUE` | It may be left out |
 * | `path` | Its slashes are kept in a URL's path |
 * | `quoted` | A tag or body may give it as a JSON string |
 */
export function parseDocBlock(content: string): DocBlock {
  const lines = withoutBom(content).trimStart().split(/\r?\n/);
  const firstOther = lines.findIndex((line) => !line.trimStart().startsWith("#"));
  const blockLines = firstOther === -1 ? lines : lines.slice(0, firstOther);
  const labels: DocBlock["labels"] = {};
  let current: Label | undefined;
  for (const line of blockLines) {
    const afterHash = line.trimStart().slice(1);
    const [, written, labelled] = LABEL_LINE.exec(afterHash.trimStart()) ?? [];
    const label = LABELS.find((name) => name === written?.toUpperCase().replaceAll(" ", "_"));
    // An indented `args:` in lower case is far more likely to be prose than a label.
    const isLabel = label !== undefined && (written === label || !/^\s{2}/.test(afterHash));
    if (isLabel) current = label;
    if (current === undefined) continue;
    const text = (isLabel ? (labelled ?? "") : afterHash).trim();
    labels[current] = labels[current] ? `${labels[current]}\n${text}` : text;
  }
  const rest = lines.slice(blockLines.length).join("\n");
  const restLine = content.split("\n").length - rest.trimStart().split("\n").length + 1;
  const verbatim = content.replace(BLOCK_AND_BLANK_LINE, "");
  return { text: blockLines.join("\n"), labels, rest: rest.trim(), restLine, verbatim };
}

/** A label's text on one line. */
export const oneLine = (text: string | undefined): string => (text ?? "").replaceAll("\n", " ").trim();

/** The call that EX shows. People often put it in backticks, which here do not make it inert. */
export function exampleOf(block: DocBlock): Tag | undefined {
  const example = block.labels.EX ?? "";
  return scanTags(example.slice(Math.max(0, example.indexOf("["))), 1).tags[0];
}

/** The checks among the TESTS lines, without the word `expect`. */
export function expectationsOf(block: DocBlock): string[] {
  return (block.labels.TESTS ?? "")
    .split("\n")
    .flatMap((line) => /^expect:?\s+(.*)$/is.exec(line)?.[1] ?? []);
}

export function formatDocBlock(labels: DocBlock["labels"]): string {
  return LABELS.flatMap((label) => {
    const text = labels[label];
    return text === undefined ? [] : `# ${label}: ${text.replaceAll("\n", "\n#   ")}`;
  }).join("\n");
}
