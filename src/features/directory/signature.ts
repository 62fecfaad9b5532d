import { GrammarError, quoted } from "../../kernel/errors.js";
import { type Json, type JsonObject, objectOr, parseStored, stringsOf } from "../../kernel/json.js";
import type { RowDefinition } from "../../kernel/row.js";
import { definitionOf } from "../../kernel/rows/row.js";
import { outlineOf } from "../../kernel/shapes/outline.js";
import { readerOf, type VariantReader } from "../../kernel/shapes/variants.js";
import type { DirectoryRecord } from "../../kernel/store/schema.js";
import { parseDocBlock } from "../../kernel/syntax/doc-block.js";
import { brief, comment, TypeWriter } from "./type-writer.js";

/** In characters. `prose` is shared among the descriptions of the arguments. */
const ROOM = { args: 1400, result: 1200, prose: 800 };
const PART_ROOM = { type: 6000, prose: 6000 };

/** A row as an overload of a script's `call`. Rows in one answer share a writer, so that their types' names differ. */
export function signatureOf(record: DirectoryRecord, writer: TypeWriter): string {
  const row = definitionOf(record);
  const { key, effect, enabled, content, input_schema } = row;
  const { WHAT = "", TESTS = "" } = parseDocBlock(content).labels;
  const [given, returned] = [argumentsOf(row), resultOf(record)];
  const args = writer.described(outlineOf(readerOf(input_schema), given, ROOM.args), "args", ROOM.prose);
  const result = writer.type(outlineOf(readerOf(returned), returned, ROOM.result), "result");
  writer.noteRow(key);
  const notes = [
    `${brief(WHAT, 200)} Effect: ${effect}.`,
    !enabled && "It is disabled.",
    choiceIn(input_schema),
    brief(stringsOf(returned.description)[0] ?? "", 200),
    result === "unknown" && TESTS && `Gives ${brief(TESTS.split("\n")[0] ?? "", 120)}`,
    stringsOf(input_schema["x-response-headers"]).includes("link") &&
      "It pages by its link header: call(key, args, { headers: true }) gives { result, headers }.",
  ];
  const parameter = args === "object" ? "" : `, args${input_schema.required?.length ? "" : "?"}: ${args}`;
  return `${comment(notes.filter(Boolean).join(" "))}\ndeclare function call(key: "${key}"${parameter}): Promise<${result}>;`;
}

/** A call names only these, whatever else the schema's branches ask of them. */
function argumentsOf({ input_schema: { properties, required, ...rest } }: RowDefinition): JsonObject {
  const named = rest["x-arg-order"].map((name) => [name, { ...properties[name], writeOnly: undefined }]);
  return { type: "object", properties: Object.fromEntries(named), required };
}

const resultOf = ({ output_schema }: DirectoryRecord): JsonObject => parseStored(output_schema ?? "{}");

function choiceIn({ oneOf, anyOf = oneOf }: JsonObject): string | false {
  const choices = Array.isArray(anyOf)
    ? anyOf.map((one) => stringsOf(objectOr(one).required).join(" and "))
    : [];
  return (
    choices.length > 0 && choices.every(Boolean) && `Give ${brief([...new Set(choices)].join(", or "), 200)}.`
  );
}

/** One part of a row's signature, such as `result.items.owner`, with more room than it has in the whole. */
export function partOf(record: DirectoryRecord, part: string): string {
  const row = definitionOf(record);
  const [args, result] = [argumentsOf(row), resultOf(record)];
  const path = part.replace(/\[\d*\]/g, "");
  const reader = readerOf(path.startsWith("args") ? row.input_schema : result);
  const schema = schemaAt(reader, { properties: { args, result } }, path);
  const writer = new TypeWriter();
  const type = writer.described(outlineOf(reader, schema, PART_ROOM.type), path, PART_ROOM.prose);
  return writer.finish([`${comment(`${row.key}: ${path}`)}\ntype Part = ${type};`]);
}

/** A path passes through lists and unions without naming them. A member's name may itself hold a dot. */
function schemaAt(reader: VariantReader, root: Json, path: string): Json {
  let [schema, rest] = [root, `${path}.`];
  while (rest !== "") {
    const variants = new Set(reader.read(schema));
    for (const { each } of variants) if (each) for (const inner of reader.read(each)) variants.add(inner);
    const objects = [...variants].flatMap(({ members }) => (members ? [members] : []));
    // Names are looked up and not listed, since a long path can pass through one wide object again and again.
    const next = [...rest.matchAll(/\./g)]
      .map(({ index }) => rest.slice(0, index))
      .find((name) => objects.some((members) => members.has(name)));
    if (next === undefined) {
      const names = [...new Set(objects.flatMap((members) => [...members.keys()]))];
      throw new GrammarError(
        "bad_arguments",
        `The signature has no part ${quoted(path)}.`,
        names.length > 0
          ? `In place of ${quoted(rest.slice(0, -1))}, write one of: ${brief(names.join(", "), 600)}.`
          : `Leave out ${quoted(rest.slice(0, -1))}: nothing is known of what is inside.`,
        { argument: "part" },
      );
    }
    schema = { anyOf: objects.map((members) => members.get(next) ?? false) };
    rest = rest.slice(next.length + 1);
  }
  return schema;
}
