import { canonicalJson } from "../../../kernel/hash.js";
import { isJsonObject, type Json, type JsonObject, member } from "../../../kernel/json.js";
import { spend } from "../../../kernel/metering/meter.js";
import { fitsFormat } from "../../../kernel/validation/formats.js";
import { isReadOnly, propertyOf, type Schema, viewOf } from "../schema/schema.js";
import { countedJson } from "../work-limit.js";
import { matches } from "./pattern.js";

/**
 * Whether a request may hold this value. It judges candidates for examples, of which a description has
 * thousands: compiling a validator for each would take most of an import's time.
 */
export function fits(schema: Schema, value: Json): boolean {
  spend(10 + (typeof value === "string" ? value.length / 4 : 0));
  if (schema.enum) spend(schema.enum.length * (10 + countedJson(value).length / 4));
  const fitsPart = (part: Schema): boolean => fits(part, value);
  return (
    (schema.type?.some((type) => hasType(value, type)) ?? true) &&
    (schema.enum?.some((item) => canonicalJson(item) === canonicalJson(value)) ?? true) &&
    fitsOwnKind(schema, value) &&
    (schema.allOf?.every(fitsPart) ?? true) &&
    (schema.anyOf?.some(fitsPart) ?? true) &&
    (schema.oneOf?.some(fitsPart) ?? true) &&
    !(schema.not && fitsPart(schema.not))
  );
}

function hasType(value: Json, type: string): boolean {
  if (typeof value === "bigint") return type === "integer" || type === "number";
  if (type === "integer") return Number.isInteger(value);
  if (value === null) return type === "null";
  return type === (Array.isArray(value) ? "array" : typeof value);
}

const within = (count: number, least = -Infinity, most = Infinity): boolean =>
  count >= least && count <= most;

function fitsOwnKind(schema: Schema, value: Json): boolean {
  if (Array.isArray(value)) return fitsArray(schema, value);
  if (isJsonObject(value)) return fitsObject(schema, value);
  if (typeof value === "string") {
    return (
      within([...value].length, schema.minLength, schema.maxLength) &&
      fitsFormat(schema.format, value) &&
      (schema.pattern === undefined || matches(schema.pattern, value))
    );
  }
  if (typeof value !== "number" && typeof value !== "bigint") return true;
  const number = Number(value);
  return (
    within(number, schema.minimum, schema.maximum) &&
    number > (schema.exclusiveMinimum ?? -Infinity) &&
    number < (schema.exclusiveMaximum ?? Infinity) &&
    (schema.multipleOf === undefined || Number.isInteger(number / schema.multipleOf)) &&
    fitsFormat(schema.format, number)
  );
}

function fitsArray(schema: Schema, items: Json[]): boolean {
  return (
    within(items.length, schema.minItems, schema.maxItems) &&
    (!schema.uniqueItems || new Set(items.map(canonicalJson)).size === items.length) &&
    items.every((item, index) => fits(schema.prefixItems?.[index] ?? schema.items ?? {}, item))
  );
}

function fitsObject(schema: Schema, object: JsonObject): boolean {
  const members = Object.entries(object);
  spend(members.length + (schema.required?.length ?? 0));
  const isGiven = (name: string): boolean =>
    member(object, name) !== undefined || isReadOnly(propertyOf(viewOf(schema), name));
  return (
    within(members.length, schema.minProperties, schema.maxProperties) &&
    (schema.required?.every(isGiven) ?? true) &&
    members.every(([name, item = null]) => fits(memberSchema(schema, name) ?? {}, item))
  );
}

/** The schema that governs a member, whether it is named, matched by a pattern, or additional. */
export function memberSchema(schema: Schema, name: string): Schema | undefined {
  return (
    propertyOf(schema, name) ??
    Object.entries(schema.patternProperties ?? {}).find(([pattern]) => matches(pattern, name))?.[1] ??
    schema.additionalProperties
  );
}
