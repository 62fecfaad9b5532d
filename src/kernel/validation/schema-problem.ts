import { isJsonObject, type Json, type JsonObject } from "../json.js";
import { EVERY_TYPE, resolveRef } from "../json-schema.js";
import { compileValidator, type Validator } from "./validator.js";

const SCHEMA = { $ref: "#" };
const NAMES = { type: "array", items: { type: "string" }, uniqueItems: true };
const TYPE = { enum: EVERY_TYPE };
const mapOf = (each: Json): Json => ({ type: "object", additionalProperties: each });

/** What each keyword of 2020-12 takes. */
const ARGUMENTS: [keywords: string, argument: Json][] = [
  ["$id", { type: "string", pattern: "^[^#]*#?$" }],
  ["$schema $ref $dynamicRef $recursiveRef $comment pattern format", { type: "string" }],
  ["title description contentEncoding contentMediaType", { type: "string" }],
  ["$anchor $dynamicAnchor $recursiveAnchor", { type: "string", pattern: "^[A-Za-z_][-A-Za-z0-9._]*$" }],
  ["$vocabulary", mapOf({ type: "boolean" })],
  ["$defs definitions properties patternProperties dependentSchemas", mapOf(SCHEMA)],
  ["items contains additionalProperties propertyNames if then else not", SCHEMA],
  ["unevaluatedItems unevaluatedProperties contentSchema", SCHEMA],
  ["prefixItems allOf anyOf oneOf", { type: "array", minItems: 1, items: SCHEMA }],
  ["type", { anyOf: [TYPE, { type: "array", items: TYPE, minItems: 1, uniqueItems: true }] }],
  ["enum examples", { type: "array" }],
  ["multipleOf", { type: "number", exclusiveMinimum: 0 }],
  ["maximum exclusiveMaximum minimum exclusiveMinimum", { type: "number" }],
  ["maxLength minLength maxItems minItems", { type: "integer", minimum: 0 }],
  ["maxContains minContains maxProperties minProperties", { type: "integer", minimum: 0 }],
  ["uniqueItems deprecated readOnly writeOnly", { type: "boolean" }],
  ["required", NAMES],
  ["dependentRequired", mapOf(NAMES)],
  ["dependencies", mapOf({ anyOf: [SCHEMA, NAMES] })],
];

let validateSchema: Validator | undefined;

/** Why a schema is not usable JSON Schema 2020-12, or undefined when it is. */
export async function schemaProblem(schema: JsonObject): Promise<string | undefined> {
  validateSchema ??= await compileValidator({
    type: ["object", "boolean"],
    properties: Object.fromEntries(
      ARGUMENTS.flatMap(([keywords, argument]) => keywords.split(" ").map((keyword) => [keyword, argument])),
    ),
  });
  const found = validateSchema({ ...schema, $schema: undefined, $id: undefined });
  if (found) return `input_schema${found.path} ${found.message}`;
  const dangling = refsIn(schema).find((ref) => resolveRef(schema, ref) === undefined);
  return dangling === undefined ? undefined : `its $ref ${dangling} points to nothing within the schema`;
}

function refsIn(node: Json | undefined): string[] {
  if (Array.isArray(node)) return node.flatMap(refsIn);
  if (!isJsonObject(node)) return [];
  return Object.entries(node).flatMap(([keyword, value]) => {
    if (keyword === "$ref" && typeof value === "string") return value;
    return ["const", "enum", "default", "example", "examples"].includes(keyword) ? [] : refsIn(value);
  });
}
