import {
  Composer,
  type CST,
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  isScalar,
  Lexer,
  LineCounter,
  Parser,
  type Scalar,
  visit,
} from "yaml";
import { type Json, parseNumber } from "../../kernel/json.js";
import { spend } from "../../kernel/metering/meter.js";
import { CHARACTERS_PER_TOKEN, NO_LIMIT, type WorkLimit } from "./work-limit.js";

/** `spelled` is the same document with values such as `1.10` left as text. It is absent if there are none. */
type Reading = { value: Json; spelled?: Json };

const TOKENS_AT_ONCE = 200;
/** Tokens that start with these make a collection, an item or a mistake, and so take the memory of several tokens. */
const WEIGHTS = new Map(
  Object.entries({ "{": 7, "[": 7, "}": 3, "]": 3, ",": 3, "-": 4, "?": 4, ":": 3, "&": 4, "!": 4, "*": 4 }),
);

const isRespelled = (value: unknown, source: string | undefined): boolean =>
  value !== null && typeof value !== "string" && String(value) !== source;

export async function readYaml(text: string, limit = NO_LIMIT): Promise<Reading> {
  const document = await composeYaml(text, limit);
  await limit.hold(await limit.run(() => aliasedNodes(document)));
  return limit.run(() => readDocument(document));
}

/** The first document. Its tokens take most of the memory, and are not kept. */
async function composeYaml(text: string, limit: WorkLimit): Promise<Document> {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const source of new Lexer().lex(text)) {
    tokens.push(...parser.next(source));
    count += WEIGHTS.get(source.charAt(0)) ?? 1;
    if (count < TOKENS_AT_ONCE) continue;
    await limit.hold(count);
    count = 0;
  }
  tokens.push(...parser.end());
  await limit.hold(count);
  const composer = new Composer({
    intAsBigInt: true,
    merge: true,
    uniqueKeys: false,
    // Whatever version the file declares, dates and `no` stay text, as OpenAPI asks.
    schema: "core",
    resolveKnownTags: false,
    logLevel: "silent",
  });
  // It makes an Error of every mistake, and their stacks would take more memory than all the rest.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  let document: Document;
  try {
    document = composer.compose(tokens, true, text.length).next().value as Document;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
  const [error] = document.errors;
  if (!error) return document;
  const { line, col } = lines.linePos(error.pos[0]);
  throw new Error(`${error.message} at line ${line}, column ${col}`);
}

/** How many nodes the aliases stand for. A merge copies them, and so does writing a row. */
function aliasedNodes(document: Document): number {
  const sizes = new Map<string, number>();
  let [aliases, aliased] = [0, 0];
  function sizeOf(node: unknown): number {
    if (isAlias(node)) {
      // Finding an anchor goes through the earlier anchors and aliases.
      spend(++aliases + sizes.size);
      const size = sizes.get(node.source) ?? 0;
      aliased += size;
      return size;
    }
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return 0;
    let size = 1 + (isScalar(node) ? (node.source ?? "").length / CHARACTERS_PER_TOKEN : 0);
    if (isCollection(node)) for (const item of node.items) size += sizeOf(item);
    if (node.anchor) sizes.set(node.anchor, size);
    return size;
  }
  sizeOf(document.contents);
  return aliased;
}

function readDocument(document: Document): Reading {
  const respelled: Scalar[] = [];
  visit(document, {
    Scalar(key, scalar) {
      if (typeof scalar.value === "bigint") scalar.value = parseNumber(scalar.value.toString());
      if (key !== "key" && isRespelled(scalar.value, scalar.source)) respelled.push(scalar);
    },
  });
  // An alias is shared and not copied, so a high limit is safe, and real descriptions need it.
  const toJson = (): Json => document.toJS({ maxAliasCount: 100_000 }) as Json;
  const value = toJson();
  for (const scalar of respelled) scalar.value = scalar.source;
  return { value, spelled: respelled.length > 0 ? toJson() : undefined };
}
