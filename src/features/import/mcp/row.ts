import { isJsonObject, type JsonObject, member, objectOr, stringsOf } from "../../../kernel/json.js";
import { OVER_BUDGET, within } from "../../../kernel/metering/meter.js";
import type { Effect, InputSchema, RowDraft } from "../../../kernel/row.js";
import { givenSchema } from "../../../kernel/rows/input-schema.js";
import { offerOf } from "../../../kernel/syntax/mcp-offers.js";
import { writeDocBlock } from "../doc-block.js";
import { fits } from "../example/fits.js";
import { exampleFor } from "../example/value.js";
import { jobOf } from "../naming.js";
import { outputOfTool } from "../output-schema.js";
import { References } from "../references.js";
import { SchemaReader } from "../schema/read.js";
import { propertyOf, type Schema, viewOf } from "../schema/schema.js";
import { asSentence, plainText, sentencesOf, shorten, visibleJson, wordsOf } from "../text.js";
import { loosen } from "./loosen.js";
import type { Tool, Upstream } from "./upstream.js";

const DEFAULT_TIMEOUT_MS = 300_000;
const MOST_WHEN_CHARS = 240;
const EXAMPLE_CHARS = 400;
const MOST_STEPS = 5_000_000;
const LOCATION = new URL("https://tool.invalid/");

/**
 * @reference format Imported MCP tools
 * | Field of the row | Comes from |
 * |---|---|
 * | `key` | The server's name and the tool's, as in `FILES_READ_FILE`. One that is taken or past 48 characters ends in a digest. The servers `work` and `3d` give `WORKAPI_` and `API_3D_` |
 * | `effect` | `read` with `readOnlyHint`, `write` with `destructiveHint: false`, and otherwise `destructive` |
 * | `tier` | `standard`, or `deep` for a deprecated tool |
 * | `input_schema` | The tool's schema and whole description, loosened where validators disagree. The tool enforces its own formats and conditions, and applies its own defaults |
 * | `timeout_ms` | 300,000 by default |
 *
 * Unicode tag characters and runs of invisible characters are left out, since a model reads them and you cannot. A tool
 * with them in its name is skipped.
 */

/** One tool's row. Throws the reason when there can be none. */
export async function rowOf(
  upstream: Upstream,
  key: string,
  listed: Tool,
  effect: Effect,
): Promise<RowDraft> {
  const tool = visibleJson(listed) as Tool;
  if (tool.name !== listed.name) throw new Error("Its name holds invisible characters.");
  const { name: provider, server, auth, tier, ontology, timeout_ms = DEFAULT_TIMEOUT_MS } = upstream;
  if (tool.name !== tool.name.trim()) throw new Error("Its name starts or ends with white space.");
  const original = tool.inputSchema ?? {};
  if (!isJsonObject(original) || !stringsOf(original.type ?? "object").includes("object"))
    throw new Error("Its inputSchema does not describe an object.");
  const schema = await argumentsOf(original);
  const read = await readSchema(schema);
  const example = await exampleArguments(original, read);
  const rank = (name: string): number =>
    schema.required?.includes(name) ? 0 : member(example, name) === undefined ? 2 : 1;
  const order = schema["x-arg-order"].toSorted((first, second) => rank(first) - rank(second));
  const list = bounded(() =>
    order.map((name) => {
      const property = propertyOf(read, name) ?? {};
      return {
        name: name.replace(/[\s\p{Cc}]+/gu, " "),
        schema: property,
        required: rank(name) === 0,
        prose: plainText(viewOf(property).notes?.description ?? ""),
        example: member(example, name),
      };
    }),
  );
  const [description = ""] = stringsOf(tool.description);
  const { what, when } = purposeOf(provider, tool, description);
  return {
    key,
    type: "mcp",
    target: tool.name,
    content: writeDocBlock({
      key,
      what,
      when,
      list,
      tests: "the tool answers without an error.",
    }).toWellFormed(),
    server,
    auth,
    // The full description goes in the schema, where DIR_GET shows it, search results omit it, and it cannot
    // forge a label.
    input_schema: {
      ...schema,
      ...(description && { description }),
      ...(tool._meta && { "x-asks-user": true }),
      "x-arg-order": order,
    },
    output_schema: outputOfTool(tool.outputSchema),
    ontology: ontology ?? ontologyOf(provider, tool, what),
    provider,
    tier:
      tier ?? (/^\W*deprecated\b/i.test(what) || /\bDEPRECATED\b/.test(description) ? "deep" : "standard"),
    effect,
    timeout_ms,
    machine: upstream.machine,
  };
}

