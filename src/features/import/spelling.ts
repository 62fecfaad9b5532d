import { isJsonObject, type Json, type JsonObject, member } from "../../kernel/json.js";

const VALUE_KEYWORDS = ["enum", "const", "default", "example", "examples", "x-example"];

/**
 * YAML reads an unquoted `1.10` as a number even where text is meant. This puts the author's spelling back in
 * those places, from `spelled`: the same document with such scalars left as text.
 */
export function restoreSpelling(document: Json, spelled: Json): void {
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
