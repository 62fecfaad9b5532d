import { quoted } from "../../errors.js";
import { tryParseJson } from "../../json.js";
import { type JsonTemplate, parseJsonTemplate, parseText } from "../template.js";
import { flowError, type Operand, type Place, PREV, type Reference, type Step } from "./tree.js";

const NAME_WITH_PATH = String.raw`[A-Za-z_]\w*(?:\.[A-Za-z_]\w*|\[-?\d+\])*`;
const REFERENCE = new RegExp(
  String.raw`\$(?:\$|([1-9]\d*|${NAME_WITH_PATH})|\{([1-9]\d*|${NAME_WITH_PATH})\})`,
  "g",
);

/** Where the double-quoted string that opens at `start` ends, or undefined if its line ends first. */
export function quoteEnd(text: string, start: number): number | undefined {
  for (let index = start + 1; index < text.length && text[index] !== "\n"; index++) {
    if (text[index] === "\\" && text[index + 1] !== "\n") index++;
    else if (text[index] === '"') return index + 1;
  }
  return undefined;
}

/** Cuts at each separator outside double quotes, into at most `count` pieces, each with its place. */
export function cut(text: string, place: Place, separator: string, count: number): [string, Place][] {
  const starts = [0];
  let quotesClose = true;
  for (let index = 0; index < text.length && starts.length < count; index++) {
    const end: number | undefined = text[index] === '"' && quotesClose ? quoteEnd(text, index) : index + 1;
    quotesClose &&= end !== undefined;
    if (text[index] === "\\") index++;
    else if (text[index] === separator) starts.push(index + 1);
    else index = (end ?? index + 1) - 1;
  }
  return starts.map((start, index) => {
    const piece = text.slice(start, (starts[index + 1] ?? text.length + 1) - 1);
    return [
      piece.trim(),
      { line: place.line, column: place.column + start + piece.length - piece.trimStart().length },
    ];
  });
}

/** A step's arguments, split as a body is, for a row that takes `count`. No value has been put in yet. */
export function operandsOf({ body, bodyPlace }: Step, count: number): Operand[] {
  if (body === "") return [];
  return cut(body, bodyPlace, "|", Math.max(count, 1)).map(([text, place], index) =>
    operandOf(index < count - 1 ? unescaped(text) : text, place),
  );
}

/** Backslashes within double quotes are JSON's, and stay. */
const unescaped = (text: string): string =>
  text.replace(/\\([\\|])|"(?:[^"\\]|\\.)*"?/g, (found, escaped) => escaped ?? found);

/** Where the row takes an object or a list, an argument that looks like one is JSON with slots. */
export function jsonTemplateOf({ isQuoted, numbered }: Operand, types: string[]): JsonTemplate | undefined {
  const type = isQuoted ? undefined : { "{": "object", "[": "array" }[numbered.charAt(0)];
  if (!type || !types.includes(type)) return undefined;
  try {
    return parseJsonTemplate(numbered);
  } catch (error) {
    if (types.includes("string")) return undefined;
    throw error;
  }
}

const isQuoted = (text: string): boolean => text.startsWith('"') && quoteEnd(text, 0) === text.length;

export function operandOf(written: string, place: Place): Operand {
  const inQuotes = isQuoted(written);
  const text = inQuotes ? tryParseJson(written) : written;
  if (typeof text !== "string")
    throw flowError(
      place,
      `${quoted(written)} is not a JSON string.`,
      "Write \\\\ for a backslash inside double quotes.",
    );
  const references: Reference[] = [];
  const numbered = text.replace(
    REFERENCE,
    (found, bare: string | undefined, braced: string | undefined, at: number) => {
      const source = bare ?? braced;
      const column = place.column + at + Number(inQuotes);
      if (bare && /^\[[\]*?]/.test(text.slice(at + found.length, at + found.length + 2))) {
        throw flowError(
          { ...place, column },
          "A path takes only names and indexes.",
          "Pick from a list with a JSON step.",
        );
      }
      return source === undefined
        ? found
        : `\${${references.push(referenceOf(source, { ...place, column }))}}`;
    },
  );
  return { written, template: parseText(numbered), references, numbered, isQuoted: inQuotes };
}

function referenceOf(source: string, place: Place): Reference {
  if (/^\d/.test(source)) return { source, place, argument: Number(source) - 1 };
  const [name = "", ...path] = source.match(/-?\w+/g) ?? [];
  if (name !== PREV && name !== name.toLowerCase()) {
    throw flowError(
      place,
      `$${name} is not an argument, $PREV or a binding.`,
      "Bindings are lower case, and a flow has no vault variables. Write $$ for a dollar sign.",
    );
  }
  return { source, place, name, path: path.map((part) => (/^-?\d/.test(part) ? Number(part) : part)) };
}
