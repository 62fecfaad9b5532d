import type { Json, JsonObject } from "../../../kernel/json.js";
import { spend } from "../../../kernel/metering/meter.js";
import { unusedName } from "../text.js";
import { countedJson } from "../work-limit.js";
import { isReadOnly, NOTHING, partsOf, propertyOf, requiredOf, type Schema, viewOf } from "./schema.js";

/** Past this many characters, a schema's deepest levels keep only their type. */
const MOST_CHARS = 24_000;
const DEPTHS = [24, 8, 6, 5, 4, 3, 2, 1];
/** A part this short is repeated, since a reference to it would save little. */
const SHORT_CHARS = 120;
/** Any other keyword is copied as it is. */
const REWRITTEN = new Set(
  "notes type required properties patternProperties additionalProperties items prefixItems allOf anyOf oneOf not".split(
    " ",
  ),
);

/** Writes a schema as self-contained JSON Schema, with shared and recursive parts in `$defs`. */
export function writeSchema(root: Schema): JsonObject {
  let written: JsonObject = {};
  for (const depth of DEPTHS) {
    written = new SchemaWriter(root, depth).written;
    if (countedJson(written).length <= MOST_CHARS) break;
  }
  return written;
}

class SchemaWriter {
  readonly written: JsonObject;
  private readonly uses = new Map<Schema, number>();
  /** Schemas that lie too deep, and keep only their type. */
  private readonly cut = new Set<Schema>();
  private readonly shared = new Map<Schema, JsonObject>();
  private readonly definitions = new Map<string, JsonObject>();
  private readonly referenced = new Set<Schema>();

  constructor(root: Schema, maxDepth: number) {
    this.countUses(root, maxDepth);
    const written = this.keywords(root);
    const $defs = Object.fromEntries(this.definitions);
    this.written = this.definitions.size > 0 ? { ...written, $defs } : written;
  }

  /** Goes breadth first, so that a schema is cut only if its shallowest use is too deep. */
  private countUses(root: Schema, maxDepth: number): void {
    let level = [root];
    for (let depth = 0; level.length > 0; depth++) {
      const next: Schema[] = [];
      for (const schema of level) {
        spend(10);
        const uses = this.uses.get(schema) ?? 0;
        this.uses.set(schema, uses + 1);
        if (uses > 0) continue;
        const inside = innerSchemas(schema);
        if (depth >= maxDepth && inside.length > 0) this.cut.add(schema);
        else {
          level.push(...partsOf(schema));
          next.push(...inside);
        }
      }
      level = next;
    }
  }

  private write(schema: Schema): JsonObject {
    if (this.uses.get(schema) === 1) return this.keywords(schema);
    const known = this.shared.get(schema);
    if (known) {
      this.referenced.add(schema);
      return known;
    }
    const name = this.freeName(schema);
    const reference = { $ref: `#/$defs/${name}` };
    this.shared.set(schema, reference);
    this.definitions.set(name, {});
    const written = this.keywords(schema);
    const isRecursive = this.referenced.has(schema);
    if (isRecursive || countedJson(written).length > SHORT_CHARS) {
      this.definitions.set(name, written);
      return reference;
    }
    this.definitions.delete(name);
    this.shared.set(schema, written);
    return written;
  }

  private freeName(schema: Schema): string {
    spend(this.definitions.size);
    const stem = schema.notes?.name?.replace(/^[^A-Za-z]+|[^\w.-]/g, "") || "part";
    return unusedName(stem, (name) => this.definitions.has(name));
  }

