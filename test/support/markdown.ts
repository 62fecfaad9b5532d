import fc from "fast-check";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { mathFromMarkdown } from "mdast-util-math";
import { gfm } from "micromark-extension-gfm";
import { math } from "micromark-extension-math";
import { expect } from "vitest";
import { divide } from "../../src/features/articles/markdown/divide.js";
import { bodyStart, walk } from "../../src/features/articles/markdown/parse.js";

export const joined = (pieces) => pieces.map((piece) => piece.content + piece.separator_after).join("");
export const contentsOf = (text) => divide(text).map(({ content }) => content);

/** The rule that `work` is refused under. */
export function ruleBroken(work) {
  try {
    work();
  } catch (error) {
    return error.details?.rule ?? error;
  }
}

/** The innermost blocks, as the parser finds them in one pass without any of the product's additions. */
export function leavesOf(text) {
  const body = bodyStart(text);
  const tree = fromMarkdown(text.slice(body), {
    extensions: [gfm(), math()],
    mdastExtensions: [gfmFromMarkdown().map((each) => ({ ...each, transforms: [] })), mathFromMarkdown()],
  });
  return [...walk(tree)]
    .filter(({ type }) => /^(?:paragraph|heading|code|math|table|thematicBreak|definition)$/.test(type))
    .map(({ type, position, children }) => {
      // The parser starts an underlined heading at the definitions above it.
      const isUnderlined = type === "heading" && position.end.line > position.start.line;
      const start = body + (isUnderlined ? children[0].position : position).start.offset;
      const source = text.slice(start, body + position.end.offset).trimEnd();
      return { type, source, start, end: start + source.length };
    });
}

export function expectSoundDivision(text) {
  const pieces = divide(text);
  expect(joined(pieces)).toBe(text);
  const leaves = leavesOf(text).filter(({ source }) => !source.includes(":::"));
  let end = 0;
  for (const { content, separator_after } of pieces.slice(0, -1)) {
    expect(content.trim()).not.toBe("");
    expect(separator_after).toMatch(/^(?:\s|<!-- -->)+$/);
    end += content.length;
    expect(leaves.find((leaf) => leaf.start < end && end < leaf.end)).toBeUndefined();
    const endsWithHeading =
      /(?:^|[\r\n])#+ .*$/.test(content) &&
      leaves.some((leaf) => leaf.end === end && leaf.type === "heading");
    expect(endsWithHeading, content).toBe(false);
    end += separator_after.length;
  }
  return pieces;
}

export const CLOSED_UNITS = [
  "# Title",
  "Under\n=====",
  "Plain words here.",
  "Two lines\nof text 😀.",
  "***",
  "- a\n- b",
  "- An item that stands alone.",
  "* Another kind of item.\n\n  With more.",
  "1. First step.\n2. Second step.",
  "    indented code",
  "  indented text",
  "```js\na\n\n# b\n```",
  "````\n```\nx\n```\n````",
  "$$\nx\n\ny\n$$",
  "| a | b |\n|-|-|\n| c \\| d | e |",
  "> Quote\n> more",
  "— Someone",
  "![alt](a.png)",
  "*A caption*",
  "[ref]: /url 'title'",
  "[^n]: A note.\n\n    More.",
  "<div>\n\ninner\n\n</div>",
  "<!-- a\n\nb -->",
];

const LOOSE_ENDS = [
  "```",
  "$$",
  "<pre>",
  "---",
  "===",
  ":::",
  "::: tip",
  "\t",
  "\uFEFF",
  "\0",
  "\u00a0",
  "-",
  "2.",
  ">",
  "<!-- -->",
  "'title'",
  "\ud83d",
];

export const generatedDocument = fc
  .tuple(
    fc.constantFrom("", "", "\uFEFF", "\n \n", "---\na: 1\n\nb: 2\n---\n", "\uFEFF+++\na = 1\n+++\n\n"),
    fc.array(
      fc.tuple(
        fc.constantFrom(...CLOSED_UNITS, ...CLOSED_UNITS, ...LOOSE_ENDS),
        fc.constantFrom("\n\n", "\n\n", "\n", "  \n\t\n\n", "\r\n", ""),
      ),
      { maxLength: 14, size: "max" },
    ),
    fc.constantFrom("\n", "\r\n", "\r"),
  )
  .map(([opening, parts, newLine]) => (opening + parts.flat().join("")).replace(/(?<!\r)\n/g, newLine));
