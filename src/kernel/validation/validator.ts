// JSON Schema 2020-12, compiled to closures. The fast libraries generate code, which a Worker forbids. The ones
// that interpret run patterns on the backtracking engine, know no bigint, and have no place to count steps.
import { isJsonObject, isNumeric, type Json, type JsonObject } from "../json.js";
import { resolveRef } from "../json-schema.js";
import { ifQuick, OVER_BUDGET, spend } from "../metering/meter.js";
import type { Offload } from "../metering/offload.js";
import { type Matches, patternCompiler, patternTest } from "../pattern.js";
import { FOR_ANY_VALUE } from "./any-value.js";
import { FOR_ARRAYS, FOR_OBJECTS } from "./containers.js";
import { type Compiler, type Covered, type Keywords, type Misfit, misfit, type Rule } from "./rule.js";
import { FOR_NUMBERS, FOR_STRINGS } from "./scalars.js";

/** The first way in which a value misses a schema, or undefined when it fits. */
export type Validator = (value: Json) => Misfit | undefined;

/** For each schema. It also bounds the memory that compiling may take. */
const COMPILING_STEPS = 200;

function rulesOf<Value>(keywords: Keywords<Value>, schema: JsonObject, compiler: Compiler): Rule<Value>[] {
  const rules: Rule<Value>[] = [];
  for (const keyword in keywords) {
    const rule =
      schema[keyword] !== undefined && keywords[keyword]?.(schema[keyword] as never, schema, compiler);
    if (rule) rules.push(rule);
  }
  return rules;
}

function apply<Value>(rules: Rule<Value>[], value: Value, covered?: Covered): Misfit | undefined {
  for (const rule of rules) {
    spend(1);
    const found = rule(value, covered);
    if (found) return found;
  }
  return undefined;
}

function compile(schema: JsonObject, compiler: Compiler): Rule {
  spend(COMPILING_STEPS);
  const forAny = rulesOf(FOR_ANY_VALUE, schema, compiler);
  const forNumbers = rulesOf(FOR_NUMBERS, schema, compiler);
  const forStrings = rulesOf(FOR_STRINGS, schema, compiler);
  const forArrays = rulesOf(FOR_ARRAYS, schema, compiler);
  const forObjects = rulesOf(FOR_OBJECTS, schema, compiler);
  const whole: Rule = (value, covered) => {
    const found = apply(forAny, value, covered);
    if (found) return found;
    if (typeof value === "string") return apply(forStrings, value);
    if (isNumeric(value)) return apply(forNumbers, value);
    if (Array.isArray(value)) return apply(forArrays, value, covered);
    return isJsonObject(value) ? apply(forObjects, value, covered) : undefined;
  };
  if (schema.unevaluatedItems === undefined && schema.unevaluatedProperties === undefined) return whole;
  // These two see what this schema has covered, and not what its neighbours have.
  return (value, covered) => {
    const own: Covered = new Set();
    const found = whole(value, own);
    spend(1 + own.size);
    for (const part of own) covered?.add(part);
    return found;
  };
}

function withAnchor(node: Json | undefined, name: string): Json | undefined {
  spend(1);
  if (typeof node !== "object" || node === null) return undefined;
  if (isJsonObject(node) && (node.$dynamicAnchor === name || node.$anchor === name)) return node;
  for (const part of Object.values(node)) {
    const found = withAnchor(part, name);
    if (found) return found;
  }
  return undefined;
}

function compilerOf(
  root: JsonObject,
  compilePattern: (source: string) => Matches,
  outer?: Compiler,
): Compiler {
  const rules = new Map<Json | undefined, Rule>();
  const compiler: Compiler = {
    // Each is compiled when a value first reaches it, so a large schema costs only what is used, and may be recursive.
    rule(schema) {
      spend(5);
      // References in a schema that has an `$id` are relative to it.
      const isOwnRoot = schema !== root && isJsonObject(schema) && /^[^#]/.test(String(schema.$id ?? ""));
      let compiled: Rule | undefined;
      const rule: Rule =
        rules.get(schema) ??
        ((value, covered) => {
          spend(0.5);
          if (!isJsonObject(schema)) return schema === false ? misfit("is not allowed") : undefined;
          compiled ??= isOwnRoot
            ? compilerOf(schema, compilePattern, compiler).rule(schema)
            : compile(schema, compiler);
          return compiled(value, covered);
        });
      rules.set(schema, rule);
      return rule;
    },
    reference(ref) {
      const target = resolveRef(root, ref) ?? withAnchor(root, ref.slice(1));
      if (target !== undefined) return compiler.rule(target);
      // Generators often mean the whole document, whatever `$id` they have given a part.
      if (outer) return outer.reference(ref);
      throw new Error(`its reference ${ref} points to nothing within the schema`);
    },
    // Patterns come from other people's descriptions, so they run in linear time. One that needs
    // backtracking is left for the upstream to enforce.
    pattern: (source) =>
      patternTest(source, () => {
        try {
          return compilePattern(source);
        } catch {
          return undefined;
        }
      }),
  };
  return compiler;
}

export async function compileValidator(schema: JsonObject): Promise<Validator> {
  const rule = compilerOf(schema, await patternCompiler()).rule(schema);
  return (value) => rule(value);
}

export type MeteredValidator = (value: Json, offload: Offload) => Promise<Misfit | undefined>;

/** The same for a server, whose thread neither a large schema nor a costly value may hold. */
export async function meteredValidator(schema: JsonObject): Promise<MeteredValidator> {
  const validate = await compileValidator(schema);
  return async (value, offload) => {
    const quick = ifQuick(() => validate(value));
    return quick === OVER_BUDGET ? ((await offload("validate", schema, value)) ?? undefined) : quick;
  };
}
