// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell variables and vault names

import assert from "node:assert/strict";
import { partOf, signatureOf } from "../../../src/features/directory/signature.js";
import { TypeWriter } from "../../../src/features/directory/type-writer.js";
import { convertCurl } from "../../../src/features/import/curl/convert.js";
import { rowOf } from "../../../src/features/import/mcp/row.js";
import { readTypedServer } from "../../../src/features/import/mcp/typed-server.js";
import { outputOfTool } from "../../../src/features/import/output-schema.js";
import { blockOfScript } from "../../../src/features/scripts/block.js";
import { compileCheck } from "../../../src/kernel/checks.js";
import { isJsonObject, parseJson, stringifyJson } from "../../../src/kernel/json.js";
import { describeArguments, schemaOfArgs } from "../../../src/kernel/syntax/args-line.js";
import { splitBody } from "../../../src/kernel/syntax/body.js";
import { itemsIn } from "../../../src/kernel/syntax/data-items.js";
import { exampleOf, expectationsOf, oneLine, parseDocBlock } from "../../../src/kernel/syntax/doc-block.js";
import { checkFlow } from "../../../src/kernel/syntax/flow/check.js";
import { parseFlow } from "../../../src/kernel/syntax/flow/parse.js";
import { confinementOf, parseMcpServer } from "../../../src/kernel/syntax/mcp-server.js";
import { modelText, parseModel } from "../../../src/kernel/syntax/model.js";
import { readTurn } from "../../../src/kernel/syntax/model-turn.js";
import { parsePlan, slotsOfPlan } from "../../../src/kernel/syntax/plan.js";
import { scanTags } from "../../../src/kernel/syntax/tags.js";
import { convert, describeApi, jsonBody } from "../openapi.js";

const plan = (row, rest = "") =>
  slotsOfPlan(parsePlan({ auth: null, server: null, ...row }, { rest, labels: {} }));
const TWO_ARGUMENTS = schemaOfArgs("$1 = first (optional). $2 = second (optional)");
const TAGS = 'Do it. [ECHO]a\\|b|c[/ECHO] `[A]x[/A]`\n```js\n[B]y[/B]\n```\n[C]{"a":1}[/C]\n';

function readBlock(text) {
  const block = parseDocBlock(text);
  return [exampleOf(block), expectationsOf(block), oneLine(block.labels.WHAT)];
}

const SHAPE = {
  type: "object",
  required: ["id"],
  properties: {
    id: { type: ["integer", "null"], minimum: 2, default: 3, format: "id", description: "Its id." },
    state: { enum: ["open", 1], nullable: true },
    tags: {
      type: "array",
      prefixItems: [{ const: "a" }],
      items: { type: "string", pattern: "^[a-z]{2,5}$" },
    },
    owner: { $ref: "#/$defs/user" },
    either: { oneOf: [{ $ref: "#/$defs/user" }, { additionalProperties: { type: "number" } }] },
  },
  $defs: { user: { allOf: [{ properties: { boss: { $ref: "#/$defs/user" } } }, { required: ["boss"] }] } },
};

function readShape(text) {
  const output_schema = stringifyJson(outputOfTool(parseJson(text)) ?? {});
  const input_schema = '{"type":"object","properties":{},"x-arg-order":[]}';
  const record = { key: "A", content: "# WHAT: It.", input_schema, output_schema, server: null };
  const writer = new TypeWriter();
  const written = writer.finish([signatureOf(record, writer)]) + partOf(record, "result");
  assert(written.isWellFormed() && !written.includes("\0"));
}

function saveScript(text) {
  const input = parseJson(text);
  if (!isJsonObject(input)) return;
  const block = parseDocBlock(
    blockOfScript("A", "It.", "ever.", { code: "return {a, b}", input, result: input }),
  );
  assert.deepEqual(schemaOfArgs(block.labels.ARGS)["x-arg-order"], Object.keys(input));
  return Promise.all(expectationsOf(block).map(compileCheck));
}

const API = describeApi(
  {
    "/things/{id}": {
      parameters: [{ name: "id", in: "path", required: true, style: "label", schema: { type: "string" } }],
      query: {
        operationId: "findThings",
        tags: ["things"],
        requestBody: jsonBody({ $ref: "#/$defs/user" }, { examples: { one: { dataValue: { a: 1 } } } }),
        responses: { 200: { headers: { Link: {} }, ...jsonBody(SHAPE, { example: { more: [1] } }) } },
      },
      additionalOperations: {
        COPY: {
          parameters: [
            {
              name: "q",
              in: "querystring",
              content: { "application/x-www-form-urlencoded": { schema: SHAPE } },
            },
            { name: "c", in: "cookie", style: "cookie", explode: true, schema: { type: "string" } },
          ],
          responses: { default: { content: { "application/jsonl": { itemSchema: { type: "object" } } } } },
        },
      },
    },
  },
  {
    openapi: "3.2.0",
    $self: "https://shop.example/api.json",
    $defs: SHAPE.$defs,
    servers: [{ url: "https://{host}/v1", variables: { host: { default: "shop.example" } } }],
    security: [{ key: [] }],
    components: { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } },
  },
);

/** An import skips an operation or a tool with the reason that stopped it, which must not be one of these. */
const ENGINE_ERROR = /Cannot (?:read|convert|use)|is not (?:a function|iterable)|call stack/;

