import { parseDocument } from "yaml";
import { outline } from "./outline.js";
import { bodyStart, parseFully, walk } from "./parse.js";

const OPENING_CHARACTERS = 4000;
const LONGEST_TITLE = 200;

/** The front matter's title, or else a heading that the text opens with or one of the first level. */
export function titleOf(text: string): string | undefined {
  const opening = text.slice(0, OPENING_CHARACTERS);
  const frontMatter = opening.slice(0, bodyStart(opening)).replace(/^\uFEFF?---|---[ \t]*$/g, "");
  const stated = parseDocument(frontMatter.replace(/\r\n?/g, "\n"), { schema: "failsafe" }).get("title");
  const heading = outline(opening).find(
    ({ node }, index) => node.type === "heading" && (node.depth === 1 || index === 0),
  );
  const words = [...walk(parseFully(heading?.source ?? "", () => false))].map((node) =>
    node.type === "text" || node.type === "inlineCode" ? node.value : "",
  );
  const title = typeof stated === "string" && stated ? stated : words.join("").replace(/\{#[^{}]*\}$/, "");
  return title.replace(/\s+/g, " ").trim().slice(0, LONGEST_TITLE).toWellFormed() || undefined;
}
