import { isJsonObject, type Json, type JsonObject, stringsOf } from "../../../kernel/json.js";
import { spend } from "../../../kernel/metering/meter.js";
import { isReference, type References } from "../references.js";
import { NOTHING, type Notes, partsOf, type Schema } from "./schema.js";

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const COUNTS = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"] as const;
const BOUNDS = [
  ["minimum", "exclusiveMinimum"],
  ["maximum", "exclusiveMaximum"],
] as const;

/** Reads the schemas of any OpenAPI version. A keyword with a value of the wrong kind is left out. */
export class SchemaReader {
  private readonly known = new Map<JsonObject, Schema>();
  /** Kept apart until the reading succeeds, so that a half-read schema never reaches another operation. */
  private readonly fresh = new Map<JsonObject, Schema>();

  constructor(private readonly refs: References) {}

  read(node: Json | undefined): Schema {
    try {
      const schema = this.convert(node);
      breakLoops([...this.fresh.values()]);
      for (const [source, converted] of this.fresh) this.known.set(source, converted);
      return schema;
    } finally {
      this.fresh.clear();
    }
  }

  private convert(node: Json | undefined, name?: string): Schema {
    spend(5);
    if (!isJsonObject(node)) return node === false ? NOTHING : {};
    const known = this.known.get(node) ?? this.fresh.get(node);
    if (known) return known;
    if (isReference(node) && Object.keys(node).length === 1) {
      this.refs.resolve(node); // Throws when the references form a cycle.
      return this.target(node);
    }
    const schema: Schema = { ...valueKeywords(node), notes: this.notesOf(node, name) };
    spend(100 + (schema.enum?.length ?? 0));
    this.fresh.set(node, schema);
    this.addSubschemas(schema, node);
    if (node.nullable === true || node["x-nullable"] === true) allowNull(schema);
    return schema;
  }

