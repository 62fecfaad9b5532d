import { readFile } from "node:fs/promises";
import { type Document, isMap, isNode, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import { GrammarError, messageOf } from "../../core/errors.js";
import { isJsonObject, type Json, parseNumber, tryParseJson } from "../../core/json.js";
import { decodeTextFile } from "../../core/unicode.js";
import type { SourceRow } from "./merge.js";

const SHAPES = "Write one row, a list of rows, or {rows: […]}, as `grammar export rows` does.";
const STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"|(?<!\S)\/\/.*|(?<!\S)\/\*[\s\S]*?\*\//g;

export const readBytes = (file: string): Promise<Buffer> =>
  readFile(file).catch((error: NodeJS.ErrnoException) => {
    const problem = { ENOENT: "does not exist", EISDIR: "is a folder" }[error.code ?? ""];
    throw new GrammarError(
      "bad_request",
      `${file} ${problem ?? `cannot be read: ${error.message}`}.`,
      "Give the path of a YAML or JSON file.",
    );
  });

/** The rows of a YAML or JSON file, each with its line. Whether they are good rows is the server's to say. */
export async function readRowsFile(file: string): Promise<SourceRow[]> {
  const bytes = await readBytes(file);
  const text = decodeTextFile(bytes);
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
  const refuse = (offset: number | undefined, problem: string, fix: string): never => {
    const line = lineAt(offset);
    throw new GrammarError("bad_request", `${file}, line ${line}: ${problem.replace(/\.?$/, ".")}`, fix);
  };
  const rows = documents.flatMap((document) => {
    const [error] = document.errors;
    if (error) refuse(error.pos[0], error.message, syntaxFix(text));
    let value: Json;
    try {
      value = jsonOf(document);
    } catch (error) {
      return refuse(document.range[0], messageOf(error), "Correct the file's anchors and aliases.");
    }
    if (isJsonObject(value) && (value.openapi ?? value.swagger) !== undefined) {
      refuse(0, "This is an API description, and not rows", "Import it with `grammar import openapi`.");
    }
    return itemsOf(document, value).map(({ item, offset }) => {
      if (!isJsonObject(item)) return refuse(offset, "This is not a row", SHAPES);
      if (item.content === null) {
        refuse(
          offset,
          "The row's content is empty, since YAML reads # as a comment",
          "Write `content: |`, and indent the block under it.",
        );
      }
      return { row: item, line: lineAt(offset) };
    });
  });
  if (rows.length === 0) throw new GrammarError("bad_request", `${file} has no rows.`, SHAPES);
  return rows;
}

/** Text pasted from a page or a chat has faults that the parser's message does not point to. */
function syntaxFix(text: string): string {
  if (/^\s*```/.test(text)) return "Remove the ``` lines around the rows.";
  if (/(?:^ *|[:-])\u00a0/m.test(text)) return "Replace the file's no-break spaces (U+00A0) with plain ones.";
  if (!/^\s*[{[]/.test(text) && /^\t/m.test(text)) return "Indent with spaces, since YAML allows no tabs.";
  return "Correct the YAML or JSON there.";
}

/** Editors allow // and block comments in JSON. They are blanked, so that every line keeps its number. */
function withoutJsonComments(text: string): string {
  if (!/^\s*[{[/]/.test(text)) return text;
  const blanked = text.replace(STRING_OR_COMMENT, (found) =>
    found.startsWith('"') ? found : found.replace(/./g, " "),
  );
  const isJson = tryParseJson(blanked.replace(/,(?=\s*[\]}])/g, ""), Number.POSITIVE_INFINITY) !== undefined;
  return isJson ? blanked : text;
}

function jsonOf(document: Document): Json {
  visit(document, {
    Scalar(_, scalar) {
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

function itemsOf({ contents }: Document, value: Json): { item: Json; offset?: number }[] {
  const isWrapped = isJsonObject(value) && "rows" in value && !("key" in value);
  const items = isWrapped ? (value.rows ?? null) : value;
  const node = isWrapped && isMap(contents) ? contents.get("rows", true) : contents;
  const offsetOf = (found: unknown): number | undefined => (isNode(found) ? found.range?.[0] : undefined);
  if (!Array.isArray(items)) return items === null ? [] : [{ item: items, offset: offsetOf(node) }];
  return items.map((item, index) => ({ item, offset: offsetOf(isSeq(node) ? node.items[index] : node) }));
}
