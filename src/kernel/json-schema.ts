import type { Ajv2020, ErrorObject, Options, ValidateFunction } from "ajv/dist/2020.js";
import { nextTurn } from "../util/time.js";
import { canonicalJson } from "./hash.js";
import { isJsonObject, type Json, type JsonObject, member, sizeOf } from "./json.js";
import { ifQuick, OVER_BUDGET, risk, spend } from "./metering/meter.js";
import type { Offload } from "./metering/offload.js";
import { patternTest } from "./pattern.js";

const EVERY_TYPE = ["string", "number", "integer", "boolean", "array", "object", "null"];

/** What a `$ref` within the same schema points to. */
export function resolveRef(root: JsonObject, ref: string): Json | undefined {
  if (ref !== "#" && !ref.startsWith("#/")) return undefined;
  let node: Json | undefined = root;
  for (const token of ref.split("/").slice(1)) {
    const name = percentDecoded(token).replaceAll("~1", "/").replaceAll("~0", "~");
    node = Array.isArray(node) ? node[Number(name)] : isJsonObject(node) ? member(node, name) : undefined;
  }
  return node;
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function typeOfValue(value: Json): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" || Number.isInteger(value) ? "integer" : typeof value;
}

/** The types that a schema may accept, as far as its own keywords, branches and references show. */
export function typesOf(
  schema: Json | undefined,
  root: JsonObject,
  known = new Map<Json, string[]>(),
): string[] {
  if (!isJsonObject(schema)) return EVERY_TYPE;
  const earlier = known.get(schema);
  if (earlier) return earlier;
  known.set(schema, EVERY_TYPE);
  const of = (branch: Json | undefined): string[] => typesOf(branch, root, known);
  const { type, enum: values, const: constant, anyOf, oneOf, allOf, $ref } = schema;
  const constraints = [
    type === undefined
      ? undefined
      : [type].flat().flatMap((name) => (name === "number" ? [name, "integer"] : name)),
    Array.isArray(values) ? values.map(typeOfValue) : undefined,
    constant === undefined ? undefined : [typeOfValue(constant)],
    ...[anyOf, oneOf].map((branches) => (Array.isArray(branches) ? branches.flatMap(of) : undefined)),
    ...(Array.isArray(allOf) ? allOf.map(of) : []),
    typeof $ref === "string" ? of(resolveRef(root, $ref)) : undefined,
  ];
  const types = EVERY_TYPE.filter((name) =>
    constraints.every((allowed) => !allowed || allowed.includes(name)),
  );
  known.set(schema, types);
  return types;
}

/** The first way in which a value misses a schema, or undefined when it fits. */
export type Validator = (value: Json) => ErrorObject | undefined;

const exactArrays = new WeakMap<Json[], Json[]>();
let loading: Promise<Ajv2020> | undefined;

/** What a keyword costs for its own part of the schema. Its subschemas' keywords pay for themselves. */
function stepsFor(keyword: string, schema: Json): number {
  if (keyword === "enum" || keyword === "const") return Math.ceil(sizeOf(schema, new WeakMap()) / 32);
  return typeof schema === "object" && schema !== null ? 1 + Math.ceil(Object.keys(schema).length / 4) : 1;
}

const READS_NAMES = /^(?:enum|const|propertyNames|(?:additional|pattern|unevaluated|min|max)Properties)$/;
const READS_ITEMS = /^(?:items|contains|unevaluatedItems|minLength|maxLength)$/;

/** Each is called before its keyword is checked, since references and branches can check one value any number of times. */
const METERS = {
  plain: (_value: Json, steps: number) => spend(steps),
  names: (value: Json, steps: number) =>
    spend(steps * (isJsonObject(value) ? 1 + Object.keys(value).length / 8 : 1)),
  items: (value: Json[] | string, steps: number) => spend(steps + value.length / 16),
  // The formats' expressions backtrack.
  format(value: Json, steps: number) {
    spend(steps);
    if (typeof value === "string") risk(value.length ** 2 / 64);
  },
};

function meterOf(keyword: string): (typeof METERS)[keyof typeof METERS] {
  if (keyword === "format") return METERS.format;
  return READS_NAMES.test(keyword) ? METERS.names : READS_ITEMS.test(keyword) ? METERS.items : METERS.plain;
}

