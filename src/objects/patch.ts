import { GrammarError, quoted } from "../core/errors.js";
import { isAllCrlf, toCrlf, toLf } from "./line-ends.js";

const asSent = (text: string): string => text;

/** Replaces the one place where `find` is, as plain text, in the line ends that the content has there. */
export function patched(content: string, find: string, replace: string): string {
  for (const spell of isAllCrlf(content) ? [toCrlf] : [asSent, toCrlf, toLf]) {
    const wanted = spell(find);
    const first = content.indexOf(wanted);
    if (first === -1) continue;
    const second = content.indexOf(wanted, first + 1);
    if (second === -1) return content.slice(0, first) + spell(replace) + content.slice(first + wanted.length);
    const lines = [first, second].map((offset) => content.slice(0, offset).split("\n").length);
    throw new GrammarError(
      "invalid",
      `${quoted(find)} is there more than once, first at lines ${lines.join(" and ")}.`,
      "Add the text around it to find and replace, until find matches one place.",
      { argument: "find" },
    );
  }
  throw new GrammarError(
    "invalid",
    `${quoted(find)} is not in the content.`,
    "Copy find exactly from OBJECT_READ, with its spaces and tabs. In a body, write a pipe in it as \\|.",
    { argument: "find" },
  );
}
