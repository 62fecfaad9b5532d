import type { Scalar } from "yaml";
import { messageOf } from "../../kernel/errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  member,
  parseNumber,
  tryParseJson,
} from "../../kernel/json.js";
import { decodeTextFile } from "../../kernel/unicode.js";

/** Reads JSON or YAML. Throws a plain error whose message says where the text is malformed. */
export async function parseDocument(bytes: Uint8Array): Promise<Json> {
  const text = decodeTextFile(bytes);
  if (text === undefined) throw new Error("it is damaged, or is not text");
  const json = /^\s*[{[]/.test(text) ? tryParseJson(text, Number.POSITIVE_INFINITY) : undefined;
  if (json !== undefined) return json;
  const yaml = await import("yaml");
  const document = yaml.parseDocument(text.replace(/\r\n?/g, "\n"), {
    intAsBigInt: true,
    merge: true,
    uniqueKeys: false,
    // Whatever version the file declares, dates and `no` stay text, as OpenAPI asks.
    schema: "core",
    resolveKnownTags: false,
    logLevel: "silent",
  });
  const [error] = document.errors;
  if (error) throw new Error(messageOf(error).replace(/:?\n.*/s, ""));
  const respelled: Scalar[] = [];
  yaml.visit(document, {
    Scalar(key, scalar) {
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
      const isValue = key !== "key" && scalar.value !== null && typeof scalar.value !== "string";
      if (isValue && String(scalar.value) !== scalar.source) respelled.push(scalar);
    },
  });
  // An alias is shared and not copied, so a high limit is safe, and real descriptions need it.
  const toJson = (): Json => document.toJS({ maxAliasCount: 100_000 }) as Json;
  const value = toJson();
  for (const scalar of respelled) scalar.value = scalar.source;
  if (respelled.length > 0) restoreSpelling(value, toJson());
  return value;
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
      const isPlain = [child].flat().every((item) => !isJsonObject(item));
      if (holdsText && isPlain && VALUE_KEYWORDS.includes(key)) members[key] = twins[key];
      else walk(child, member(twins, key), [...trail.slice(-3), key]);
    }
  };
  walk(document, spelled, []);
}

/** True for a schema of text, or of a list of texts. */
function isText(schema: Json | undefined): boolean {
  if (!isJsonObject(schema)) return false;
  const { type } = schema.type === "array" && isJsonObject(schema.items) ? schema.items : schema;
  const types = [type].flat().filter((name) => name !== "null");
  return types.length === 1 && types[0] === "string";
}
