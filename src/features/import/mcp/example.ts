import type { JsonObject } from "../../../kernel/json.js";
import { fits } from "../example/fits.js";
import { exampleFor } from "../example/value.js";
import { objectOr } from "../loose.js";
import { References } from "../references.js";
import { SchemaReader } from "../schema/read.js";
import type { Schema } from "../schema/schema.js";

const EXAMPLE_CHARS = 400;
const LOCATION = new URL("https://tool.invalid/");

/** Nothing is ever fetched: a reference that leads out of the schema throws. */
export async function readSchema(root: JsonObject): Promise<Schema> {
  const refs = new References(LOCATION, root, () => Promise.reject(new Error("it is not in the schema")));
  await refs.load(root);
  return new SchemaReader(refs).read(root);
}

/** The fewest arguments that make a call. The tool's own schema knows more, such as formats, where it can be read. */
export async function exampleArguments(original: JsonObject, loosened: Schema): Promise<JsonObject> {
  const make = (schema: Schema): JsonObject => {
    const wish = { name: "arguments", hints: [], room: EXAMPLE_CHARS };
    let example = objectOr(exampleFor({ ...schema, type: ["object"] }, wish));
    for (const name of Object.keys(example)) {
      const { [name]: _, ...fewer } = example;
      if (fits(schema, fewer)) example = fewer;
    }
    return example;
  };
  const exact = await readSchema(original).then(make, () => undefined);
  return exact && fits(loosened, exact) ? exact : make(loosened);
}