async function argumentsOf(original: JsonObject): Promise<InputSchema> {
  const schema = await givenSchema({ ...bounded(() => loosen(original)), type: "object" }, "");
  const properties = Object.entries(schema.properties).map(([name, property]) => [
    name,
    property.default === undefined ? property : { ...property, "x-in": "tool" },
  ]);
  // JSON Schema allows extra properties by default, but a row refuses them unless it says so.
  return { additionalProperties: true, ...schema, properties: Object.fromEntries(properties) };
}

function purposeOf(provider: string, tool: Tool, description: string): { what: string; when: string } {
  if (offerOf(tool.name) === "instructions")
    return {
      what: `Read the instructions of ${plainText(provider)}.`,
      when: "Before you first use its tools.",
    };
  const [title = ""] = stringsOf(tool.title ?? objectOr(tool.annotations).title);
  const spelled = wordsOf(tool.name)
    .join(" ")
    .replace(/^./, (letter) => letter.toUpperCase());
  const [what = plainText(title) || spelled || "Call a tool", ...more] = sentencesOf(plainText(description));
  const details = shorten(more.join(" "), MOST_WHEN_CHARS);
  const isWhole = [shorten(what, 160), details].join(" ").trim() === description.replace(/\s+/g, " ").trim();
  const when = [
    asSentence(details),
    `Calls ${shorten(plainText(tool.name), 80)} (${plainText(provider)}).`,
    description && !isWhole ? "DIR_GET has the whole description." : "",
  ];
  return { what, when: when.filter(Boolean).join(" ") };
}

function ontologyOf(provider: string, { name }: Tool, what: string): string {
  const job = jobOf([
    [wordsOf(name), 3],
    [wordsOf(provider), 2],
    [wordsOf(what), 1],
  ]);
  return job ?? (wordsOf(provider).join("-").slice(0, 64) || "general");
}

/** An upstream chooses the schema, and parts that refer to each other multiply the work of reading it. */
function bounded<Result>(work: () => Result): Result {
  const result = within({ steps: MOST_STEPS, countsRisks: false }, work);
  if (result === OVER_BUDGET) throw new Error("Its inputSchema is too intricate to read.");
  return result;
}

/** Nothing is ever fetched: a reference that leads out of the schema throws. */
async function readSchema(root: JsonObject): Promise<Schema> {
  const refs = new References(LOCATION, root, () => Promise.reject(new Error("it is not in the schema")));
  await refs.load(root);
  return bounded(() => new SchemaReader(refs).read(root));
}

/** The fewest arguments that make a call. The tool's own schema knows more, such as formats, where it can be read. */
async function exampleArguments(original: JsonObject, loosened: Schema): Promise<JsonObject> {
  const make = (schema: Schema): JsonObject => {
    const options = { name: "arguments", hints: [], maxChars: EXAMPLE_CHARS };
    let example = objectOr(exampleFor({ ...schema, type: ["object"] }, options));
    for (const name of Object.keys(example)) {
      const { [name]: _, ...fewer } = example;
      if (fits(schema, fewer)) example = fewer;
    }
    return example;
  };
  const own = await readSchema(original).catch(() => undefined);
  return bounded(() => {
    const exact = own && make(own);
    return exact && fits(loosened, exact) ? exact : make(loosened);
  });
}