const readTool = (text) =>
  rowOf({ name: "a", server: {} }, "A_B", { ...parseJson(text), name: "b" }, "read").catch(({ message }) =>
    assert.doesNotMatch(message, ENGINE_ERROR),
  );

async function readApi(text) {
  const check = ({ skipped = [] }) => assert.doesNotMatch(stringifyJson(skipped), ENGINE_ERROR);
  await convert(text).then(check, (error) => {
    check(error.details ?? {});
    throw error;
  });
}

/** What a row is written in, or imported from. */
export const ROWS = {
  block: [
    readBlock,
    '# WHAT: Say it.\n#   Twice.\n# ARGS: $1 = word\n# EX: [SAY]hi[/SAY]\n# TESTS: expect a == `1`\n["$1"]',
  ],
  tags: [(text) => scanTags(text, 50), TAGS],
  turn: [(text) => readTurn(text, 50), `[REASONING]why[/REASONING]\n${TAGS}[REPLY]so[/REPLY][DONE]ok[/DONE]`],
  body: [(text) => splitBody(text, 3), 'a\\|b|{"c":"|"}|d|e'],
  "ARGS line": [
    (text) => describeArguments(schemaOfArgs(text)),
    '$1 = file - its name (path). $2 = how many (integer, default 3). $3 = sort (one of a, b; optional), $4+ = rest (default "x")',
  ],
  "URL template": [
    (target) => plan({ type: "http", target }),
    "GET https://h.test:8/a/$1/b.$2?q=$3&k=${KEY}&d=$$",
  ],
  "body template": [
    (text) => plan({ type: "http", target: "POST http://h.test/" }, text),
    '{"a": [$1, "<$2>\\n", 1.5], "b": {"c": "$KEY"}}',
    "a=$1&b=$2+",
  ],
  command: [(text) => plan({ type: "fn", target: "exec" }, text), '["A=$KEY", "git", "log", "--", "$1"]'],
  auth: [
    (auth) => plan({ type: "http", target: "GET http://h.test/", auth }),
    'headers:{"X-Key":"a $KEY"}',
    "bearer:KEY",
    "query:key=$KEY",
  ],
  flow: [
    (text) => checkFlow(parseFlow(text, 1), 1, () => TWO_ARGUMENTS),
    'A: $1 | "t>o" => x\n# note\n{ B: $PREV | A: $x.a[0] } > JSON: a.b > EACH: A: $PREV\nMERGE: a=$x, b=$1\n?: A: 1 > B: one | A: two',
  ],
  check: [
    async (text) => (await compileCheck(text))({ a: [{ b: "text" }] }),
    'not contains "a\\"b"',
    "matches /^(a|b)+[c-d]{2}$/i",
    "length(a[?b == 'x' && !c].b) >= `1`",
  ],
  curl: [
    (text) => convertCurl(text, { key: "K" }),
    `curl -X POST 'https://h.test/v1/{id}?a=1' \\\n -H "Authorization: Bearer $KEY" --json '{"a":[1,"<b>"]}'`,
    `curl h.test/a -u me:pw -b 'a=b; c=d' -d a=1 --data-urlencode $'b=\\x41'`,
  ],
  model: [
    (text) => assert.deepEqual(parseModel(modelText(parseModel(text))), parseModel(text)),
    "openai-compatible/a/b:1 url=https://h.test/v1 key=KEY calls=tags",
  ],
  "MCP server": [
    (text) => [confinementOf(parseJson(text)), parseMcpServer(parseJson(text), null)],
    { command: "sh", args: ["$KEY"], env: { A: "${B}c" }, sandbox: { folders: ["/a"], network: false } },
    { url: "https://h.test/mcp?k=$KEY", transport: "sse", headers: { A: "b $KEY" }, idle_seconds: 5 },
  ],
  "typed MCP server": [
    (text) => {
      const [address, ...settings] = text.split("\n");
      return readTypedServer({ name: "a", address, settings: settings.join("\n") }, ["A_KEY"]);
    },
    "npx -y 'a b' --token=sk-12345678901234567890 ${KEY}\nexport API_KEY=\"abc123\"\n# note\nB=$KEY",
    "https://h.test/a%20b/mcp?api_key=abc123&b=${KEY}\nAuthorization: Bearer abc123",
  ],
  "file of rows": [
    // The YAML library takes time by the square of the keys, which the server meters.
    (text) => itemsIn(text.slice(0, 30_000), "rows.yaml", { wrapper: "rows" }),
    "rows:\n  - &a\n    key: A\n    content: |\n      # WHAT: It.\n  - {<<: *a, key: B, n: 0x10}\n---\nkey: C\n",
    '// note\n[{"key": "A", /* b */ "n": [12345678901234567890]},]',
  ],
  "MCP tool": [
    readTool,
    { title: "B", description: "Does b. Twice.", inputSchema: SHAPE, annotations: { title: "b" } },
  ],
  "result shape": [readShape, SHAPE],
  "saved script's input": [saveScript, { a: "x|y", b: [{ c: 1 }], "c-d": null, e: "two\nlines", f: 1.5 }],
  OpenAPI: [readApi, API],
  "OpenAPI in YAML": [
    readApi,
    "openapi: 3.2.0\nservers: [{url: 'https://h.test'}]\npaths:\n  /a/{b}:\n    get: &c\n      parameters:\n      - {name: b, in: path, schema: {type: string, enum: [010]}}\n    query: {<<: *c}\n",
  ],
};
