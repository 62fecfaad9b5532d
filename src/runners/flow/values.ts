import { GrammarError } from "../../core/errors.js";
import { isJsonObject, type Json, member, textOf } from "../../core/json.js";
import { typeOfValue, typesOf } from "../../core/json-schema.js";
import type { Row } from "../../directory/row.js";
import { asShellText, asSqlText, asUrlText } from "../../syntax/escapes.js";
import { fillJson } from "../../syntax/fill.js";
import { isGiven } from "../../syntax/flow/check.js";
import { operandsOf } from "../../syntax/flow/operands.js";
import type { Operand, Reference, Step } from "../../syntax/flow/tree.js";
import { parseJsonTemplate, type Slot } from "../../syntax/template.js";

const ESCAPES = new Map([
  ["D1_QUERY", asSqlText],
  ["LOCAL_EXEC", asShellText],
  ["HTTP_FETCH", asUrlText],
]);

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
  escapeFor: (value: string, before: string) => string = (value) => value,
): Json | undefined {
  const [only, other] = operand.template;
  if (typeof only === "object" && other === undefined && !operand.isQuoted)
    return resolve(referenceAt(operand, only), values);
  let authors = "";
  const parts = operand.template.map((part) => {
    if (typeof part === "string") {
      authors += part;
      return part;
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
    return escapeFor(value === undefined ? "" : textOf(value), authors);
  });
  return parts.join("");
}

/** The body is split first, and values go into the pieces, so no value can change where one ends. */
export function argumentsOf(
  step: Step,
  { definition: { input_schema: schema } }: Row,
  values: Values,
): Record<string, Json | undefined> {
  const order = schema["x-arg-order"];
  const entries = operandsOf(step, order.length).map((operand, index) => {
    const name = order[index] ?? `$${index + 1}`;
    if (!isGiven(operand)) return [name, undefined];
    const types = typesOf(schema.properties[name], schema);
    const opener = operand.isQuoted ? undefined : operand.numbered[0];
    if ((opener === "{" && types.includes("object")) || (opener === "[" && types.includes("array"))) {
      return [
        name,
        fillJson(parseJsonTemplate(operand.numbered), (slot) => resolve(referenceAt(operand, slot), values)),
      ];
    }
    const value = evaluate(operand, values, ESCAPES.get(step.key));
    const becomesText =
      typeof value === "object" &&
      value !== null &&
      types.includes("string") &&
      !types.includes(typeOfValue(value));
    return [name, becomesText ? textOf(value) : value];
  });
  return Object.fromEntries(entries);
}
