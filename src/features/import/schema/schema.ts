import type { Json, JsonObject } from "../../../kernel/json.js";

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
  [allOf, anyOf, oneOf, not].flatMap((part) => part ?? []);

export const alternativesOf = (schema: Schema): Schema[] => schema.oneOf ?? schema.anyOf ?? [];

export function propertyOf({ properties = {} }: Schema, name: string): Schema | undefined {
  return Object.hasOwn(properties, name) ? properties[name] : undefined;
}
