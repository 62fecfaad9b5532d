import { z } from "zod";
import { type Capability, functionName } from "../capability.js";
import type { InputSchema, RowDraft } from "../row.js";
import { describeArguments } from "../syntax/args-line.js";
import { formatDocBlock } from "../syntax/doc-block.js";
import { formatTag } from "../syntax/tags.js";

export function inputSchemaOf(declared: Pick<Capability, "args">): InputSchema {
  const { properties, required = [] } = z.toJSONSchema(z.object(declared.args), {
    io: "input",
    unrepresentable: "any",
    // Zod spells out the range of safe integers, which would cost a model tokens and tell it nothing.
    override: ({ jsonSchema }) => {
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return {
    type: "object",
    properties: properties as InputSchema["properties"],
    required,
    "x-arg-order": Object.keys(declared.args),
  };
}

/** The directory row of a declared capability. */
export function rowOf(declared: Capability): RowDraft {
  const input_schema = inputSchemaOf(declared);
  return {
    key: declared.key,
    type: "fn",
    target: functionName(declared),
    content: formatDocBlock({
      WHAT: declared.what,
      WHEN_TO_USE: declared.whenToUse,
      ARGS: describeArguments(input_schema),
      EX: formatTag(declared.key, declared.example),
      TESTS: declared.tests.join("\n"),
    }),
    input_schema,
    ontology: declared.ontology,
    provider: declared.provider ?? "grammar",
    tier: declared.tier,
    effect: declared.effect,
    sensitive: declared.sensitive ?? false,
    timeout_ms: declared.timeoutMs,
  };
}
