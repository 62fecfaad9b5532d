import { quoted } from "../../../kernel/errors.js";
import { enclosuresOf } from "./enclosures.js";
import { EMPTY_COMMENT, withoutTrailingLines } from "./lines.js";
import { outline } from "./outline.js";
import { parseFully } from "./parse.js";
import { refusal } from "./refusal.js";
import { staysApart } from "./seams.js";

export function checkContent(given: string): string {
  if (given.trim() === "")
    throw refusal("empty", "A block cannot be empty.", "Give it some text, or delete the block.");
  const content = withoutTrailingLines(given);
  if (!staysApart(content, `\n\n${EMPTY_COMMENT}\n\n`, "text")) throw unclosed(content);
  if (enclosuresOf(outline(content)).unclosedContainer)
    throw refusal(
      "unclosed",
      "The content opens a ::: container and never closes it.",
      "End it with a line of :::.",
    );
  // Text that is too slow to show is cut off here, before it is stored.
  parseFully(content, () => true);
  return content;
}

export function unclosed(content: string): Error {
  const last = outline(content).at(-1);
  const kind =
    { code: "code fence", math: "math fence" }[last?.node.type as string] ?? "HTML element or comment";
  return refusal(
    "unclosed",
    `The ${kind} at ${quoted(last?.source ?? content, 40)} is never closed, so it would swallow the block after it.`,
    "Add its closing line to that block.",
  );
}
