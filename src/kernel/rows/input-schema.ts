import { GrammarError } from "../errors.js";
import { canonicalJson } from "../hash.js";
import { isJsonObject, type Json, type JsonObject, listOr, objectOr } from "../json.js";
import { resolveRef, typesOf } from "../json-schema.js";
import type { InputSchema } from "../row.js";
import { schemaOfArgs } from "../syntax/args-line.js";
import { parseDocBlock } from "../syntax/doc-block.js";
import { schemaProblem } from "../validation/schema-problem.js";

export const derivedSchema = (content: string): InputSchema =>
  schemaOfArgs(parseDocBlock(content).labels.ARGS ?? "");

/** True when a row's schema is only what its ARGS say, and so should follow them when they change. */
export function isDerived(schema: Json, content: string): boolean {
  try {
    // ARGS cannot say where an argument goes, so an imported schema is known without comparing it.
    if (Object.values(objectOr(objectOr(schema).properties)).some((one) => "x-in" in objectOr(one)))
      return false;
    return canonicalJson(schema) === canonicalJson(derivedSchema(content));
  } catch {
    return false;
  }
}

/** Checks a schema that an author gave, and completes its argument order. */
export async function givenSchema(schema: JsonObject, content: string): Promise<InputSchema> {
  const problem = await schemaProblem(schema);
  if (problem) throw invalidSchema(`input_schema is not JSON Schema 2020-12: ${problem}.`);
  if ((schema.type ?? "object") !== "object") throw invalidSchema('input_schema must have type "object".');
  const properties = Object.fromEntries(
    Object.entries({ ...objectOr(schema.properties), ...hoistedProperties(schema) }).map(
      ([name, property]) => [name, isJsonObject(property) ? property : property ? {} : { not: {} }],
    ),
  );
  const names = Object.keys(properties);
  const required = (schema.required ?? []) as string[];
  const stated = schema["x-arg-order"] ?? orderInArgs(content).filter((name) => names.includes(name));
  if (
    !Array.isArray(stated) ||
    stated.some((name) => !names.includes(name as string)) ||
    new Set(stated).size < stated.length
  ) {
    throw invalidSchema("x-arg-order must list names from properties, each once.");
  }
  const order = new Set([
    ...(stated as string[]),
    ...names.filter((name) => required.includes(name)),
    ...names,
  ]);
  return { ...schema, type: "object", properties, "x-arg-order": [...order] };
}

/** What a schema and its branches say of one member: what it must fit, and its prose and `x-` keywords. */
type Declaration = { schema: Json; notes: JsonObject };
type Declarations = Map<string, Declaration>;

/**
 * Only `properties` gives arguments, so members that only branches name are added to it. They bring their types
 * and no other constraint or default, since those hold for one branch alone.
 */
function hoistedProperties(root: JsonObject): JsonObject {
  const hoisted = [...declarationsIn(root, root, new Map())]
    .filter(([name]) => !Object.hasOwn(objectOr(root.properties), name))
    .map(([name, { schema, notes }]) => {
      const types = typesOf(schema, root);
      const named = types.filter((type) => type !== "integer" || !types.includes("number"));
      const isTyped = types.length > 0 && types.length < typesOf(true, root).length;
      return [name, { ...(isTyped && { type: named.length === 1 ? named[0] : named }), ...notes }];
    });
  return Object.fromEntries(hoisted);
}

function declarationsIn(
  node: Json | undefined,
  root: JsonObject,
  known: Map<Json, Declarations>,
): Declarations {
  if (!isJsonObject(node)) return new Map();
  const earlier = known.get(node);
  if (earlier) return earlier;
  known.set(node, new Map());
  const within = (branch: Json | undefined): Declarations => declarationsIn(branch, root, known);
  const own: Declarations = new Map(
    listOr(node.required).map((name) => [String(name), { schema: true, notes: {} }]),
  );
  for (const [name, schema = true] of Object.entries(objectOr(node.properties))) {
    const notes = Object.entries(objectOr(schema)).filter(([keyword]) =>
      /^(?:description$|x-)/.test(keyword),
    );
    if (schema !== false) own.set(name, { schema, notes: Object.fromEntries(notes) });
  }
  const declarations = joined("allOf", [
    own,
    within(typeof node.$ref === "string" ? resolveRef(root, node.$ref) : undefined),
    ...listOr(node.allOf).map(within),
    ...[node.oneOf, node.anyOf].map((branches) => joined("anyOf", listOr(branches).map(within))),
  ]);
  known.set(node, declarations);
  return declarations;
}

function joined(keyword: "allOf" | "anyOf", parts: Declarations[]): Declarations {
  return new Map(
    [...new Set(parts.flatMap((part) => [...part.keys()]))].map((name) => {
      const all = parts.flatMap((part) => part.get(name) ?? []);
      const notes: JsonObject = Object.assign({}, ...all.map((one) => one.notes).reverse());
      return [name, { schema: { [keyword]: all.map((one) => one.schema) }, notes }];
    }),
  );
}

function orderInArgs(content: string): string[] {
  try {
    return derivedSchema(content)["x-arg-order"];
  } catch {
    return [];
  }
}

const invalidSchema = (message: string): GrammarError =>
  new GrammarError("invalid_row", message, "Correct it, or leave it out to derive it from ARGS.", {
    field: "input_schema",
  });