  private target(reference: JsonObject & { $ref: string }): Schema {
    const name = /([^/#]*?)(?:\.(?:ya?ml|json))?$/.exec(reference.$ref)?.[1];
    return this.convert(this.refs.targetOf(reference), name);
  }

  private notesOf(node: JsonObject, name: string | undefined): Notes {
    const examples = [
      this.refs.optional(node.example),
      node["x-example"],
      ...(Array.isArray(node.examples) ? node.examples : []),
    ].filter((example) => example !== undefined);
    const isBinary = node.type === "file" || node.format === "binary" || node.contentEncoding === "binary";
    return withoutUndefined({
      name,
      description: this.refs.text(node.description) || undefined,
      examples: examples.length > 0 ? examples : undefined,
      default: node.default ?? undefined,
      readOnly: node.readOnly === true || undefined,
      binary: isBinary || (node.contentMediaType !== undefined && !node.contentEncoding) || undefined,
      discriminated: node.discriminator !== undefined || undefined,
      xml: isJsonObject(node.xml) ? node.xml : undefined,
    });
  }

  private addSubschemas(schema: Schema, node: JsonObject): void {
    for (const keyword of ["allOf", "anyOf", "oneOf", "prefixItems"] as const) {
      const list = keyword === "prefixItems" ? (node.prefixItems ?? node.items) : node[keyword];
      if (Array.isArray(list) && list.length > 0) schema[keyword] = list.map((item) => this.convert(item));
    }
    if (isReference(node)) schema.allOf = [this.target(node), ...(schema.allOf ?? [])];
    for (const keyword of ["items", "additionalProperties", "not"] as const) {
      const child = node[keyword];
      if (isJsonObject(child) || typeof child === "boolean") schema[keyword] = this.convert(child);
    }
    for (const keyword of ["properties", "patternProperties"] as const) {
      const members = isReference(node[keyword]) ? this.refs.resolve(node[keyword]) : node[keyword];
      if (!isJsonObject(members)) continue;
      schema[keyword] = Object.fromEntries(
        Object.entries(members).map(([name, item]) => [name, this.convert(item)]),
      );
    }
  }
}

export function valueKeywords(node: JsonObject): Schema {
  const type = stringsOf(node.type)
    .map((name) => (name === "file" ? "string" : name.toLowerCase()))
    .filter((name) => TYPES.includes(name));
  const values = node.const === undefined ? node.enum : [node.const];
  const required = [...new Set(Array.isArray(node.required) ? stringsOf(node.required) : [])];
  const schema: Schema = {
    type: type.length > 0 ? [...new Set(type)] : undefined,
    enum: Array.isArray(values) && values.length > 0 ? enumOf(values, type) : undefined,
    format: typeof node.format === "string" && node.format !== "binary" ? node.format : undefined,
    pattern: typeof node.pattern === "string" ? node.pattern : undefined,
    multipleOf: Math.abs(numberOf(node.multipleOf) ?? 0) || undefined,
    uniqueItems: node.uniqueItems === true || undefined,
    required: required.length > 0 ? required : undefined,
  };
  for (const keyword of COUNTS) {
    const count = numberOf(node[keyword]);
    if (count !== undefined && count >= 0) schema[keyword] = Math.floor(count);
  }
  for (const [inclusive, exclusive] of BOUNDS) {
    schema[exclusive] = numberOf(node[exclusive]);
    schema[node[exclusive] === true ? exclusive : inclusive] = numberOf(node[inclusive]);
  }
  return withoutUndefined(schema);
}

/** Unquoted YAML turns `enum: [1, true]` of a string into values that no string could equal. */
function enumOf(values: Json[], type: string[]): Json[] {
  const isText = type.includes("string") && type.every((name) => name === "string" || name === "null");
  return [...new Set(values.map((value) => (isText && typeof value !== "object" ? String(value) : value)))];
}

function numberOf(value: Json | undefined): number | undefined {
  const isNumeric = typeof value !== "object" && /^-?\d/.test(String(value));
  return isNumeric && Number.isFinite(Number(value)) ? Number(value) : undefined;
}

function allowNull(schema: Schema): void {
  if (schema.type && !schema.type.includes("null")) schema.type.push("null");
  if (schema.enum && !schema.enum.includes(null)) schema.enum.push(null);
  const { allOf, anyOf, oneOf } = schema;
  if (!allOf && !anyOf && !oneOf) return;
  const combined = withoutUndefined({ allOf, anyOf, oneOf, notes: schema.notes });
  delete schema.allOf;
  delete schema.oneOf;
  schema.anyOf = [combined, { type: ["null"] }];
}

export const withoutUndefined = <T extends object>(object: T): T =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;

/**
 * In the usual way to write inheritance, Pet is one of Cat and Dog, and Cat is all of Pet and more. A validator
 * would loop endlessly on that, so Cat gets Pet without its alternatives. Any other such loop is dropped.
 */
function breakLoops(schemas: Schema[]): void {
  for (const schema of schemas) {
    if (schema.allOf) schema.allOf = schema.allOf.map((part) => inherited(part, schema, [schema]));
  }
  for (const schema of schemas) {
    if (schema.not && leadsTo(schema.not, schema)) delete schema.not;
    for (const keyword of ["anyOf", "oneOf"] as const) {
      const branches = schema[keyword]?.filter((branch) => !leadsTo(branch, schema));
      if (branches?.length) schema[keyword] = branches;
      else if (branches) delete schema[keyword];
    }
  }
}

function inherited(parent: Schema, child: Schema, entered: Schema[]): Schema {
  spend(10 + entered.length);
  if (entered.includes(parent)) return {};
  if (!leadsTo(parent, child)) return parent;
  const { anyOf: _anyOf, oneOf: _oneOf, not: _not, allOf, ...own } = parent;
  return allOf ? { ...own, allOf: allOf.map((part) => inherited(part, child, [...entered, parent])) } : own;
}

function leadsTo(start: Schema, goal: Schema): boolean {
  const reached = new Set([start]);
  for (const schema of reached) for (const part of partsOf(schema)) reached.add(part);
  spend(5 * reached.size);
  return reached.has(goal);
}
