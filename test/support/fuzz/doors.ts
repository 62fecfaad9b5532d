// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is a script's source

import assert from "node:assert/strict";
import { GrammarError } from "../../../src/kernel/errors.js";
import { stringifyJson } from "../../../src/kernel/json.js";

/** A refusal is thrown as the parsers throw theirs, and a failure of the server is a fault. */
function judged({ http: { status, text } }) {
  assert(status !== 500 && !/"error":"internal"|"code":-32603/.test(text), text);
  if (status >= 400 || /"isError":true|"error":\{"code"/.test(text))
    throw new GrammarError("invalid", text, "");
}

const JSON_TYPE = { "content-type": "application/json" };
const FORM_TYPE = { "content-type": "application/x-www-form-urlencoded" };
const MCP = { ...JSON_TYPE, accept: "application/json, text/event-stream" };

const posted =
  (path, headers) =>
  async (text, { server }) =>
    judged(await server.request("POST", path, text, headers));
const called =
  (key, argsOf) =>
  async (text, { server }) =>
    judged(await server.dispatch({ key, args: argsOf(text) }));
const argumentsOf = (key) => (text, fixture) =>
  posted("/api/dispatch", JSON_TYPE)(`{"key":"${key}","args":${text}}`, fixture);
/** What `fetch` would send, and the server's HTTP parser would let through. */
const asHeader = (text) => text.replace(/[^ -~]/g, "").slice(0, 8000);

async function sendHeaders(text, { server }) {
  const [cookie, authorization = ""] = text.split("\n").map(asHeader);
  const headers = { cookie, "x-session-proof": "a" };
  const answers = [
    await server.keyless.get("/api/directory/ECHO", headers),
    await server.keyless.request("POST", "/oauth/revoke", "token=a", { ...FORM_TYPE, authorization }),
  ];
  for (const { http } of answers) assert(http.status < 500, http.text);
}

async function sendWithoutKey(text, { server }) {
  const { http } = await server.keyless.request("POST", "/api/dispatch", text, JSON_TYPE);
  assert(http.status >= 400 && http.status < 500, http.text);
}

async function filterList(text, fixture) {
  const query = encodeURI(text.slice(0, 1000).toWellFormed());
  await posted(`/api/mcp?${query}`, MCP)('{"jsonrpc":"2.0","id":1,"method":"ping"}', fixture);
}

const message = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const NEW_REVISION = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "ECHO" };

/** What a running server reads. None of these can make it call another address. */
export const DOORS = {
  "call without a key": [
    sendWithoutKey,
    { key: "ECHO", capability_token: "gt_a", lease_token: "b", args: ["c"] },
  ],
  "cookie and Basic header": [sendHeaders, 'a=b; grammar_session="c%20d.e"; f\nBasic YSUyMGI6Yw=='],
  "OAuth token request": [
    async (text, { server }) => {
      const { http, error } = await server.keyless.request("POST", "/oauth/token", text, FORM_TYPE);
      assert(http.status >= 400 && http.status < 500 && error, http.text);
    },
    "grant_type=authorization_code&code=a&code_verifier=b&client_id=c&redirect_uri=app%3A%2Fd",
    "grant_type=refresh_token&refresh_token=a.b&resource=c",
  ],
  "MCP call": [
    posted("/api/mcp?allowed=row:ECHO", MCP),
    message("tools/call", {
      name: "ECHO",
      arguments: { text: "a" },
      _meta: { progressToken: 1, traceparent: "b" },
    }),
    message("tools/call", { name: "DISPATCH_ALLOWED", arguments: { key: "ECHO", args: { text: "a" } } }),
    message("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: { elicitation: {} },
      clientInfo: { name: "a", version: "1" },
    }),
  ],
  "MCP call of the new revision": [
    posted("/api/mcp", { ...MCP, ...NEW_REVISION }),
    message("tools/call", {
      name: "ECHO",
      arguments: { text: "a" },
      _meta: {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { elicitation: { form: {} } },
        "io.modelcontextprotocol/clientInfo": { name: "a", version: "1" },
      },
    }),
  ],
  "MCP address": [filterList, "tier=core,deep&row=ECHO&allowed=read except:row:A&all=1"],
  SQL: [
    called("D1_QUERY", (sql) => ({ sql })),
    "/* a */ with b(c) as (values (1), ('d;')) select c, x'00' from b -- e",
  ],
  script: [
    called("SCRIPT_RUN", (code) => ({ code, input: { a: [1] } })),
    '```js\nconst b = await call("ECHO", {text: `c${input.a}`});\nconsole.log(b);\nreturn {b, d: /e+/.test(b)};\n```',
    "async function main(input) { return input.a.map((b) => b * 2); }\nawait main(input);",
  ],
  "row's definition": [
    async (text, { server }) => {
      judged(await server.request("PUT", "/api/directory/FUZZED", text, JSON_TYPE));
      await server.result("DIR_GET", { key: "FUZZED", as: "typescript" });
      const list = stringifyJson(message("tools/list", {}));
      judged(await server.request("POST", "/api/mcp?row=FUZZED", list, MCP));
      await server.request("DELETE", "/api/directory/FUZZED");
    },
    {
      type: "http",
      target: "POST https://h.test/$1",
      content: "# WHAT: It.",
      input_schema: {
        type: "object",
        required: ["a"],
        properties: { a: { type: "string" }, b: { "x-in": "header", "x-name": "B", enum: ["c"] } },
      },
      output_schema: { items: { anyOf: [{ const: 1 }, { properties: { d: { $ref: "#" } } }] } },
    },
  ],
  "token's terms": [
    argumentsOf("TOKEN_MINT"),
    {
      scope: ["read", "except:provider:a"],
      approve: ["write", "pfx:A_"],
      ttl: 60,
      uses: 2,
      name: "b",
      rate: 5,
    },
  ],
};
