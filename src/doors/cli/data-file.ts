import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import {
  type Document,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  visit,
} from "yaml";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import {
  ANY_SHAPE,
  isJsonObject,
  type Json,
  type JsonObject,
  parseNumber,
  tryParseJson,
} from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";

export type Item = { item: Json; line: number };

interface Layout {
  /** The folder that a relative path starts from. */
  cwd?: string;
  /** The member under which the list may stand, as in `{rows: […]}`. */
  wrapper?: string;
  /** Fields whose values are read as they are typed, so that `1.10` and `true` stay text. */
  textFields?: string[];
}

const STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"|(?<!\S)\/\/.*|(?<!\S)\/\*[\s\S]*?\*\//g;

export const readBytes = (file: string, cwd = "."): Promise<Buffer> =>
  readFile(resolve(cwd, file)).catch((error: NodeJS.ErrnoException) => {
    const problem = { ENOENT: "does not exist", EISDIR: "is a folder" }[error.code ?? ""];
    throw new GrammarError(
      "bad_request",
      `${file} ${problem ?? `cannot be read: ${error.message}`}.`,
      "Give the path of a YAML or JSON file.",
    );
  });

export const badLine = (file: string, line: number, problem: string, fix: string): GrammarError =>
  new GrammarError("bad_request", `${file}, line ${line}: ${problem.replace(/\.?$/, ".")}`, fix);

/** The items of a YAML or JSON file, each with its line. Each of its documents is one item or a list. */
export async function readItems(
  file: string,
  { wrapper, textFields = [], cwd }: Layout = {},
): Promise<Item[]> {
  const text = decodeTextFile(await readBytes(file, cwd));
  if (text === undefined)
    throw new GrammarError("bad_request", `${file} is damaged, or is not text.`, "Save it as UTF-8.");
  const lines = new LineCounter();
  const documents = parseAllDocuments(withoutJsonComments(text.replace(/\r\n?/g, "\n")), {
    lineCounter: lines,
    prettyErrors: false,
    intAsBigInt: true,
    merge: true,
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
    found.startsWith('"') ? found : found.replace(/./g, " "),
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

const ROW_SHAPES = "Write one row, a list of rows, or {rows: […]}, as `grammar export rows` does.";

/** The rows of a YAML or JSON file, each with its line. The server validates them. */
export async function readRowsFile(file: string, cwd?: string): Promise<{ row: JsonObject; line: number }[]> {
  const rows = (await readItems(file, { wrapper: "rows", cwd })).map(({ item, line }) => {
    if (!isJsonObject(item)) throw badLine(file, line, "This is not a row", ROW_SHAPES);
    if ((item.openapi ?? item.swagger) !== undefined) {
      throw badLine(
        file,
        line,
        "This is an API description, and not rows",
        "Import it with `grammar import openapi`.",
      );
    }
    if (item.content === null) {
      throw badLine(
        file,
        line,
        "The row's content is empty, since YAML reads # as a comment",
        "Write `content: |`, and indent the block under it.",
      );
    }
    return { row: item, line };
  });
  if (rows.length === 0) throw new GrammarError("bad_request", `${file} has no rows.`, ROW_SHAPES);
  return rows;
}
