import { isJsonObject, type Json, type JsonObject, objectOr, stringsOf } from "../../../kernel/json.js";
import { resolveRef } from "../../../kernel/json-schema.js";
import { spend } from "../../../kernel/metering/meter.js";
import { valueKeywords, withoutUndefined } from "../schema/read.js";
import { asSentence, unusedName } from "../text.js";

const CHOICES = ["allOf", "anyOf", "oneOf"] as const;
/** Regular expression engines disagree on what these classes match. */
const VARYING_CLASS = /\\[wsbd]/i;

const listOr = (node: Json | undefined): Json[] => (Array.isArray(node) ? node : []);

/**
 * Converts a tool's schema, of any draft, to JSON Schema 2020-12 that accepts everything the tool would. Keywords
 * that validators disagree on are left for the tool to enforce: formats, negations, conditions and exclusiveness.
 */
export function loosen(root: JsonObject): JsonObject {
  const names = new Map<Json, string>();
  const definitions: JsonObject = {};
  const targetOf = ({ $ref }: JsonObject): Json | undefined =>
    typeof $ref === "string" ? resolveRef(root, $ref) : undefined;

  /** Whether a reference leads back to itself, which would send a validator into an endless loop. */
  function leadsBack(reference: JsonObject): boolean {
    const reached = new Set([targetOf(reference)]);
    for (const node of reached) {
      spend(10);
      if (!isJsonObject(node)) continue;
      for (const part of [targetOf(node), ...CHOICES.flatMap((name) => listOr(node[name]))])
        reached.add(part);
    }
    return reached.has(reference);
  }

  function referenceOf(node: JsonObject): string | undefined {
    const target = targetOf(node);
    if (!isJsonObject(target) || leadsBack(node)) return undefined;
    if (!names.has(target)) {
      const stem = /[A-Za-z][\w.-]*$/.exec(String(node.$ref).slice(-64))?.[0] ?? "part";
      const name = unusedName(stem, (other) => Object.hasOwn(definitions, other));
      names.set(target, name);
      definitions[name] = {};
      definitions[name] = convert(target);
    }
    return `#/$defs/${names.get(target)}`;
  }

  const child = (node: Json | undefined): Json | undefined =>
    typeof node === "boolean" ? node : isJsonObject(node) ? convert(node) : undefined;
  const children = (node: Json | undefined): Json[] | undefined =>
    listOr(node).length > 0 ? listOr(node).map((item) => child(item) ?? true) : undefined;

  function convert(node: JsonObject): JsonObject {
    const properties = Object.entries(objectOr(node.properties));
    const [anyOf, oneOf] = [children(node.anyOf), children(node.oneOf)];
    const isTuple = Array.isArray(node.items);
    const written: JsonObject = {
      ...ownKeywords(node),
      $ref: referenceOf(node),
      properties: isJsonObject(node.properties)
        ? Object.fromEntries(properties.map(([name, item]) => [name, child(item) ?? true]))
        : undefined,
      additionalProperties: node.patternProperties ? true : child(node.additionalProperties),
      prefixItems: children(isTuple ? node.items : node.prefixItems),
      items: child(isTuple ? node.additionalItems : node.items),
      allOf: children(node.allOf),
      anyOf: anyOf ?? oneOf,
    };
    const present = withoutUndefined(written);
    if (node.nullable !== true) return present;
    const { description, default: fallback, "x-mcp-header": header, ...rest } = present;
    return withoutUndefined({
      anyOf: [rest, { type: "null" }],
      description,
      default: fallback,
      "x-mcp-header": header,
    });
  }

  // Only the root's own `properties` become arguments with their prose and defaults.
  const { $ref: _, ...inlined } = { ...objectOr(targetOf(root)), ...root };
  const converted = convert({ ...inlined, nullable: false });
  return names.size > 0 ? { ...converted, $defs: definitions } : converted;
}

function ownKeywords(node: JsonObject): JsonObject {
  const { type, format, pattern, required, multipleOf: _, ...bounds } = valueKeywords(node);
  const isPortable = pattern !== undefined && !VARYING_CLASS.test(pattern);
  const [prose = ""] = stringsOf(node.description);
  const hints = [format && `Format: ${format}.`, pattern && !isPortable && `Pattern: ${pattern}`].filter(
    Boolean,
  );
  // Some generators call a member required because its default fills it.
  const needed = required?.filter((name) => {
    const { default: fallback, readOnly } = objectOr(objectOr(node.properties)[name]);
    return fallback === undefined && readOnly !== true;
  });
  const isKnownType = type?.length === new Set([node.type].flat()).size && node.type !== "file";
  return {
    type: !type || !isKnownType ? undefined : type.length === 1 ? type[0] : type,
    ...(bounds as JsonObject),
    pattern: isPortable ? pattern : undefined,
    required: needed,
    description: (hints.length > 0 ? [asSentence(prose), ...hints].join(" ").trim() : prose) || undefined,
    default: node.default,
    examples: Array.isArray(node.examples) ? node.examples : undefined,
    "x-mcp-header": node["x-mcp-header"],
  };
}
