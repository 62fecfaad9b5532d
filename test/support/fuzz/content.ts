import assert from "node:assert/strict";
import { deflateSync, gzipSync } from "node:zlib";
import { InvalidArgumentError } from "commander";
import { namedValues } from "../../../src/doors/cli/pairs.js";
import { secondsOf, timeOf } from "../../../src/doors/cli/text.js";
import { fitsTemplate } from "../../../src/doors/mcp/uri-template.js";
import { divide } from "../../../src/features/articles/markdown/divide.js";
import { imagePaths } from "../../../src/features/articles/markdown/render.js";
import { noticeCall } from "../../../src/features/home/notices/target.js";
import { bytesIn } from "../../../src/features/tokens/commands/token.js";
import { allowanceIn } from "../../../src/features/tokens/pages/mint.js";
import { readQuery } from "../../../src/hosts/cloudflare/query/text.js";
import { createAddressPolicy } from "../../../src/hosts/shared/outbound/addresses.js";
import { decompress, sizeCap } from "../../../src/hosts/shared/outbound/body.js";
import { serverSettings, settingReader } from "../../../src/hosts/shared/settings.js";
import { ApprovalRule } from "../../../src/kernel/authority/approval-rule.js";
import { scopeText } from "../../../src/kernel/authority/presets.js";
import { Scope } from "../../../src/kernel/authority/scope.js";
import { parseJson, stringifyJson, tryParseJson } from "../../../src/kernel/json.js";
import { parseInTurns } from "../../../src/kernel/large-json.js";
import { DEFAULT_LIMITS } from "../../../src/kernel/limits.js";
import { resultOfBytes } from "../../../src/kernel/media.js";
import { readContents, writeContents } from "../../../src/kernel/search/index-format.js";
import { pack, unpack } from "../../../src/kernel/search/packing.js";
import { termsOf } from "../../../src/kernel/search/terms.js";
import { estimateTokens } from "../../../src/util/token-estimate.js";
import { joined } from "../markdown.js";
import { createRenderer } from "../rendering.js";

function readScope(text) {
  const { terms } = new Scope(text);
  assert.deepEqual(new Scope(terms).terms, terms);
  assert.deepEqual(new Scope(scopeText(terms)).terms.toSorted(), terms.toSorted());
}

function readApprovalRule(text) {
  const { stored, terms } = new ApprovalRule(text);
  assert.deepEqual(ApprovalRule.fromStored(stored).terms, terms);
}

function readSettings(text) {
  const given = new Map(text.split("\n").map((line) => [line.split(" ", 1)[0], line.replace(/^\S*/, "")]));
  const reader = settingReader((flag) => given.get(flag));
  const { limits, allowPrivate } = serverSettings(reader, {}, {});
  assert(Object.values(limits).every(Number.isSafeInteger));
  createAddressPolicy(allowPrivate)({ hostname: "10.0.0.1", port: 80 })?.("fd00::1");
}

/** Commander prints an option's refusal, so it is of Commander's type. */
function readTime(text) {
  try {
    assert(Number.isSafeInteger(secondsOf(text)) && timeOf(text));
  } catch (error) {
    if (!(error instanceof InvalidArgumentError)) throw error;
  }
}

async function readLargeJson(text) {
  const whole = tryParseJson(text);
  const giveWay = async () => {};
  const reading = parseInTurns(text, DEFAULT_LIMITS, { pieceChars: 8, keepText: true, giveWay });
  if (whole === undefined) return assert.rejects(reading, SyntaxError);
  assert.equal(stringifyJson(parseJson(stringifyJson(await reading))), stringifyJson(whole));
}

/** A stored copy is read only if its hashes match, so what varies is the text that was indexed. */
async function storeIndex(whole) {
  const text = whole.slice(0, 10_000);
  const summary = { key: "A", hash: "h", what: text, whenToUse: text.slice(1), provider: text };
  const numbers = Uint32Array.from(text, (char) => char.codePointAt(0) ** 3);
  const postings = termsOf(text).map((term, index) => [term, pack(numbers.subarray(index, index + 2))]);
  const written = writeContents({ summaries: [summary], lengths: pack(numbers), outdated: [text], postings });
  const read = await readContents([...written].join("").split("\n").slice(0, -1));
  assert.deepEqual({ ...read.summaries[0], ...summary }, read.summaries[0]);
  assert.deepEqual([unpack(read.lengths), read.outdated, [...read.postings]], [numbers, [text], postings]);
}

