import { canonicalJson } from "../hash.js";
import { type Json, type JsonObject, member, objectOr, sizeOf } from "../json.js";
import { risk, spend } from "../metering/meter.js";
import {
  type Compiler,
  type Covered,
  firstOf,
  type Keywords,
  type Misfit,
  misfit,
  must,
  type Rule,
} from "./rule.js";

/** Holds one member or item to a rule. */
function checkPart(rule: Rule, part: Json | undefined, key: string | number, covered?: Covered) {
  if (part === undefined) return undefined;
  covered?.add(key);
  const found = rule(part);
  if (!found) return undefined;
  const token = String(key);
  spend(3 + token.length / 4);
  found.path = `/${token.replaceAll("~", "~0").replaceAll("/", "~1")}${found.path}`;
  return found;
}

/** Holds to a schema the items that other keywords have not. */
function otherItems(
  schema: Json,
  { rule }: Compiler,
  isTaken: (index: number, covered?: Covered) => boolean,
): Rule<Json[]> {
  const each = rule(schema);
  return (items, covered) => {
    spend(items.length / 4);
    for (let index = 0; index < items.length; index++) {
      if (isTaken(index, covered)) continue;
      if (schema === false) return misfit(`must NOT have more than ${index} items`);
      const found = checkPart(each, items[index], index, covered);
      if (found) return found;
    }
    return undefined;
  };
}

function areUnique(items: Json[]): boolean {
  const size = sizeOf(items, new WeakMap());
  spend(size / 16);
  risk(size * 8);
  return new Set(items.map(canonicalJson)).size === items.length;
}

export const FOR_ARRAYS: Keywords<Json[]> = {
  maxItems: (limit: number) => must(`NOT have more than ${limit} items`, (items) => items.length <= limit),
  minItems: (limit: number) => must(`NOT have fewer than ${limit} items`, (items) => items.length >= limit),
  prefixItems(schemas: Json[], _, { rule }) {
    const rules = schemas.map(rule);
    return (items, covered) => {
      spend(rules.length / 4);
      return firstOf(rules.entries(), ([index, one]) => checkPart(one, items[index], index, covered));
    };
  },
  items(schema: Json, { prefixItems }, compiler) {
    const first = Array.isArray(prefixItems) ? prefixItems.length : 0;
    return otherItems(schema, compiler, (index) => index < first);
  },
  contains(schema: Json, { minContains = 1, maxContains }, { rule }) {
    const wanted = rule(schema);
    const most = maxContains === undefined ? "" : ` and no more than ${maxContains}`;
    return (items, covered) => {
      const fitting = [...items.keys()].filter((index) => !wanted(items[index] as Json));
      for (const index of fitting) covered?.add(index);
      return fitting.length >= Number(minContains) && fitting.length <= Number(maxContains ?? Infinity)
        ? undefined
        : misfit(`must contain at least ${minContains}${most} valid item(s)`);
    };
  },
  uniqueItems: (unique: boolean) => (unique ? must("not have duplicate items", areUnique) : undefined),
  unevaluatedItems: (schema: Json, _, compiler) =>
    otherItems(schema, compiler, (index, covered) => covered?.has(index) === true),
};

export function namesOf(object: JsonObject): string[] {
  const names = Object.keys(object);
  spend(names.length * 2);
  return names.filter((name) => object[name] !== undefined);
}

function missingFrom(object: JsonObject, names: string[]): string | undefined {
  spend(names.length / 2);
  return names.find((name) => member(object, name) === undefined);
}

/** Holds to a schema the members that other keywords have not. */
function otherMembers(
  kind: string,
  schema: Json,
  { rule }: Compiler,
  isTaken: (name: string, covered?: Covered) => boolean,
): Rule<JsonObject> {
  const each = rule(schema);
  return (object, covered) =>
    firstOf(namesOf(object), (name) => {
      if (isTaken(name, covered)) return undefined;
      return schema === false
        ? misfit(`must NOT have ${kind} properties`, { detail: name })
        : checkPart(each, object[name], name, covered);
    });
}

/** For each member that is present, the names that must be too, or a schema for the whole object. */
function dependents(given: JsonObject, _: JsonObject, { rule }: Compiler): Rule<JsonObject> {
  const needing =
    (name: string, names: string[]) =>
    (object: JsonObject): Misfit | undefined => {
      const missing = missingFrom(object, names);
      if (missing === undefined) return undefined;
      const listed = `${names.length === 1 ? "property" : "properties"} ${names.join(", ")}`;
      spend(listed.length / 16);
      return misfit(`must have ${listed} when property ${name} is present`, { missing });
    };
  const rules = Object.entries(given).map(([name, need]): [string, Rule<JsonObject>] => [
    name,
    Array.isArray(need) ? needing(name, need as string[]) : rule(need),
  ]);
  return (object, covered) => {
    spend(rules.length / 2);
    return firstOf(rules, ([name, one]) =>
      member(object, name) === undefined ? undefined : one(object, covered),
    );
  };
}

export const FOR_OBJECTS: Keywords<JsonObject> = {
  maxProperties: (limit: number) =>
    must(`NOT have more than ${limit} properties`, (object) => namesOf(object).length <= limit),
  minProperties: (limit: number) =>
    must(`NOT have fewer than ${limit} properties`, (object) => namesOf(object).length >= limit),
  required: (names: string[]) => (object) => {
    const missing = missingFrom(object, names);
    return missing === undefined
      ? undefined
      : misfit(`must have required property '${missing}'`, { missing });
  },
  propertyNames(schema: Json, _, { rule }) {
    const each = rule(schema);
    return (object) => firstOf(namesOf(object), (name) => each(name));
  },
  additionalProperties(schema: Json, { properties, patternProperties }, compiler) {
    const named = objectOr(properties);
    const tests = Object.keys(objectOr(patternProperties)).map(compiler.pattern);
    const isTaken = (name: string): boolean => Object.hasOwn(named, name) || tests.some((test) => test(name));
    return otherMembers("additional", schema, compiler, isTaken);
  },
  dependencies: dependents,
  properties(schemas: JsonObject, _, { rule }) {
    const rules = Object.entries(schemas).map(([name, schema]) => ({ name, each: rule(schema) }));
    return (object, covered) => {
      spend(rules.length / 2);
      return firstOf(rules, ({ name, each }) => checkPart(each, member(object, name), name, covered));
    };
  },
  patternProperties(schemas: JsonObject, _, { rule, pattern }) {
    const rules = Object.entries(schemas).map(([source, schema]) => ({
      test: pattern(source),
      each: rule(schema),
    }));
    return (object, covered) => {
      spend(rules.length);
      return firstOf(rules, ({ test, each }) =>
        firstOf(namesOf(object), (name) =>
          test(name) ? checkPart(each, object[name], name, covered) : undefined,
        ),
      );
    };
  },
  dependentRequired: dependents,
  dependentSchemas: dependents,
  unevaluatedProperties: (schema: Json, _, compiler) =>
    otherMembers("unevaluated", schema, compiler, (name, covered) => covered?.has(name) === true),
};
