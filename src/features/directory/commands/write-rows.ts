import { Document, visit } from "yaml";
import type { JsonObject } from "../../../kernel/json.js";
import { DEFINITION_FIELDS } from "../../../kernel/row.js";
import { isDerived } from "../../../kernel/rows/input-schema.js";
import type { FullView } from "../views.js";

/** Unquoted, YAML would read `<<` as a merge, and lose blank space at the start of a text. */
const NEEDS_QUOTES = /^<<$|^\s/;

/** What an author wrote, short fields first, and the hash of the version that it was read from. */
export function portableRow(row: FullView): JsonObject {
  const written = DEFINITION_FIELDS.filter((field) => row[field] !== null).map((field) => [
    field,
    row[field],
  ]);
  const { content, input_schema, ...short } = Object.fromEntries(written);
  return {
    ...short,
    expected_hash: row.hash,
    content,
    input_schema: isDerived(input_schema, content) ? undefined : input_schema,
  };
}

export function yamlOf(value: JsonObject | JsonObject[]): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && NEEDS_QUOTES.test(scalar.value)) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, blockQuote: "literal", doubleQuotedAsJSON: true });
}

export const skeletonOf = (key: string): string => `# A new row. Leave this file unchanged to write nothing.
key: ${key}
type: http
target: GET https://api.example.com/things/$1
# auth: bearer:EXAMPLE_KEY
ontology: general
provider: example
tier: standard
content: |
  # WHAT: Say in one sentence what this does.
  # WHEN_TO_USE: say when a model should choose it.
  # ARGS: $1 = id - which thing.
  # EX: [${key}]42[/${key}]
  # TESTS: say what a good answer holds.
  #   expect id != null
`;
