// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is a client's variable

/** Neither `String` nor `Number` can convert it. */
const NOT_TEXT = { toString: 1 };
const HASH = "a".repeat(40);
const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
const steps = Array.from({ length: 20_000 }, (_, index) => `s${index}`);

/** Inputs that once crashed or held a parser, by its name. */
export const FOUND = {
  "call without a key": { "an object as the token": { key: "ECHO", capability_token: NOT_TEXT } },
  "MCP call": {
    "an object as the key": {
      ...{ jsonrpc: "2.0", id: 1, method: "tools/call" },
      params: { name: "DISPATCH_ALLOWED", arguments: { key: NOT_TEXT } },
    },
  },
  "row's definition": {
    "an object as a header's name": {
      type: "http",
      target: "GET https://h.test/",
      content: "# WHAT: It.",
      input_schema: { properties: { a: { "x-in": "header", "x-name": NOT_TEXT } } },
    },
  },
  "URI template": { "many ways to divide a URI": `a://{b}-{c}-{d}-{e}-{f}/g\na://${"-".repeat(2000)}` },
  "request to a machine": { "an object as the operation": { operation: NOT_TEXT } },
  "audit export": {
    "a payload with no number": [{ salt: "a".repeat(32), input: "b", output: null, c: 1 }],
    "an object as the number": [{ seq: NOT_TEXT, salt: "a" }],
  },
  OpenAPI: {
    "an object as the version": { openapi: NOT_TEXT },
    "deep nesting": `{"openapi":"3.2.0","paths":${nested(20_000)}}`,
  },
  "MCP tool": {
    "many parts that refer to the whole": {
      inputSchema: {
        properties: { a: { $ref: "#/$defs/b" } },
        required: ["a"],
        $defs: {
          b: { allOf: Array(2000).fill({ properties: { c: { $ref: "#/$defs/b" } }, required: ["c"] }) },
        },
      },
    },
  },
  "typed MCP server": {
    "many pairs in pairs": `a ${"b=".repeat(50_000)}c\nD=${"e=".repeat(50_000)}f`,
    "a very long host": `https://${"a".repeat(20_000)}A.test/`,
  },
  "notification target": { "many spaces": `mail to=${" ".repeat(400_000)}a` },
  "VS Code's entry": {
    "an object as the address": { url: NOT_TEXT },
    "a variable that every object has": { command: "a", args: ["${constructor}"] },
  },
  "Claude Code's rules": { "an object as a matcher": { hooks: { Elicitation: [{ matcher: NOT_TEXT }] } } },
  "Gemini's policy": { "a table as the priority": "[[rule]]\npriority = { toString = 1 }" },
  "opencode's rules": {
    "a very long name": { permission: { ["?}".repeat(200_000)]: "ask" } },
    "many stars": { permission: { [`?${"*".repeat(40)}b`]: "ask" } },
  },
  "Claude Code's output": { "a deeply nested event": nested(200) },
  "package.json": { "many braces": { workspaces: ["{a,b}".repeat(50)], scripts: { test: "jest" } } },
  "pnpm-workspace.yaml": { "many errors": `packages:\n${"  - '!b".repeat(57_000)}` },
  "tox.ini": { "a value of many lines": `[pytest]\na${" = b\n ".repeat(66_000)}` },
  "size in a flag": { "more digits than a number holds": "9".repeat(400), "too many terabytes": "8192T" },
  "size in a form": { "an endless number": "1e500" },
  "Set-Cookie": { "a comma in a value": "a=b=1,c=2" },
  "git's list of links": {
    "a very long target": `120000 blob ${HASH}\ta\0\n\n\n${HASH}\n${"b/".repeat(200_000)}`,
  },
  "git's lists of files": {
    "names that differ in a byte that is not UTF-8": Buffer.from("a\xe8\0a\xe9", "latin1"),
    "a name that starts with a byte order mark": "\ufeffa",
  },
  "git's author": { "a line separator in the name": "A\u2028B\na@h.test" },
  "git's paths of LFS pointers": { "lines that end in CRLF": "\r\0a\0b" },
  "request for a page of a backup": { "what is not JSON": "{", "no table": { snapshot: "s" } },
  "page of a restore": {
    "a short row": { restore: "r", table: { name: "notes", columns: ["id"] }, at: 1, rows: [[]] },
    "an unknown column": { restore: "r", table: { name: "notes", columns: ["a"] }, at: 1, rows: [[1]] },
  },
  "Worker's page of rows": {
    "an answer that is cut off": '{"ok":true,"rows":[[',
    "a short row": { ok: true, rows: [[1]] },
  },
  "Worker's part of a text": { "no text": { ok: true, more: false } },
  Makefile: {
    "a variable that names itself": `A = ${"$(A) ".repeat(1300)}\ntest:\n\t$(A)\n`,
    "many steps": `test: ${steps.join(" ")}\n${steps.join(":\n")}:\n`,
  },
};
