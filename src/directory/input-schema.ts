import { GrammarError } from "../core/errors.js";
import { canonicalJson } from "../core/hash.js";
import { isJsonObject, type Json, type JsonObject } from "../core/json.js";
import { schemaProblem } from "../core/json-schema.js";
import type { InputSchema } from "../core/row.js";
import { schemaOfArgs } from "../syntax/args-line.js";
import { parseDocBlock } from "../syntax/doc-block.js";

export const derivedSchema = (content: string): InputSchema =>
  schemaOfArgs(parseDocBlock(content).labels.ARGS ?? "");

/** True when a row's schema is only what its ARGS say, and so should follow them when they change. */
export function isDerived(schema: Json, content: string): boolean {
  try {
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
    Object.entries(isJsonObject(schema.properties) ? schema.properties : {}).map(([name, property]) => [
      name,
      isJsonObject(property) ? property : property ? {} : { not: {} },
    ]),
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