  private keywords(schema: Schema): JsonObject {
    const { type, properties, patternProperties, additionalProperties, items, prefixItems } = schema;
    const { allOf, anyOf, oneOf, not } = schema;
    const written: JsonObject = type ? { type: type.length === 1 ? type[0] : type } : {};
    if (this.cut.has(schema)) return written;
    for (const keyword of Object.keys(schema) as (keyof Schema)[])
      if (!REWRITTEN.has(keyword)) written[keyword] = schema[keyword] as Json;
    const all = (list: Schema[]): JsonObject[] => list.map((item) => this.write(item));
    const named = (members: [string, Schema][]): JsonObject =>
      Object.fromEntries(members.map(([name, item]) => [name, this.write(item)]));
    const one = (item: Schema): Json => (item === NOTHING ? false : this.write(item));
    const required = schema.required?.filter((name) => !isReadOnly(propertyOf(viewOf(schema), name))) ?? [];
    if (properties) written.properties = named(writableMembers(schema));
    if (required.length > 0) written.required = required;
    if (patternProperties) written.patternProperties = named(Object.entries(patternProperties));
    if (additionalProperties) written.additionalProperties = one(additionalProperties);
    if (prefixItems) written.prefixItems = all(prefixItems);
    if (items) written.items = one(items);
    // A cut schema accepts more than it should, so its negation would refuse too much.
    if (not && (this.cut.size === 0 || innerSchemas(not).length === 0)) written.not = this.write(not);
    const parts = all(allOf ?? []);
    if (anyOf) parts.push(choice("anyOf", all(anyOf)));
    if (oneOf) {
      const isExclusive = isExclusiveChoice(schema, oneOf) && !oneOf.some((branch) => this.isCut(branch));
      parts.push(choice(isExclusive ? "oneOf" : "anyOf", all(oneOf)));
    }
    return withParts(written, parts);
  }

  private isCut(schema: Schema): boolean {
    spend(2);
    return this.cut.has(schema) || partsOf(schema).some((part) => this.isCut(part));
  }
}

const writableMembers = (schema: Schema): [string, Schema][] =>
  Object.entries(schema.properties ?? {}).filter(([, item]) => !isReadOnly(item));

const innerSchemas = (schema: Schema): Schema[] =>
  Object.values(schema.properties ?? {})
    .filter((item) => !isReadOnly(item))
    .concat(
      Object.values(schema.patternProperties ?? {}),
      schema.additionalProperties ?? [],
      schema.items ?? [],
      schema.prefixItems ?? [],
    );

/**
 * Authors write `oneOf` for alternatives that overlap, and a validator would then refuse what the API takes.
 * It stays only where each alternative requires a member that the others do not, as in "sku or ean".
 */
function isExclusiveChoice(schema: Schema, branches: Schema[]): boolean {
  const required = branches.map((branch) => requiredOf(viewOf(branch)));
  spend((branches.length + required.flat().length) ** 2 / 10);
  return (
    !schema.notes?.discriminated &&
    required.every((names, index) =>
      required.every((others, other) => other === index || names.some((name) => !others.includes(name))),
    )
  );
}

function choice(keyword: "anyOf" | "oneOf", branches: JsonObject[]): JsonObject {
  const isEnum = branches.every((branch) => Object.keys(branch).join() === "enum");
  if (isEnum) return { enum: [...new Set(branches.flatMap((branch) => branch.enum as Json[]))] };
  const distinct = [...new Map(branches.map((branch) => [countedJson(branch), branch])).values()];
  return distinct.length === 1 ? { ...distinct[0] } : { [keyword]: distinct };
}

/** Folds in each part whose keywords neither clash with those already there nor depend on their neighbours. */
function withParts(own: JsonObject, parts: JsonObject[]): JsonObject {
  const apart: JsonObject[] = [];
  let merged = own;
  for (const part of parts) {
    spend(20);
    const clashes = Object.keys(part).some(
      (keyword) => keyword in merged && merged[keyword] !== part[keyword],
    );
    const both = { ...merged, ...part };
    const interacts =
      Object.keys(merged).length > 0 &&
      ["additionalProperties", "prefixItems", "allOf"].some((keyword) => keyword in both);
    if (clashes || interacts) apart.push(part);
    else merged = both;
  }
  if (apart.length === 0) return merged;
  return "allOf" in merged ? { allOf: [merged, ...apart] } : { ...merged, allOf: apart };
}
