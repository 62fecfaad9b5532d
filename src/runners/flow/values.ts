import { GrammarError } from "../../kernel/errors.js";
import { isJsonObject, type Json, member, textOf } from "../../kernel/json.js";
import { typeOfValue, typesOf } from "../../kernel/json-schema.js";
import type { Row } from "../../kernel/rows/row.js";
import { piecesInBody } from "../../kernel/syntax/body.js";
import { asPlainText, COMPOSERS_BY_KEY, type Composer } from "../../kernel/syntax/escapes.js";
import { fillJson } from "../../kernel/syntax/fill.js";
import { isGiven } from "../../kernel/syntax/flow/check.js";
import { jsonTemplateOf, operandsOf } from "../../kernel/syntax/flow/operands.js";
import type { Operand, Reference, Step } from "../../kernel/syntax/flow/tree.js";
import type { Slot } from "../../kernel/syntax/template.js";

/** The flow's arguments, and what `$PREV` and each binding stand for. */
export type Values = { args: (Json | undefined)[]; bound: Map<string, Json> };

function resolve(reference: Reference, { args, bound }: Values): Json | undefined {
  if ("argument" in reference) return args[reference.argument];
  return reference.path.reduce<Json | undefined>((value, part) => {
    if (typeof part === "number") return Array.isArray(value) ? value.at(part) : undefined;
    return isJsonObject(value) ? member(value, part) : undefined;
  }, bound.get(reference.name));
}

const referenceAt = ({ references }: Operand, slot: Slot): Reference =>
  references["argument" in slot ? slot.argument : -1] as Reference;

/** An operand that is one reference is that value, whatever its type. Any other is text. */
export function evaluate(
  operand: Operand,
  values: Values,
  compose: Composer = asPlainText,
): Json | undefined {
  const [only, other] = operand.template;
  if (typeof only === "object" && other === undefined && !operand.isQuoted)
    return resolve(referenceAt(operand, only), values);
  const texts = [""];
  const inserted: string[] = [];
  for (const part of operand.template) {
    if (typeof part === "string") {
      texts.push(texts.pop() + part);
      continue;
    }
    const reference = referenceAt(operand, part);
    const value = resolve(reference, values);
    if (value === undefined && "name" in reference) {
      throw new GrammarError(
        "invalid",
        `$${reference.source} found nothing.`,
        `Correct the path, or write \${${reference.name}} if what follows it is text.`,
      );
    }
    inserted.push(value === undefined ? "" : textOf(value));
    texts.push("");
  }
  return compose(texts, inserted);
}

/** The body is split first, and values go into the pieces, so no value can change where one ends. */
export function argumentsOf(
  step: Step,
  { definition: { input_schema: schema } }: Row,
  values: Values,
): Record<string, Json | undefined> {
  const order = schema["x-arg-order"];
  const entries = operandsOf(step, piecesInBody(schema)).map((operand, index) => {
    const name = order[index] ?? `$${index + 1}`;
    if (!isGiven(operand)) return [name, undefined];
    const types = typesOf(schema.properties[name], schema);
    const json = jsonTemplateOf(operand, types);
    if (json) return [name, fillJson(json, (slot) => resolve(referenceAt(operand, slot), values))];
    const value = evaluate(operand, values, COMPOSERS_BY_KEY.get(step.key));
    const becomesText =
      typeof value === "object" &&
      value !== null &&
      types.includes("string") &&
      !types.includes(typeOfValue(value));
    return [name, becomesText ? textOf(value) : value];
  });
  return Object.fromEntries(entries);
}
