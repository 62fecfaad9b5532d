import { GrammarError, quoted } from "../core/errors.js";
import { isAllCrlf, toCrlf, toLf } from "./line-ends.js";

const asSent = (text: string): string => text;

/** Replaces the one place where `find` is, as plain text, in the line ends that the content has there. */
export function patched(content: string, find: string, replace: string): string {
  for (const spell of isAllCrlf(content) ? [toCrlf] : [asSent, toCrlf, toLf]) {
    const wanted = spell(find);
    const [first, second] = placesOf(wanted, content);
    if (first === undefined) continue;
    if (second === undefined)
      return content.slice(0, first) + spell(replace) + content.slice(first + wanted.length);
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

/** Knuth-Morris-Pratt, overlaps included. `indexOf` can take minutes over a long text that repeats itself. */
function* placesOf(wanted: string, content: string): Generator<number> {
  const fallback = new Int32Array(wanted.length + 1);
  const advance = (matched: number, unit: number): number => {
    let length = matched;
    while (length > 0 && wanted.charCodeAt(length) !== unit) length = fallback[length] as number;
    return wanted.charCodeAt(length) === unit ? length + 1 : 0;
  };
  for (let index = 1; index < wanted.length; index++)
    fallback[index + 1] = advance(fallback[index] as number, wanted.charCodeAt(index));
  for (let index = 0, matched = 0; index < content.length; index++) {
    matched = advance(matched, content.charCodeAt(index));
    if (matched === wanted.length) yield index + 1 - matched;
  }
}
