import { partsOf, type Schema } from "./schema.js";

/**
 * In the usual way to write inheritance, Pet is one of Cat and Dog, and Cat is all of Pet and more. A validator
 * would go round that for ever, so Cat gets Pet without its alternatives. Any other such loop is dropped.
 */
export function breakLoops(schemas: Schema[]): void {
  for (const schema of schemas) {
    if (schema.allOf) schema.allOf = schema.allOf.map((part) => inherited(part, schema, [schema]));
  }
  for (const schema of schemas) {
    if (schema.not && leadsTo(schema.not, schema)) delete schema.not;
    for (const keyword of ["anyOf", "oneOf"] as const) {
      const branches = schema[keyword]?.filter((branch) => !leadsTo(branch, schema));
      if (branches?.length) schema[keyword] = branches;
      else if (branches) delete schema[keyword];
    }
  }
}

function inherited(parent: Schema, child: Schema, entered: Schema[]): Schema {
  if (entered.includes(parent)) return {};
  if (!leadsTo(parent, child)) return parent;
  const { anyOf: _anyOf, oneOf: _oneOf, not: _not, allOf, ...own } = parent;
  return allOf ? { ...own, allOf: allOf.map((part) => inherited(part, child, [...entered, parent])) } : own;
}

function leadsTo(start: Schema, goal: Schema): boolean {
  const reached = new Set([start]);
  for (const schema of reached) for (const part of partsOf(schema)) reached.add(part);
  return reached.has(goal);
}
