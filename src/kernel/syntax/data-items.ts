import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  parseAllDocuments,
  visit,
} from "yaml";
import { toLf } from "../../util/lines.js";
import { GrammarError, messageOf } from "../errors.js";
import { ANY_SHAPE, isJsonObject, type Json, parseNumber, tryParseJson } from "../json.js";
import { isCounting, spend } from "../metering/meter.js";

type Item = { item: Json; line: number };

interface Layout {
  /** The member under which the list may stand, as in `{rows: […]}`. */
  wrapper?: string;
  /** Fields whose values are read as they are typed, so that `1.10` and `true` stay text. */
  textFields?: string[];
}

/** A parsed token can take a kilobyte, so these bound memory as well as time. */
const STEPS = { character: 4, token: 150 };

/** One that is never closed matches too, or it would be scanned again from each later opening. */
const STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"?|(?<!\S)\/\/.*|(?<!\S)\/\*[\s\S]*?(?:\*\/|$)/g;

export const badLine = (file: string, line: number, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_request", `${file}, line ${line}: ${problem.replace(/\.?$/, ".")}`, fix, { line });

/** The items of a YAML or JSON file, each with its line. Each of its documents is one item or a list. */
export function itemsIn(text: string, file: string, { wrapper, textFields = [] }: Layout = {}): Item[] {
  spend(text.length * STEPS.character);
  const source = withoutJsonComments(toLf(text));
  if (isCounting()) for (const _ of new Lexer().lex(source)) spend(STEPS.token);
  const lines = new LineCounter();
  const documents = parseAllDocuments(source, {
    lineCounter: lines,
    prettyErrors: false,
    intAsBigInt: true,
    merge: true,
    uniqueKeys: isSameKey,
    schema: "core",
    resolveKnownTags: false,
    logLevel: "silent",
  });
  const lineAt = (offset = 0): number => lines.linePos(offset).line;
  return documents.flatMap((document) => {
    const [error] = document.errors;
    if (error) throw badLine(file, lineAt(error.pos[0]), error.message, syntaxFix(text));
    let value: Json;
    try {
      countAliases(document, text.length);
      value = jsonOf(document, textFields);
    } catch (error) {
      throw badLine(
        file,
        lineAt(document.range[0]),
        messageOf(error),
        "Correct the file's anchors and aliases.",
      );
    }
    return itemsOf(document, value, wrapper).map(({ item, offset }) => ({ item, line: lineAt(offset) }));
  });
}

/** The parser compares each key with every earlier one, so this is counted. */
function isSameKey(one: unknown, other: unknown): boolean {
  spend(1);
  return one === other || (isScalar(one) && isScalar(other) && one.value === other.value);
}

/** Each alias costs a search of the document, and the length of all that it stands for. */
function countAliases(document: Document, length: number): void {
  const sizes = new Map<string, number>();
  visit(document, {
    Value(_, { anchor, range }) {
      if (anchor && range) sizes.set(anchor, range[1] - range[0]);
    },
    Alias(_, { source }, ancestors) {
      const size = sizes.get(source) ?? 0;
      spend(length / 20 + size);
      for (const { anchor } of ancestors.filter(isNode))
        if (anchor) sizes.set(anchor, (sizes.get(anchor) ?? 0) + size);
    },
  });
}

/** Text pasted from a page or a chat has faults that the parser's message does not point to. */
function syntaxFix(text: string): string {
  if (/^\s*```/.test(text)) return "Remove the ``` lines around it.";
  if (/(?:^ *|[:-])\u00a0/m.test(text)) return "Replace the file's no-break spaces (U+00A0) with plain ones.";
  if (!/^\s*[{[]/.test(text) && /^\t/m.test(text)) return "Indent with spaces, since YAML allows no tabs.";
  return "Correct the YAML or JSON there.";
}

/** Editors allow // and block comments in JSON. They become spaces, so that every line keeps its number. */
function withoutJsonComments(text: string): string {
  if (!/^\s*[{[/]/.test(text)) return text;
  const stripped = text.replace(STRING_OR_COMMENT, (found) =>
    found.startsWith('"') || (found.startsWith("/*") && !found.endsWith("*/"))
      ? found
      : found.replace(/./g, " "),
  );
  const isJson = tryParseJson(stripped.replace(/,(?=\s*[\]}])/g, ""), ANY_SHAPE) !== undefined;
  return isJson ? stripped : text;
}

function jsonOf(document: Document, textFields: string[]): Json {
  visit(document, {
    Scalar(place, scalar, ancestors) {
      const path = ancestors.filter(isPair).map(({ key }) => (isScalar(key) ? String(key.value) : ""));
      // Inside a call's arguments, the same names are the row's own.
      const isText = place !== "key" && textFields.includes(path.at(-1) ?? "") && !path.includes("args");
      if (isText && scalar.value !== null) scalar.value = scalar.source;
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
    },
    Alias(_, alias, ancestors) {
      if (ancestors.some((node) => isNode(node) && node.anchor === alias.source)) {
        throw new Error(`The alias *${alias.source} is inside its own anchor`);
      }
    },
  });
  return document.toJS({ maxAliasCount: 10_000 }) as Json;
}

function itemsOf({ contents }: Document, value: Json, wrapper = ""): { item: Json; offset?: number }[] {
  const isWrapped = isJsonObject(value) && wrapper in value && !("key" in value);
  const items = isWrapped ? (value[wrapper] ?? null) : value;
  const node = isWrapped && isMap(contents) ? contents.get(wrapper, true) : contents;
  const offsetOf = (found: unknown): number | undefined => (isNode(found) ? found.range?.[0] : undefined);
  if (!Array.isArray(items)) return items === null ? [] : [{ item: items, offset: offsetOf(node) }];
  return items.map((item, index) => ({ item, offset: offsetOf(isSeq(node) ? node.items[index] : node) }));
}
