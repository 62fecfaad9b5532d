import type { Constitution } from "./views.js";

const rule = (id: string, enforced: boolean, text: string): Constitution["rules"][number] => ({
  id,
  rule: text,
  enforced,
});

export const CONSTITUTION: Constitution = {
  version: 1,
  definition:
    "A block, or DIV, is the least amount of text that still makes sense when lifted out of its article, so that it can be cited, judged, changed or shared by itself.",
  rules: [
    rule("whole_units", true, "Division follows paragraphs, and list items that can be read alone."),
    rule("headings", true, "A heading travels with the first unit beneath it."),
    rule(
      "structures",
      true,
      "Tables, code fences, math, HTML, ::: containers and front matter are never divided.",
    ),
    rule("companions", true, "A quotation stays with whoever said it, and an image with its caption."),
    rule(
      "cuts",
      true,
      "No cut falls inside a word, link, citation, code span, pair of delimiters, or a number with its unit.",
    ),
    rule("names", false, "Do not cut through the name of a person, place or product."),
    rule(
      "fragments",
      false,
      "Go below a paragraph only for a claim that stands alone, or for the very words that you mean to judge, change or share.",
    ),
    rule(
      "pinning",
      true,
      "Start from the graph. A change or proposal names its block_id and the content_hash that you read.",
    ),
    rule(
      "reasons",
      true,
      "A proposal to split, isolate or merge carries a note that says why the new boundary is better.",
    ),
    rule(
      "lossless",
      true,
      "Splitting, isolating and merging leave each article's bytes, and their order, as they were.",
    ),
    rule(
      "identity",
      true,
      "Articles hold references. An edit reaches every holder, a copy stops following, and a delete keeps the words and their history.",
    ),
    rule(
      "review",
      true,
      "A proposal changes nothing until the owner accepts it. It applies once, and only to the version that it was made for.",
    ),
  ],
};
