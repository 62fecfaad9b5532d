import { GrammarError, messageOf, quoted } from "../../../kernel/errors.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  objectOr,
  stringsOf,
  textOf,
} from "../../../kernel/json.js";
import { spend } from "../../../kernel/metering/meter.js";
import { methodNamed } from "../../../kernel/syntax/http-template.js";
import { PATH_PLACEHOLDER } from "../../../kernel/syntax/placement.js";
import { distinctKeys, jobOf } from "../naming.js";
import { parseDocument } from "../parse.js";
import { type Read, References } from "../references.js";
import { plainText, wordsOf } from "../text.js";
import type { WorkLimit } from "../work-limit.js";

export interface Description {
  location: URL;
  root: JsonObject;
  refs: References;
  title: string;
  isSwagger: boolean;
}

export interface Operation {
  /** Spelled as it is sent in a request. */
  method: string;
  path: string;
  pathItem: JsonObject;
  definition: JsonObject;
}

export type Warning = { item: string; reason: string };

/** Tells the user of something that a row does not do as its description says. */
export type Warn = (reason: string) => void;

/** `key` is the one that its row would have. It is unknown when the definition could not be read at all. */
export type Skipped = { item: string; reason: string; key?: string };

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const PATH_ITEM_FIELD = /^(?:summary|description|servers|parameters|additionalOperations|x-.*)$/;
const WHAT_TO_GIVE = "Give an OpenAPI 2.0 to 3.2 description, in JSON or YAML.";

export async function loadDescription(location: URL, read: Read, limit: WorkLimit): Promise<Description> {
  const name = quoted(location.pathname.split("/").at(-1) || location.host);
  const refuse = (problem: string, fix = WHAT_TO_GIVE): never => {
    throw new GrammarError("invalid", `${name} ${problem}.`, fix);
  };
  const bytes = await read(location);
  const start = Buffer.from(bytes.subarray(0, 100)).toString("latin1");
  if (start.startsWith("\x1f\x8b") || start.startsWith("PK\x03")) {
    refuse("is an archive", "Unpack it, and give the description's main file.");
  }
  if (/^\s*<(?:!doctype|html)/i.test(start)) {
    refuse(
      "is a web page",
      "Give the JSON or YAML file that the page shows, often linked as raw or openapi.json.",
    );
  }
  if (/^(?:\xef\xbb\xbf)?\s*```/.test(start))
    refuse("starts with a Markdown code fence", "Remove the lines of backticks around the description.");
  const root = await parseDocument(bytes, limit).catch((error) =>
    refuse(`is neither JSON nor YAML: ${messageOf(error)}`, `Correct the file. ${WHAT_TO_GIVE}`),
  );
  const version = isJsonObject(root) ? (root.openapi ?? root.swagger) : undefined;
  if (!isJsonObject(root) || version === undefined) {
    return refuse('is not an API description: it has no "openapi" or "swagger" field');
  }
  if (!/^[23](?:\.|$)/.test(textOf(version)))
    refuse(`is of version ${quoted(textOf(version))}, which cannot be read`);
  const refs = new References(location, root, async (file, isOptional) =>
    parseDocument(await read(file, isOptional), limit),
  );
  await refs.load(
    [root.paths, root.info, root.servers, root.securityDefinitions].map((part) => part ?? null),
  );
  await refs.load(
    isJsonObject(root.components) && !root.components.$ref
      ? root.components.securitySchemes
      : root.components,
  );
  await refs.loadResponseSchemas();
  const title = plainText(refs.text(objectOr(refs.optional(root.info)).title));
  return { location, root, refs, title, isSwagger: textOf(version).startsWith("2") };
}

export const nameOf = ({ method, path }: Pick<Operation, "method" | "path">): string => `${method} ${path}`;

/** `unread` warns of the parts that look like operations but cannot become rows, such as webhooks. */
export function operationsOf({ root, refs }: Description): {
  operations: Operation[];
  skipped: Skipped[];
  unread: Warning[];
} {
  const unread: Warning[] = [];
  const operations: Operation[] = [];
  const skipped: Skipped[] = [];
  const resolve = (item: string, node: Json | undefined): JsonObject | undefined => {
    try {
      const resolved = refs.resolve(node);
      if (isJsonObject(resolved)) return resolved;
      skipped.push({ item, reason: "Its definition is not an object." });
    } catch (error) {
      skipped.push({ item, reason: messageOf(error) });
    }
    return undefined;
  };
  for (const [path, node] of Object.entries(resolve("paths", root.paths ?? {}) ?? {})) {
    const pathItem = path.startsWith("x-") ? {} : (resolve(path, node) ?? {});
    const add = (method: string, operation: Json | undefined): void => {
      spend(1000);
      const definition = resolve(nameOf({ method, path }), operation);
      if (definition) operations.push({ method, path, pathItem, definition });
    };
    for (const [field, operation] of Object.entries(pathItem)) {
      if (METHODS.includes(field.toLowerCase())) add(field.toUpperCase(), operation);
      else if (isJsonObject(operation) && !PATH_ITEM_FIELD.test(field))
        unread.push({
          item: nameOf({ method: field, path }),
          reason:
            "It was left out: a path has no such field. Another method belongs in additionalOperations.",
        });
      else if (/^x-.*(?:any-method|additionalOperations)$/.test(field))
        unread.push({ item: path, reason: `The operations in the extension ${field} were left out.` });
    }
    const additional = resolve(`${path} additionalOperations`, pathItem.additionalOperations ?? {});
    for (const [written, operation] of Object.entries(additional ?? {}))
      add(methodNamed(written) ?? written, operation);
  }
  for (const name of Object.keys(objectOr(root.webhooks)))
    unread.push({ item: name, reason: "A webhook is a request that the API sends, so it has no row." });
  for (const path of Object.keys(objectOr(root["x-ms-paths"])))
    unread.push({ item: path, reason: "The operations in the extension x-ms-paths were left out." });
  return { operations, skipped, unread };
}

export function wordsOfOperation({ method, path, definition: { operationId } }: Operation): string[] {
  const words = typeof operationId === "string" ? wordsOf(operationId) : [];
  return words.length > 0 ? words : wordsOf(`${method} ${path.replace(PATH_PLACEHOLDER, " by $1 ")}`);
}

export const keysOf = (prefix: string, operations: Operation[]): Map<Operation, string> =>
  distinctKeys<Operation>(prefix, operations, { wordsOf: wordsOfOperation, identityOf: nameOf });

const FILLER = /^(?:api|apis|rest|default|controller|json|(?:v|api)?\d+)$/;

/** The job that an operation's words point to, or else its first tag, or else its first path segment. */
export function ontologyOf(operation: Operation): string {
  const tag = wordsOf(stringsOf(operation.definition.tags)[0] ?? "").filter((word) => !FILLER.test(word));
  const segments = operation.path.split("/").filter((segment) => !segment.includes("{"));
  const path = segments
    .map((segment) => wordsOf(segment).filter((word) => !FILLER.test(word)))
    .filter((words) => words.length > 0);
  const group = tag.length > 0 ? tag : (path[0] ?? []);
  const job = jobOf([
    [group, 3],
    [wordsOfOperation(operation), 2],
    [path.at(-1) ?? [], 1],
  ]);
  return job ?? (group.join("-") || "general").slice(0, 64);
}
