import { isJsonObject, isNumeric, type Json, member } from "../json.js";
import { spend } from "../metering/meter.js";
import { namesOf } from "./containers.js";
import { type Covered, firstOf, type Keywords, type Misfit, misfit, must, type Rule } from "./rule.js";

const IS_TYPE = new Map<Json, (value: Json) => boolean>([
  ["string", (value) => typeof value === "string"],
  ["number", isNumeric],
  ["integer", (value) => Number.isInteger(value) || typeof value === "bigint"],
  ["boolean", (value) => typeof value === "boolean"],
  ["array", Array.isArray],
  ["object", isJsonObject],
  ["null", (value) => value === null],
]);

function equal(one: Json | undefined, other: Json | undefined): boolean {
  spend(typeof one === "string" ? 0.25 + one.length / 256 : 0.25);
  // A long integer may be a bigint on one side only.
  if (isNumeric(one)) return isNumeric(other) && one <= other && one >= other;
  if (Array.isArray(one))
    return (
      Array.isArray(other) && one.length === other.length && one.every((item, at) => equal(item, other[at]))
    );
  if (!isJsonObject(one) || !isJsonObject(other)) return one === other;
  const names = namesOf(one);
  return (
    names.length === namesOf(other).length && names.every((name) => equal(one[name], member(other, name)))
  );
}

/** Tries a rule that is allowed to fail. What it covers counts only if it fits. */
function attempt(rule: Rule, value: Json, covered: Covered | undefined): Misfit | undefined {
  if (!covered) return rule(value);
  const own: Covered = new Set();
  const found = rule(value, own);
  spend(own.size);
  if (!found) for (const part of own) covered.add(part);
  return found;
}

/** When no branch fits, the deepest misfit belongs to the one that came closest. */
function branches(rules: Rule[], onlyOne: boolean): Rule {
  return (value, covered) => {
    let deepest: Misfit | undefined;
    let fitted = false;
    for (const rule of rules) {
      const found = attempt(rule, value, covered);
      if (found) deepest = deepest && deepest.path.length >= found.path.length ? deepest : found;
      else if (onlyOne && fitted) return misfit("must match exactly one schema in oneOf");
      else if (!onlyOne && !covered) return undefined;
      else fitted = true;
    }
    return fitted ? undefined : deepest;
  };
}

export const FOR_ANY_VALUE: Keywords<Json> = {
  type(type: string | string[], { nullable }) {
    const tests = [type, nullable === true ? "null" : []].flat().flatMap((name) => IS_TYPE.get(name) ?? []);
    return must(`be ${type}`, (value) => tests.some((test) => test(value)));
  },
  $dynamicRef: (ref: string, _, { reference }) => reference(ref),
  $recursiveRef: (ref: string, _, { reference }) => reference(ref),
  $ref: (ref: string, _, { reference }) => reference(ref),
  const: (allowed: Json) => must("be equal to constant", (value) => equal(allowed, value), allowed),
  enum: (allowed: Json[]) =>
    must(
      "be equal to one of the allowed values",
      (value) => allowed.some((one) => equal(one, value)),
      allowed,
    ),
  not(schema: Json, _, { rule }) {
    const refused = rule(schema);
    return must("NOT be valid", (value) => refused(value) !== undefined);
  },
  anyOf: (schemas: Json[], _, { rule }) => branches(schemas.map(rule), false),
  oneOf: (schemas: Json[], _, { rule }) => branches(schemas.map(rule), true),
  allOf(schemas: Json[], _, { rule }) {
    const rules = schemas.map(rule);
    return (value, covered) => firstOf(rules, (one) => one(value, covered));
  },
  if(condition: Json, schema, { rule }) {
    const [test, ifSo, ifNot] = [rule(condition), rule(schema.then), rule(schema.else)];
    return (value, covered) => (attempt(test, value, covered) ? ifNot : ifSo)(value, covered);
  },
};
