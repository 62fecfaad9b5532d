import fc from "fast-check";
import { expect, test } from "vitest";
import { definitionsFor } from "../../src/features/articles/markdown/definitions.js";
import { divide } from "../../src/features/articles/markdown/divide.js";
import { fit as separatorsFor } from "../../src/features/articles/markdown/fit.js";
import { CLOSED_UNITS, contentsOf, leavesOf, ruleBroken } from "../support/markdown.js";

/** `order` holds old positions, new text, or [position, edited text]. */
function rearranged(article, order) {
  const pieces = typeof article === "string" ? divide(article) : article;
  const before = pieces.map((piece, index) => ({ ...piece, id: `b${index}` }));
  const after = order.map((each, index) =>
    Array.isArray(each)
      ? { ...before[each[0]], content: each[1] }
      : (before[each] ?? { id: `new${index}`, content: each }),
  );
  return separatorsFor(before, after)
    .map((separator, index) => after[index].content + separator)
    .join("");
}

const SENTENCES = [
  ["One.", " "],
  ["Two.", " "],
  ["Three.", "\n\n"],
  ["End.", "\n"],
].map(([content, separator_after]) => ({ content, separator_after }));

test.each([
  ["the last block moves up", "A\n\nB", [1, 0], "B\n\nA"],
  ["line ends follow the article", "A\r\n\r\nB\r\n", [0, "x\ny", 1], "A\r\n\r\nx\ny\r\n\r\nB\r\n"],
  ["a rule underlines nothing", "```\na\n```\n---\n", [[0, "Text"], 1], "Text\n\n---\n"],
  ["two lists stay two", "1. A.\n\nText\n\n1. B.\n", [0, 2], "1. A.\n\n<!-- -->\n\n1. B.\n"],
  ["code stays out of a list", "- A.\n\nText\n\n    code\n", [0, 2], "- A.\n\n<!-- -->\n\n    code\n"],
  [
    "a tight list stays tight",
    "- A.\n- B.\n- C.\n\nEnd\n",
    [2, 0, "- D.", 1, 3],
    "- C.\n- A.\n- D.\n- B.\n\nEnd\n",
  ],
  ["a loose list stays loose", "- A.\n\n- B.\n", [0, 1, "- C."], "- A.\n\n- B.\n\n- C.\n"],
  ["text is not drawn into an item", "- A.\n- B.\n", [0, "Text", 1], "- A.\n\nText\n\n- B.\n"],
  ["a fragment is deleted", SENTENCES, [0, 2, 3], "One. Three.\n\nEnd.\n"],
  ["a fragment is edited", SENTENCES, [0, [1, "Deux."], 2, 3], "One. Deux. Three.\n\nEnd.\n"],
  ["a fragment becomes a heading", SENTENCES, [0, [1, "# Two"], 2, 3], "One.\n\n# Two\n\nThree.\n\nEnd.\n"],
  ["a fragment leaves", SENTENCES, [0, 1, 3, 2], "One. Two.\n\nEnd.\n\nThree.\n"],
  ["a block comes between fragments", SENTENCES, [0, "New.", 1], "One.\n\nNew.\n\nTwo.\n"],
  ["an empty article gets a block", "", ["A"], "A\n"],
])("%s", (_name, article, order, expected) => expect(rearranged(article, order)).toBe(expected));

test.each([
  ["unclosed", "A\n\n```\nopen\n", [1, 0]],
  ["front_matter", "---\na: 1\n---\n\nA\n", [1, 0]],
  ["front_matter", "A\n\n---\n\nB\n\n---\n", [1, 2, 3]],
  ["byte_order_mark", "\uFEFF# A\n\nB\n\nC", [1, 0]],
])("an order is refused as %s", (rule, article, order) =>
  expect(ruleBroken(() => rearranged(article, order))).toBe(rule),
);

test("the comment between two lists is a separator when divided again", () => {
  expect(contentsOf("1. A.\n\n<!-- -->\n\n1. B.\n")).toEqual(["1. A.", "1. B."]);
});

test("in any order, every block is read as it is alone", () => {
  const read = (text) => leavesOf(text).map(({ type, source }) => `${type} ${source.trim()}`);
  const scenes = fc
    .array(fc.constantFrom(...CLOSED_UNITS), { minLength: 2, maxLength: 8 })
    .map((units) => divide(units.join("\n\n")))
    .chain((pieces) =>
      fc.tuple(fc.constant(pieces), fc.shuffledSubarray([...pieces.keys(), ...CLOSED_UNITS.slice(5, 11)])),
    );
  fc.assert(
    fc.property(scenes, ([pieces, order]) => {
      expect(read(rearranged(pieces, order))).toEqual(
        order.flatMap((each) => read(pieces[each]?.content ?? each)),
      );
    }),
    { seed: 5, numRuns: 100 },
  );
});

test("a reused block brings the definitions that it needs, and theirs", () => {
  const block = "See [Docs] and `[code]`.[^n]";
  const source = `${block}\n\n[docs]: /d\n[code]: /c\n[deep]: /e\n\n[^n]: More in [deep].\n`;
  expect(definitionsFor(block, source, "Text.\r\n")).toBe(
    "[docs]: /d\r\n\r\n[^n]: More in [deep].\r\n\r\n[deep]: /e",
  );
  expect(definitionsFor("See [docs].", source, "[DOCS]: </d>")).toBe("");
  for (const target of ["[docs]: /other", "[^n]: Another note.", "Plain [docs] text."])
    expect(
      ruleBroken(() => definitionsFor(block, source, target)),
      target,
    ).toBe("label_clash");
  expect(ruleBroken(() => definitionsFor("[docs]: /d", source, "[docs]: /other"))).toBe("label_clash");
});