async function readMarkdown(text) {
  // As the server does, leave what is long to the tests of its cut-off.
  const pieces = divide(text.slice(0, 2000));
  assert.equal(joined(pieces), text.slice(0, 2000));
  const { blocks, footnotes } = await createRenderer().pageOf(pieces);
  for (const { html } of [...blocks, ...footnotes])
    assert.doesNotMatch(html, /<script|<\w+ onerror=|<a href="javascript:/);
  imagePaths(text.slice(0, 2000));
}

async function readAnswer(body, encoding) {
  const request = { url: new URL("https://h.test/"), signal: new AbortController().signal };
  const response = { status: 200, headers: { "content-encoding": encoding }, body };
  const unpacked = await decompress(response, request, sizeCap(100_000, "upstream_bytes"));
  return resultOfBytes(unpacked.body, "application/json; charset=utf-16le", DEFAULT_LIMITS);
}

async function readTarget(setting) {
  const input_schema = { "x-arg-order": ["to", "subject", "text"], required: ["to", "text"] };
  const find = async (key) => key === "MAIL" && { definition: { key, enabled: true, input_schema } };
  assert(
    Object.values((await noticeCall({ catalog: { find } }, setting))("It waits.").args).includes("It waits."),
  );
}

const WORDS = '"listHTTPServers" for Café_v2, 東京 and\nİstanbul 😀';
const ANSWER = Buffer.from('{"a":[1,"é"]}', "utf16le");

const assertBytes = (bytes) => assert(Number.isSafeInteger(bytes) && bytes >= 1, `${bytes} bytes`);

/** Settings, terms and texts. */
export const CONTENT = {
  "size in a flag": [(text) => assertBytes(bytesIn(text)), "50MB", "1.5 gib", "4096", "8000T"],
  "size in a form": [(text) => assertBytes(allowanceIn({ optional: () => text })), "500", "0.25", "1e9"],
  scope: [
    readScope,
    "read rows:A_B, C pfx:D_ provider:e ontology:f",
    "member article:a-b except:pfx:D_ decide:provider:e EXCEPT:row:A",
  ],
  "approval rule": [readApprovalRule, "write pfx:A_ except:rows:A_B,C provider:d", "destructive"],
  settings: [
    readSettings,
    "limit json_depth=5,request_bytes=1000\nretain-days 1.5\npublic-url https://h.test/a/\nlog-level INFO",
    "allow-private 10.0.0.0/8,[fd00::1]:80 a.test:8\nmodel openai/a\nmodel-url openai=https://h.test/v1",
    "embeddings https://h.test/v1\nembeddings-model a\nembeddings-key KEY\npublic-directory yes",
  ],
  "length of time": [readTime, "90m", "1.5 h", "99999w"],
  "notification target": [readTarget, "mail to=a@h.test subject=b c"],
  "URI template": [
    (text) => fitsTemplate(text.split("\n")[0], text.slice(text.indexOf("\n") + 1)),
    "a://{b}-{c}-{d}/{+e}/f{.g}{/h*}{?i,j}\na://1-2-3/4/5/f.6/7/8?i=9&j=0",
  ],
  "named value": [(text) => namedValues("--arg", text.split(" ")), 'a=b c:={"d":[1]}'],
  "large JSON": [
    readLargeJson,
    '{"a": [1, {"b": "c,]\\"", "a": [[], 12345678901234567890]}, -1e3], "d": {"e": null, "e": [true]}}',
    { a: [1, { b: "c", d: [[], 10n ** 20n] }], e: { f: null } },
  ],
  "stored index": [storeIndex, WORDS],
  tokenizer: [
    (text) => assert(estimateTokens(text) <= 3 * text.length && termsOf(text).every(Boolean)),
    WORDS,
  ],
  Markdown: [
    readMarkdown,
    "---\na: b\n---\n# A {#b}\n\nIt[^1] is $x^2$, [c][d] ![e](f%20g.png).\n\n[^1]: So[^1].\n\n[d]: h.md#i",
    "$$\n\\def\\a#1{\\frac{#1}{2}}\\a{b} \\begin{matrix}1&2\\end{matrix}\n$$\n\n```js\nlet a\n```\n\n> [!NOTE]\n> b",
    '::: tip\n1. [x] a\n\n| b |\n|-|\n| c |\n:::\n\n<img src="a.png" onerror="b"><a href="javascript:c">d</a>',
  ],
  "SQL on Cloudflare": [
    readQuery,
    "with a(b) as (values (1), ('c;''')) /* d */ select \"b\", max([b], `b`) from a -- e\n;",
  ],
  "gzip answer": [(bytes) => readAnswer(bytes, "gzip"), gzipSync(ANSWER)],
  "deflate answer": [(bytes) => readAnswer(bytes, "deflate"), deflateSync(ANSWER)],
  "plain answer": [(bytes) => readAnswer(bytes), ANSWER],
};
