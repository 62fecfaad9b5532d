import { type JsonObject, objectOr, stringsOf, textOf } from "../../../kernel/json.js";
import type { Effect } from "../../../kernel/row.js";
import { effectOfEvidence, type Parameter } from "../effect/weigh.js";
import type { References } from "../references.js";
import { plainText } from "../text.js";
import type { Operation } from "./description.js";
import { declaredParameters } from "./parameters.js";

/** Extensions that, when true or when false, say that an operation is not safe. */
const UNSAFE_IF_TRUE =
  /^x-.*(?:consequential|destructive|mutat|side-?effect|unsafe|long-running-operation$)/i;
const UNSAFE_IF_FALSE = /^x-(?:.*[-_])?(?:read-?only(?:-?hint)?|safe|idempotent)$/i;
/** Extensions that name the operation, or its kind. */
const NAMING = /^x-(?:.*[-_])?(?:action|effect|operation-?(?:name|type)|method-?name)$/i;

/** An operation's effect, judged from everything that its description says about it. */
export function effectOf(operation: Operation, refs: References): Effect {
  const { method, path, definition, pathItem } = operation;
  const extensions = Object.entries(definition);
  const summary = plainText(refs.text(definition.summary));
  const description = plainText(refs.text(definition.description));
  // A path's summary covers all of its methods, so it counts only when none of them writes.
  const isAlone = !["post", "put", "patch", "delete"].some((other) => other in pathItem);
  return effectOfEvidence({
    method,
    path,
    name: stringsOf(definition.operationId)[0],
    summary: summary || (isAlone && !description ? plainText(refs.text(pathItem.summary)) : ""),
    description,
    parameters: [
      ...declaredParameters(operation, refs).map((parameter) => parameterOf(parameter, refs)),
      ...extensions
        .filter(([name, value]) => NAMING.test(name) && typeof value === "string")
        .map(([, value]) => ({ name: "action", required: false, values: stringsOf(value) })),
    ],
    statuses: Object.keys(objectOr(refs.optional(definition.responses))),
    scopes: [definition.security ?? []].flat().map((way) => Object.values(objectOr(way)).flatMap(stringsOf)),
    isUnsafe: extensions.some(
      ([name, value]) => typeof value === "boolean" && (value ? UNSAFE_IF_TRUE : UNSAFE_IF_FALSE).test(name),
    ),
  });
}

function parameterOf(parameter: JsonObject, refs: References): Parameter {
  const schema = objectOr(refs.optional(parameter.schema ?? parameter));
  return {
    name: textOf(parameter.name),
    required: parameter.required === true,
    values: stringsOf(schema.enum ?? schema.const ?? objectOr(refs.optional(schema.items)).enum),
  };
}
