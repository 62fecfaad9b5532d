import { isJsonObject, type Json } from "../../../kernel/json.js";
import type { Effect, RowDefinition } from "../../../kernel/row.js";
import { splitBody } from "../../../kernel/syntax/body.js";
import { exampleOf, parseDocBlock } from "../../../kernel/syntax/doc-block.js";
import { wordsOf } from "./verbs.js";
import { type Evidence, effectOfEvidence, type Parameter } from "./weigh.js";

type Request = Pick<RowDefinition, "target"> & { input_schema?: RowDefinition["input_schema"] };

const textsOf = (node: Json | undefined): string[] =>
  [node].flat().filter((item) => typeof item === "string");

function requestOf({ target, input_schema }: Request): Evidence {
  const [, method = "", path = ""] = /^\s*(\S+)\s+\w+:\/\/[^/?#]*(.*)/s.exec(target) ?? [];
  const parameters = Object.entries(input_schema?.properties ?? {}).map(
    ([name, schema]): Parameter => ({
      name: textsOf(schema["x-name"])[0] ?? name,
      required: input_schema?.required?.includes(name) ?? false,
      values: [schema, schema.items].flatMap((part) =>
        isJsonObject(part) ? textsOf(part.enum ?? part.const) : [],
      ),
    }),
  );
  return { method: method.toUpperCase(), path, parameters };
}

/** For a row made of a curl command. Its key and WHAT are the user's, and EX holds the command's values. */
export function effectOfCommand(row: Request & Pick<RowDefinition, "key" | "content">): Effect {
  const block = parseDocBlock(row.content);
  const { WHAT = "" } = block.labels;
  const names = row.input_schema?.["x-arg-order"] ?? [];
  const pasted = splitBody(exampleOf(block)?.body ?? "", names.length);
  const parameters = names.map((name, index) => ({
    name,
    required: true,
    values: [pasted[index] ?? ""],
    isFree: true,
  }));
  const request = requestOf(row);
  // The arguments stand for the pairs whose values they fill.
  const path = request.path.replace(/(?<=[?&])[^=&]*=\$\{\d+\}/g, "");
  const summary = /^Send [A-Z]+ \S* to \S+$/.test(WHAT) ? "" : WHAT;
  return effectOfEvidence({ ...request, path, parameters, name: row.key.toLowerCase(), summary });
}

/** For a row made of an API description, from as much of the description as the row holds. */
export function effectOfDescribed(row: RowDefinition): Effect {
  const { WHAT = "", WHEN_TO_USE = "", TESTS = "" } = parseDocBlock(row.content).labels;
  const request = requestOf(row);
  const [, description = WHEN_TO_USE, path = request.path] =
    /^(?:Deprecated\. )?(.*?) ?Calls [A-Z]+ (\S+?)(?: \(.*\))?\.$/s.exec(WHEN_TO_USE) ?? [];
  const provider = row.provider.replace(/[^a-z\d]+/g, "_");
  const name = row.key.toLowerCase().replace(`${provider}_`, "");
  // Where the description had no summary, WHAT only repeats the name.
  const summary = wordsOf(WHAT).join() === wordsOf(name).join() ? "" : WHAT;
  return effectOfEvidence({
    ...request,
    path,
    name,
    summary,
    description,
    statuses: /\d{3}/.exec(TESTS) ?? [],
  });
}
