// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell variables and vault names

import { convertCurl } from "../../src/features/import/curl/convert.js";
import { Scope } from "../../src/kernel/authority/scope.js";
import { compileCheck } from "../../src/kernel/checks.js";
import { describeArguments, schemaOfArgs } from "../../src/kernel/syntax/args-line.js";
import { splitBody } from "../../src/kernel/syntax/body.js";
import { exampleOf, expectationsOf, oneLine, parseDocBlock } from "../../src/kernel/syntax/doc-block.js";
import { checkFlow } from "../../src/kernel/syntax/flow/check.js";
import { parseFlow } from "../../src/kernel/syntax/flow/parse.js";
import { readTurn } from "../../src/kernel/syntax/model-turn.js";
import { parsePlan, slotsOfPlan } from "../../src/kernel/syntax/plan.js";
import { scanTags } from "../../src/kernel/syntax/tags.js";

const plan = (row, rest = "") =>
  slotsOfPlan(parsePlan({ auth: null, server: null, ...row }, { rest, labels: {} }));
const TWO_ARGUMENTS = schemaOfArgs("$1 = first (optional). $2 = second (optional)");
const TAGS = 'Do it. [ECHO]a\\|b|c[/ECHO] `[A]x[/A]`\n```js\n[B]y[/B]\n```\n[C]{"a":1}[/C]\n';

function readBlock(text) {
  const block = parseDocBlock(text);
  return [exampleOf(block), expectationsOf(block), oneLine(block.labels.WHAT)];
}

/** Each parser of ours, and then inputs that it accepts. */
export const PARSERS = {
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
  scope: [(text) => new Scope(text), "read rows:A_B, C pfx:D_ provider:e ontology:f"],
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
};