function loadAjv(): Promise<Ajv2020> {
  loading ??= Promise.all([import("ajv/dist/2020.js"), import("ajv-formats"), import("re2js")]).then(
    ([{ Ajv2020, _ }, formats, { RE2JS }]) => {
      // Patterns come from other people's descriptions, so they run in linear time. One that needs
      // backtracking is left for the upstream to enforce.
      const linear = (pattern: string): { test(text: string): boolean; toString(): string } => ({
        test: patternTest(pattern, () => {
          try {
            return RE2JS.compile(RE2JS.translateRegExp(pattern));
          } catch {
            return undefined;
          }
        }),
        toString: () => pattern,
      });
      const options: Options = {
        strict: false,
        logger: false,
        validateSchema: false,
        addUsedSchema: false,
        ownProperties: true,
        inlineRefs: false,
        multipleOfPrecision: 6,
        code: { regExp: Object.assign(linear, { code: "linear" }), optimize: false },
      };
      const ajv = new Ajv2020(options);
      formats.default.default(ajv);
      // Ajv's own compares every pair of items, and would take long integers that round alike for equal.
      ajv.removeKeyword("uniqueItems").addKeyword({
        keyword: "uniqueItems",
        type: "array",
        errors: false,
        error: { message: "must not have duplicate items" },
        validate(unique: boolean, items: Json[]) {
          if (!unique) return true;
          const size = sizeOf(items, new WeakMap());
          spend(size / 16);
          risk(size * 8);
          return new Set((exactArrays.get(items) ?? items).map(canonicalJson)).size === items.length;
        },
      });
      for (const keyword of Object.keys(ajv.RULES.all)) {
        const definition = ajv.getKeyword(keyword);
        if (typeof definition !== "object" || !("code" in definition)) continue;
        const { code } = definition;
        definition.code = (context, type) => {
          const { gen, data, schema } = context;
          gen.code(
            _`${gen.scopeValue("func", { ref: meterOf(keyword) })}(${data}, ${stepsFor(keyword, schema)})`,
          );
          code.call(definition, context, type);
        };
      }
      // Neither says more than that the value is a string, and their expressions overflow on long text.
      return ajv.addFormat("byte", true).addFormat("url", true);
    },
  );
  return loading;
}

/** Ajv knows no bigint. A rounded copy is near enough to validate, and the digits are still what is sent. */
function rounded(value: Json): Json {
  risk(3);
  if (typeof value === "bigint") return Number(value);
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, item && rounded(item)]));
  if (!Array.isArray(value)) return value;
  const copy = value.map(rounded);
  exactArrays.set(copy, value);
  return copy;
}

const forAjv = (schema: JsonObject): object =>
  rounded({ ...schema, $schema: undefined, $id: undefined }) as object;

export async function compileValidator(schema: JsonObject): Promise<Validator> {
  const ajv = await loadAjv();
  const plain = forAjv(schema);
  let validate: ValidateFunction;
  try {
    validate = ajv.compile(plain);
  } finally {
    // Ajv would otherwise hold on to every schema that it has seen.
    ajv.removeSchema(plain);
  }
  // Within anyOf or oneOf, the deepest error belongs to the branch that came closest.
  return (value) =>
    validate(rounded(value))
      ? undefined
      : validate.errors?.reduce((best, error) =>
          error.instancePath.length > best.instancePath.length ? error : best,
        );
}

export type MeteredValidator = (value: Json, offload: Offload) => Promise<ErrorObject | undefined>;

/** Compiling takes about this many steps for each value in a schema. */
const COMPILING_STEPS = 150;

function riskCompiling(node: Json | undefined): void {
  risk(COMPILING_STEPS);
  if (typeof node !== "object" || node === null) return;
  for (const part of Object.values(node))
    if (typeof part === "object") riskCompiling(part);
    else risk(COMPILING_STEPS / 10);
}

/** The same for a server, whose thread neither a large schema nor a costly value may hold. */
export async function meteredValidator(schema: JsonObject): Promise<MeteredValidator> {
  const validate =
    ifQuick(() => riskCompiling(schema)) === OVER_BUDGET ? undefined : await compileValidator(schema);
  return async (value, offload) => {
    const quick = validate ? ifQuick(() => validate(value)) : OVER_BUDGET;
    return quick === OVER_BUDGET ? ((await offload("validate", schema, value)) ?? undefined) : quick;
  };
}

let compilingMetaSchemas: Promise<void> | undefined;

/** The parts come before the whole, a turn each, since together they would stall other callers. */
async function compileMetaSchemas(ajv: Ajv2020): Promise<void> {
  for (const id of Object.keys(ajv.schemas).reverse()) {
    await nextTurn();
    ajv.getSchema(id);
  }
}

/** Why a schema is not usable JSON Schema 2020-12, or undefined when it is. */
export async function schemaProblem(schema: JsonObject): Promise<string | undefined> {
  const ajv = await loadAjv();
  compilingMetaSchemas ??= compileMetaSchemas(ajv);
  await compilingMetaSchemas;
  if (!ajv.validateSchema(forAjv(schema)))
    return ajv.errorsText(ajv.errors?.slice(0, 1), { dataVar: "input_schema" });
  const dangling = refsIn(schema).find((ref) => resolveRef(schema, ref) === undefined);
  return dangling === undefined ? undefined : `its $ref ${dangling} points to nothing within the schema`;
}

function refsIn(node: Json | undefined): string[] {
  if (Array.isArray(node)) return node.flatMap(refsIn);
  if (!isJsonObject(node)) return [];
  return Object.entries(node).flatMap(([keyword, value]) => {
    if (keyword === "$ref" && typeof value === "string") return value;
    return ["const", "enum", "default", "example", "examples"].includes(keyword) ? [] : refsIn(value);
  });
}
