import { isJsonObject, type Json, type JsonObject, member } from "./json.js";
import { percentDecoded } from "./unicode.js";

export const EVERY_TYPE = ["string", "number", "integer", "boolean", "array", "object", "null"];

/** What a `$ref` within the same schema points to. */
export function resolveRef(root: JsonObject, ref: string): Json | undefined {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  let node: Json | undefined = root;
  for (const token of ref.split("/").slice(1)) {
    const name = percentDecoded(token).replaceAll("~1", "/").replaceAll("~0", "~");
    node = Array.isArray(node) ? node[Number(name)] : isJsonObject(node) ? member(node, name) : undefined;
  }
  return node;
}

export function typeOfValue(value: Json): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" || Number.isInteger(value) ? "integer" : typeof value;
}

/** The types that a schema may accept, as far as its own keywords, branches and references show. */
export function typesOf(
  schema: Json | undefined,
  root: JsonObject,
  known = new Map<Json, string[]>(),
): string[] {
  if (!isJsonObject(schema)) return EVERY_TYPE;
  const earlier = known.get(schema);
  if (earlier) return earlier;
  known.set(schema, EVERY_TYPE);
  const of = (branch: Json | undefined): string[] => typesOf(branch, root, known);
  const { type, enum: values, const: constant, anyOf, oneOf, allOf, $ref } = schema;
  const constraints = [
    type === undefined
      ? undefined
      : [type].flat().flatMap((name) => (name === "number" ? [name, "integer"] : name)),
    Array.isArray(values) ? values.map(typeOfValue) : undefined,
    constant === undefined ? undefined : [typeOfValue(constant)],
    ...[anyOf, oneOf].map((branches) => (Array.isArray(branches) ? branches.flatMap(of) : undefined)),
    ...(Array.isArray(allOf) ? allOf.map(of) : []),
    typeof $ref === "string" ? of(resolveRef(root, $ref)) : undefined,
  ];
  const types = EVERY_TYPE.filter((name) =>
    constraints.every((allowed) => !allowed || allowed.includes(name)),
  );
  known.set(schema, types);
  return types;
}
