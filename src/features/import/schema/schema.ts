import type { Json, JsonObject } from "../../../kernel/json.js";
import { spend } from "../../../kernel/metering/meter.js";

/**
 * A schema in the terms of JSON Schema 2020-12, with each reference replaced by the object it points to.
 * A recursive schema is therefore a cycle, and a shared one is the same object.
 */
export interface Schema {
  type?: string[];
  enum?: Json[];
  format?: string;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  minProperties?: number;
  maxProperties?: number;
  required?: string[];
  items?: Schema;
  prefixItems?: Schema[];
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  additionalProperties?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  /** What is known about the schema without constraining a value. */
  notes?: Notes;
}

export interface Notes {
  /** The last step of the reference that led here. */
  name?: string;
  description?: string;
  examples?: Json[];
  default?: Json;
  readOnly?: boolean;
  binary?: boolean;
  discriminated?: boolean;
  /** OpenAPI's `xml` keyword, as written. */
  xml?: JsonObject;
}

/** The schema `false`. */
export const NOTHING: Schema = { not: {} };

/** The schemas that apply to the same value as this one. */
export const partsOf = ({ allOf, anyOf, oneOf, not }: Schema): Schema[] =>
  (allOf ?? []).concat(anyOf ?? [], oneOf ?? [], not ?? []);

const alternativesOf = (schema: Schema): Schema[] => schema.oneOf ?? schema.anyOf ?? [];

export function propertyOf({ properties = {} }: Schema, name: string): Schema | undefined {
  return Object.hasOwn(properties, name) ? properties[name] : undefined;
}

const views = new WeakMap<Schema, Schema>();
const isNull = ({ type }: Schema): boolean => type?.length === 1 && type[0] === "null";

/** A schema's view: its own keywords merged with those of its `allOf`, and with null left out of its alternatives. */
export function viewOf(schema: Schema): Schema {
  const known = views.get(schema);
  if (known) return known;
  const { allOf = [], anyOf, oneOf, ...own } = schema;
  const parts = [...allOf];
  const view: Schema = { ...own };
  for (const [keyword, list] of [
    ["anyOf", anyOf],
    ["oneOf", oneOf],
  ] as const) {
    const branches = list?.filter((branch) => !isNull(branch)) ?? [];
    if (branches.length > 1) view[keyword] = branches;
    else parts.push(...branches);
  }
  const merged = parts.map(viewOf).reduce(combine, view);
  views.set(schema, merged);
  return merged;
}

/** The view of a value that takes one of a view's alternatives. */
function narrow(view: Schema, branch: Schema): Schema {
  const { notes: _notes, ...rest } = view;
  delete rest[view.oneOf ? "oneOf" : "anyOf"];
  return combine(viewOf(branch), rest);
}

/** Where both set a keyword that cannot be joined, the first wins. */
function combine(first: Schema, second: Schema): Schema {
  const sizeOf = ({ properties = {}, required = [] }: Schema) =>
    Object.keys(properties).length + required.length;
  spend(
    50 +
      10 * (sizeOf(first) + sizeOf(second)) +
      ((first.enum?.length ?? 0) * (second.enum?.length ?? 0)) / 10,
  );
  const merged: Schema = { ...second, ...first, notes: { ...second.notes, ...first.notes } };
  if (first.required && second.required)
    merged.required = [...new Set([...first.required, ...second.required])];
  if (first.enum && second.enum) merged.enum = first.enum.filter((value) => second.enum?.includes(value));
  if (first.items && second.items) merged.items = { allOf: [first.items, second.items] };
  if (first.properties && second.properties) {
    const added = Object.entries(second.properties).map(([name, schema]): [string, Schema] => {
      const other = propertyOf(first, name);
      return [name, other && other !== schema ? { allOf: [other, schema] } : schema];
    });
    merged.properties = { ...first.properties, ...Object.fromEntries(added) };
  }
  return merged;
}

const MOST_NESTED_CHOICES = 3;

/** One view for each alternative of a schema, with nested alternatives flattened. */
export function variantsOf(schema: Schema, depth = 0): Schema[] {
  const view = viewOf(schema);
  const branches = depth < MOST_NESTED_CHOICES ? alternativesOf(view) : [];
  return branches.length === 0
    ? [view]
    : branches.flatMap((branch) => variantsOf(narrow(view, branch), depth + 1));
}

/** The type that a view declares or implies. */
export function typeOf(view: Schema): string | undefined {
  const declared = view.type?.find((name) => name !== "null");
  if (declared) return declared;
  if (view.properties || view.additionalProperties || view.required) return "object";
  if (view.items || view.prefixItems) return "array";
  const value = view.enum?.find((item) => item !== null);
  if (value === undefined) return undefined;
  return Array.isArray(value) ? "array" : (typeof value).replace("bigint", "integer");
}

export function isReadOnly(schema: Schema | undefined): boolean {
  if (!schema) return false;
  // Most schemas have no parts, or say so themselves, and then no view need be made.
  const isSettled = schema.notes?.readOnly !== undefined || !(schema.allOf || schema.anyOf || schema.oneOf);
  return (isSettled ? schema : viewOf(schema)).notes?.readOnly === true;
}

/** The members that a request must have: a read-only one is required only in answers. */
export const requiredOf = (view: Schema): string[] =>
  (view.required ?? []).filter((name) => !isReadOnly(propertyOf(view, name)));
