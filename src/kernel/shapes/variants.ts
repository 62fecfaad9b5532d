import { isJsonObject, type Json, type JsonObject, listOr, objectOr, stringsOf } from "../json.js";
import { EVERY_TYPE, resolveRef, typeOfValue } from "../json-schema.js";
import { spend } from "../metering/meter.js";

/** One form that a value can take. The schemas of what it holds are left unread. */
export interface Variant {
  /** A JSON type, with integers among the numbers. Without one, the value can be anything. */
  type?: string;
  values?: Json[];
  members?: Map<string, Json>;
  required?: string[];
  /** Each item of a list, or each member of an object that names none. */
  each?: Json;
  /** There is more to it than its schema says. */
  isCut?: boolean;
}

/** What a schema's `$ref` points to, if that is known. */
type Follow = (reference: JsonObject & { $ref: string }) => Json | undefined;

const ANY: Variant = {};
const MOST_VARIANTS = 64;
const MOST_NESTING = 32;
/** For one outline. What is still unread by then is taken to be anything. */
const MOST_STEPS = 500_000;

/** Reads JSON Schema of any draft, and OpenAPI's, as far as it tells of types. A schema is read only when asked for. */
export class VariantReader {
  private readonly known = new Map<Json, Variant[]>();
  private steps = 0;

  constructor(private readonly follow: Follow) {}

  restart(): void {
    this.steps = 0;
  }

  /** A schema that is reached twice gives the same objects, by which a repeated type is known. */
  read(schema: Json | undefined, nesting = 0): Variant[] {
    if (!isJsonObject(schema)) return schema === false ? [] : [ANY];
    const known = this.known.get(schema);
    if (known) return known;
    if (nesting > MOST_NESTING || !this.affords(20)) return [ANY];
    let variants = ownVariants(schema);
    this.affords(variants.reduce((sum, variant) => sum + sizeOf(variant), 0));
    // Pet is one of Cat and Dog, and Cat is all of Pet and more. So on the way round, Pet is only its own keywords.
    this.known.set(schema, variants);
    const within = (part: Json | undefined): Variant[] => this.read(part, nesting + 1);
    // Slack's description writes each choice as a list of `items`, with no type, and means no tuple by it.
    const { $ref, allOf, anyOf = schema.type ? [] : schema.items, oneOf } = schema;
    if (typeof $ref === "string")
      variants = this.intersect(variants, within(this.follow(schema as JsonObject & { $ref: string })));
    for (const part of listOr(allOf)) variants = this.intersect(variants, within(part));
    for (const branches of [listOr(anyOf), listOr(oneOf)]) {
      const choices = branches.flatMap(within);
      // A choice of which members to require would repeat the whole object for each.
      if (choices.some(({ type }) => type)) variants = this.intersect(variants, this.united(choices));
    }
    if (schema.nullable === true || schema["x-nullable"] === true)
      variants = this.united([...variants, { type: "null" }]);
    this.known.set(schema, variants);
    return variants;
  }

  private affords(steps: number): boolean {
    if (this.steps > MOST_STEPS) return false;
    this.steps += steps;
    spend(Math.min(steps, MOST_STEPS));
    return true;
  }

  private intersect(firsts: Variant[], seconds: Variant[]): Variant[] {
    const common: Variant[] = [];
    for (const first of firsts)
      for (const second of seconds) {
        if (!this.affords(sizeOf(first) + sizeOf(second))) return [ANY];
        if (!first.type || !second.type || first.type === second.type) common.push(merged(first, second));
      }
    // Descriptions write `type: object` beside a choice of other types, and mean the choice.
    return common.length > 0 ? this.united(common) : seconds;
  }

  /** With one variant for each plain type. */
  private united(variants: Variant[]): Variant[] {
    if (variants.length === 1) return variants;
    const distinct = [...new Set(variants)];
    if (!this.affords(distinct.reduce((sum, variant) => sum + sizeOf(variant), 0))) return [ANY];
    return [...new Set(distinct.map(({ type }) => type))].flatMap((type): Variant[] => {
      if (!type) return [ANY];
      const same = distinct.filter((variant) => variant.type === type);
      if (type === "object" || type === "array")
        return same.length > MOST_VARIANTS ? [{ type, isCut: true }] : same;
      const isListed = same.every(({ values }) => values);
      return [
        { type, values: isListed ? [...new Set(same.flatMap(({ values = [] }) => values))] : undefined },
      ];
    });
  }
}

/** For a schema whose references all point within it. */
export const readerOf = (root: JsonObject): VariantReader =>
  new VariantReader(({ $ref }) => resolveRef(root, $ref));

const sizeOf = ({ members, values = [], required = [] }: Variant): number =>
  5 + 3 * (members?.size ?? 0) + values.length + required.length;

const plainType = (type: string): string => (type === "integer" ? "number" : type);

const isLiteral = (value: Json): boolean =>
  typeof value === "number" ? Number.isFinite(value) : value !== null;

function ownVariants(schema: JsonObject): Variant[] {
  const { properties, additionalProperties, patternProperties, items, prefixItems } = schema;
  const listed = schema.const === undefined ? listOr(schema.enum) : [schema.const];
  const required = Array.isArray(schema.required) ? stringsOf(schema.required) : undefined;
  const declared = stringsOf(schema.type).filter((type) => EVERY_TYPE.includes(type));
  const implied =
    properties || additionalProperties
      ? ["object"]
      : isJsonObject(items)
        ? ["array"]
        : listed.map(typeOfValue);
  const types = new Set((declared.length > 0 ? declared : implied).map(plainType));
  if (types.size === 0) return [required ? { required } : ANY];
  return [...types].map((type): Variant => {
    const isCut = schema["x-cut"] === true || undefined;
    if (type === "array") {
      const tuple = listOr(prefixItems ?? items);
      return { type, each: tuple.length > 0 ? { anyOf: tuple } : items, isCut };
    }
    if (type === "object") {
      const named = Object.entries(objectOr(properties)).filter(
        (entry): entry is [string, Json] => isJsonObject(entry[1]) || entry[1] === true,
      );
      const each = isJsonObject(additionalProperties)
        ? additionalProperties
        : Object.values(objectOr(patternProperties))[0];
      return { type, members: named.length > 0 ? new Map(named) : undefined, required, each, isCut };
    }
    const values = listed.filter((value) => isLiteral(value) && plainType(typeOfValue(value)) === type);
    return { type, values: values.length > 0 ? values : undefined };
  });
}

const both = (first: Json | undefined, second: Json | undefined): Json | undefined =>
  first === undefined || second === undefined || first === second
    ? (first ?? second)
    : { allOf: [first, second] };

function merged(first: Variant, second: Variant): Variant {
  const addsNothing = ({ type, ...rest }: Variant, to: Variant): boolean =>
    (!type || type === to.type) && Object.values(rest).every((part) => part === undefined);
  if (addsNothing(first, second)) return second;
  if (addsNothing(second, first)) return first;
  const members = new Map(first.members);
  for (const [name, schema] of second.members ?? [])
    members.set(name, both(members.get(name), schema) ?? true);
  const allowed = new Set(second.values);
  const shared = first.values?.filter((value) => allowed.has(value));
  return {
    type: first.type ?? second.type,
    values: shared?.length ? shared : (first.values ?? second.values),
    members: members.size > 0 ? members : undefined,
    required: [...new Set([...(first.required ?? []), ...(second.required ?? [])])],
    each: both(first.each, second.each),
    isCut: first.isCut || second.isCut,
  };
}
