import { parse as parseToml } from "smol-toml";
import { parseDocument } from "yaml";
import { outline } from "./outline.js";
import { bodyStart, parseFully, walk } from "./parse.js";

const OPENING_CHARACTERS = 4000;
const LONGEST_TITLE = 200;

function statedTitle(frontMatter: string): unknown {
  const [fence = "", ...lines] = frontMatter.split(/\r\n?|\n/);
  const fields = lines.slice(0, -1).join("\n");
  if (fence.includes("---")) return parseDocument(fields, { schema: "failsafe" }).get("title");
  try {
    return parseToml(fields).title;
  } catch {
    return undefined;
  }
}

export function titleOf(text: string): string | undefined {
  const opening = text.slice(0, OPENING_CHARACTERS);
  const stated = statedTitle(opening.slice(0, bodyStart(opening)));
  const heading = outline(opening).find(
    ({ node }, index) => node.type === "heading" && (node.depth === 1 || index === 0),
  );
  const words = [...walk(parseFully(heading?.source ?? "", () => false))].map((node) =>
    node.type === "text" || node.type === "inlineCode" ? node.value : "",
  );
  const title = typeof stated === "string" && stated ? stated : words.join("").replace(/\{#[^{}]*\}$/, "");
  return title.replace(/\s+/g, " ").trim().slice(0, LONGEST_TITLE).toWellFormed() || undefined;
}
