import { isJsonObject, type Json, type JsonObject, listOr, member, objectOr } from "../json.js";
import { resolveRef, typeOfValue } from "../json-schema.js";

/** A schema without references or combinators: for each type that it accepts, the keywords that apply. */
export type Forms = Map<string, JsonObject>;

const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];
const ANYTHING: Forms = new Map(TYPES.map((type) => [type, {}]));

export const acceptsAnyType = (forms: Forms): boolean => forms.size === TYPES.length;

/** Flattens the parts of one schema, a level at a time. Each is read once, however often it is referred to. */
export function createFlattener(root: JsonObject): (schema: Json | undefined) => Forms {
  const known = new Map<JsonObject, Forms>();
  return function flatten(schema): Forms {
    if (!isJsonObject(schema)) return schema === false ? new Map() : ANYTHING;
    const earlier = known.get(schema);
    if (earlier) return earlier;
    known.set(schema, ANYTHING);
    const { $ref, allOf, anyOf, oneOf, ...own } = schema;
    const choices = [listOr(anyOf), listOr(oneOf)].filter((branches) => branches.length > 0);
    const forms = [
      ownForms(own),
      ...(typeof $ref === "string" ? [flatten(resolveRef(root, $ref))] : []),
      ...listOr(allOf).map(flatten),
      ...choices.map((branches) => branches.map(flatten).reduce(either)),
    ].reduce(both);
    known.set(schema, forms);
    return forms;
  };
}

function ownForms({ type, const: constant, prefixItems, ...keywords }: JsonObject): Forms {
  const values = constant === undefined ? keywords.enum : [constant];
  const declared = type === undefined ? TYPES : [type].flat();
  if (Array.isArray(prefixItems)) keywords.items = { anyOf: [...prefixItems, keywords.items ?? false] };
  const forms: Forms = new Map();
  for (const name of TYPES) {
    if (!declared.includes(name) && !(name === "integer" && declared.includes("number"))) continue;
    const fitting = listOr(values).filter(
      (value) => typeOfValue(value) === name || (name === "number" && typeOfValue(value) === "integer"),
    );
    if (values === undefined) forms.set(name, keywords);
    else if (fitting.length > 0) forms.set(name, { ...keywords, enum: fitting });
  }
  return forms;
}

function both(first: Forms, second: Forms): Forms {
  const forms: Forms = new Map();
  for (const [type, one] of first) {
    const other = second.get(type);
    if (!other) continue;
    forms.set(type, {
      ...other,
      ...one,
      properties: joinProperties("allOf", one, other),
      items: join("allOf", one.items, other.items),
      required: [...new Set([...listOr(one.required), ...listOr(other.required)])],
    });
  }
  return forms;
}

/** Keeps only the limits that both sides have, so that whatever either accepts still fits. */
function either(first: Forms, second: Forms): Forms {
  const forms = new Map([...first, ...second]);
  for (const [type, one] of first) {
    const other = second.get(type);
    if (!other) continue;
    forms.set(type, {
      ...Object.fromEntries(Object.entries(one).filter(([keyword, value]) => other[keyword] === value)),
      description: one.description ?? other.description,
      enum: one.enum && other.enum && [...new Set([...listOr(one.enum), ...listOr(other.enum)])],
      properties: joinProperties("anyOf", one, other),
      items: one.items && other.items && join("anyOf", one.items, other.items),
      required: listOr(one.required).filter((name) => listOr(other.required).includes(name)),
    });
  }
  return forms;
}

function joinProperties(keyword: string, one: JsonObject, other: JsonObject): Json | undefined {
  if (!one.properties || !other.properties) return one.properties ?? other.properties;
  const [first, second] = [objectOr(one.properties), objectOr(other.properties)];
  return Object.fromEntries(
    Object.keys({ ...first, ...second }).map((name) => [
      name,
      join(keyword, member(first, name), member(second, name)),
    ]),
  );
}

function join(keyword: string, one: Json | undefined, other: Json | undefined): Json | undefined {
  return one === undefined || other === undefined || one === other
    ? (one ?? other)
    : { [keyword]: [one, other] };
}
