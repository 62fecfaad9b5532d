import {
  ANY_SHAPE,
  isJsonObject,
  type Json,
  type JsonObject,
  member,
  stringsOf,
  tryParseJson,
} from "../../kernel/json.js";
import { isCounting, risk } from "../../kernel/metering/meter.js";
import { decodeTextFile } from "../../kernel/unicode.js";
import { toLf } from "../../util/lines.js";
import type { WorkLimit } from "./work-limit.js";

/** Reads JSON or YAML. Throws a plain error whose message says where the text is malformed. */
export async function parseDocument(bytes: Uint8Array, limit: WorkLimit): Promise<Json> {
  const document = await readDocument(bytes, limit);
  await limit.hold(await limit.run(() => (isCounting() ? weigh(document) : 0)));
  return document;
}

const TOKENS_PER_REFERENCE = 6;
const LONGEST_QUICK_NAME = 2000;
const NAMING = new Set([
  "$ref",
  "$self",
  "basePath",
  "host",
  "name",
  "operationId",
  "pattern",
  "tags",
  "url",
]);

/** Counts the costs that a document's size does not show, and gives the memory that following its references takes. */
function weigh(document: Json): number {
  let references = 0;
  const nodes = new Set(typeof document === "object" ? [document] : []);
  for (const node of nodes) {
    for (const [key, value] of Object.entries(node ?? {})) {
      if (key === "$ref") references++;
      // Splitting a name into words, or an address into parts, can take time by the square of its length.
      const names = NAMING.has(key) ? stringsOf(value) : [];
      if ([key, ...names].some(({ length }) => length > LONGEST_QUICK_NAME)) risk(Number.POSITIVE_INFINITY);
      if (typeof value === "object") nodes.add(value);
    }
  }
  return references * TOKENS_PER_REFERENCE;
}

async function readDocument(bytes: Uint8Array, limit: WorkLimit): Promise<Json> {
  const text = decodeTextFile(bytes);
  if (text === undefined) throw new Error("it is damaged, or is not text");
  if (/^\s*[{[]/.test(text)) {
    await limit.hold(valuesIn(bytes));
    const json = tryParseJson(text, ANY_SHAPE);
    if (json !== undefined) return json;
  }
  const { readYaml } = await import("./yaml.js");
  const { value, spelled } = await readYaml(toLf(text), limit);
  if (spelled !== undefined) restoreSpelling(value, spelled);
  return value;
}

const [COMMA, BRACKET, BRACE] = Buffer.from(",[{");

/** At least as many as the JSON has. */
function valuesIn(json: Uint8Array): number {
  let count = 0;
  for (const byte of json) if (byte === COMMA || byte === BRACKET || byte === BRACE) count++;
  return count;
}

const VALUE_KEYWORDS = ["enum", "const", "default", "example", "examples", "x-example"];

/**
 * YAML reads an unquoted `1.10` as a number even where text is meant. This puts the author's spelling back in
 * those places, from `spelled`: the same document with such scalars left as text.
 */
function restoreSpelling(document: Json, spelled: Json): void {
  const visited = new Set<object>();
  const walk = (node: Json | undefined, twin: Json | undefined, trail: string[]): void => {
    if (typeof node !== "object" || node === null || visited.has(node)) return;
    visited.add(node);
    const [members, twins] = [node, twin] as [JsonObject, JsonObject];
    const isServerVariable = trail.at(-4) === "servers" && trail.at(-2) === "variables";
    const holdsText = isServerVariable || isText(members) || isText(members.schema);
    for (const [key, child] of Object.entries(members)) {
      if (holdsText && VALUE_KEYWORDS.includes(key) && ![child].flat().some(isJsonObject))
        members[key] = twins[key];
      else if (typeof child === "object") walk(child, member(twins, key), [...trail.slice(-3), key]);
    }
  };
  walk(document, spelled, []);
}

/** True for a schema of text, or of a list of texts. */
function isText(schema: Json | undefined): boolean {
  if (!isJsonObject(schema)) return false;
  const { type } = schema.type === "array" && isJsonObject(schema.items) ? schema.items : schema;
  if (!Array.isArray(type)) return type === "string";
  const types = type.filter((name) => name !== "null");
  return types.length === 1 && types[0] === "string";
}
