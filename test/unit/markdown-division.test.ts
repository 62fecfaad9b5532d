import fc from "fast-check";
import { expect, test } from "vitest";
import { isolate, split } from "../../src/features/articles/markdown/cut.js";
import { divide } from "../../src/features/articles/markdown/divide.js";
import { checkContent } from "../../src/features/articles/markdown/fit.js";
import { outline } from "../../src/features/articles/markdown/outline.js";
import { titleOf } from "../../src/features/articles/markdown/title.js";
import {
  contentsOf,
  expectSoundDivision,
  generatedDocument,
  joined,
  ruleBroken,
} from "../support/markdown.js";

test.each([
  "",
  " ",
  "\n\n",
  "\uFEFF",
  "\uFEFF# A\r\n\r\nb\r\n\r\nc",
  "\n\n a  \n\n\nb\n \n",
  "a\r\rb",
  "```\nopen\n\n",
])("%j comes back byte for byte", (text) => expect(joined(divide(text))).toBe(text));

test.each([
  ["a heading with its first unit", ["# A\n\n## B\n\n[b]: #b\n\nOne.", "Two."]],
  ["an anchor with its heading", ["One.", '<a id="x"></a>\n\n## B\n\nTwo.']],
  ["a fence around a fence", ["````md\n```\na\n\nb\n```\n````", "After."]],
  ["a table with an escaped pipe", ["| a |\n|-|\n| b \\| c |\n\nTable 1: Pipes", "After."]],
  ["math", ["$$\na\n\nb\n$$", "After."]],
  ["HTML around Markdown", ["<details>\n<summary>S</summary>\n\nText.\n\n</details>", "After."]],
  ["unclosed HTML", ["<div>", "After."]],
  ["nested containers", [":::: tip\n\n::: details\n- a\n:::\n\n```\n::::\n```\n\n<br>\n::::", "After."]],
  ["front matter", ["---\na: 1\n\n# b\n---", "After."]],
  ["a rule that opens no front matter", ["---", "- One item.", "- Two items."]],
  ["a quote with its attribution", ["> Words.\n\n— Ada", "After."]],
  ["an image with its caption and source", ["![a](a.png)\n\n*A cat*\n\nSource: Ada", "After."]],
  ["items that stand alone", ["1. Stop the server.\n   - gently", "2. Copy the folder."]],
  ["a list of short phrases", ["- eggs\n- milk\n- Some flour, too.", "After."]],
  ["definitions", ["[a]: /a\n[b]: /b", "[^1]: One.", "[^2]: Two."]],
])("%s", (_name, blocks) => {
  for (const newLine of ["\n", "\r\n"]) {
    const written = blocks.map((block) => block.replaceAll("\n", newLine));
    expect(contentsOf(written.join(newLine + newLine) + newLine)).toEqual(written);
  }
});

test("generated documents come back whole, and parsing in pieces finds what one pass does", () => {
  const shape = (units) => units.map(({ node, start, end }) => [node.type, start, end]);
  fc.assert(
    fc.property(generatedDocument, fc.integer({ min: 1, max: 60 }), (text, window) => {
      // The reference parser knows no containers.
      if (text.includes(":::")) expect(joined(divide(text))).toBe(text);
      else expectSoundDivision(text);
      expect(shape(outline(text, window))).toEqual(shape(outline(text)));
    }),
    { seed: 5, numRuns: 200 },
  );
});

const splitAtMark = (marked) => split(marked.replace("¦", ""), [...marked].indexOf("¦"));

test.each([
  ["word", "A wo¦rd here."],
  ["word", "It is well-¦known."],
  ["word", "It isn'¦t."],
  ["word", "A 👨¦‍👩‍👧 family."],
  ["word", "Pi is 3.¦14 here."],
  ["link", "See [the ¦docs](/d)."],
  ["link", "See [the docs]¦[d]."],
  ["link", "See https://a.example/¦b now."],
  ["citation", "Shown (Smith et al., ¦2020) once."],
  ["citation", "Shown [1, ¦2] once."],
  ["citation", "Shown[^¦a] once."],
  ["code", "Run `a ¦b` now."],
  ["code", "```\na\n\n¦b\n```"],
  ["table", "| a |\n|-|\n¦| b |"],
  ["math", "So $a ¦+ b$ holds."],
  ["paired_delimiters", "It is **very ¦bold**."],
  ["paired_delimiters", "It (an ¦aside) is."],
  ["paired_delimiters", 'Say "one. ¦Two" now.'],
  ["paired_delimiters", "他说「好。¦走吧」了。"],
  ["number_with_unit", "Wait 30 ¦seconds now."],
  ["number_with_unit", "It is 5¦ kg."],
  ["heading", "# One ¦two"],
  ["container", "::: tip\nOne.\n\n¦Two.\n:::"],
  ["attribution", "> Words.\n\n¦— Ada"],
  ["caption", "![a](a.png)\n\n¦*A cat*"],
  ["front_matter", "---\na: 1\n¦b: 2\n---"],
  ["html", "Press <kbd>a ¦b</kbd> now."],
  ["syntax", "One ¦- two."],
  ["syntax", "- ¦item"],
  ["syntax", "- a\n¦  - b"],
  ["empty", "¦One."],
  ["empty", "One.¦ "],
])("a cut is refused as %s: %j", (rule, marked) => expect(ruleBroken(() => splitAtMark(marked))).toBe(rule));

test.each([
  ["😀😀 One.¦ Two.", "😀😀 One.", " ", "Two."],
  ["One.\r¦\nTwo.", "One.", "\r\n", "Two."],
  ["第一句。¦第二句。", "第一句。", "", "第二句。"],
  ["- a\n¦- b", "- a", "\n", "- b"],
  ["> One. ¦Two.", "> One.", " ", "Two."],
  ["It costs $5. ¦Or $10.", "It costs $5.", " ", "Or $10."],
  ["Text.\n\n¦    code", "Text.", "\n\n", "    code"],
])("%j is cut", (marked, content, separator_after, second) => {
  expect(splitAtMark(marked)).toEqual([
    { content, separator_after },
    { content: second, separator_after: "" },
  ]);
});

test("a selection is isolated without changing a byte", () => {
  const content = "One. Two\r\nlines. Three. One.";
  const { pieces, selected } = isolate(content, "Two\nlines. ");
  expect([joined(pieces), pieces.length, pieces[selected].content]).toEqual([content, 3, "Two\r\nlines."]);
  expect(isolate(content, "One. Two").selected).toBe(0);
  expect(["One.", "Four", content, "hree."].map((text) => ruleBroken(() => isolate(content, text)))).toEqual([
    "ambiguous_selection",
    "selection_not_found",
    "whole_block",
    "word",
  ]);
});

test("content must be something, and close what it opens", () => {
  expect(checkContent("    code\n\n")).toBe("    code");
  expect(ruleBroken(() => checkContent(" \n"))).toBe("empty");
  for (const open of ["```\na", "$$\na", "<!-- a", "<pre>", "::: tip\na"])
    expect(
      ruleBroken(() => checkContent(open)),
      open,
    ).toBe("unclosed");
});

test.each(["\n", "\r\n", "\r"])("the front matter's title comes before a heading, with %j", (newLine) => {
  expect(titleOf(["---", "title: Stated", "---", "# Heading"].join(newLine))).toBe("Stated");
});
