import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { resolveSettings } from "../../src/hosts/node/settings.js";
import { agentRow, calling, childrenOf, MODEL_KEY, serverWithModel } from "../support/model.js";
import { block } from "../support/server.js";
import { storedText } from "../support/stored-text.js";
import { startUpstream } from "../support/upstream.js";

const ASK = { key: "ROUTER", body: "Say hello." };
const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key"];
const keysIn = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => KEY_HEADERS.includes(name)));

test.for([
  ["anthropic/claude-sonnet-4-5", "/v1/messages", { "x-api-key": MODEL_KEY }],
  ["openai/gpt-5", "/v1/responses", { authorization: `Bearer ${MODEL_KEY}` }],
  ["google/gemini-2.5-pro", "/v1/models/gemini-2.5-pro:generateContent", { "x-goog-api-key": MODEL_KEY }],
  ["ollama/llama3.2:3b", "/v1/chat/completions", {}],
  [
    "openai-compatible/org/m key=OPENAI_API_KEY",
    "/v1/chat/completions",
    { authorization: `Bearer ${MODEL_KEY}` },
  ],
])("%s calls rows natively, keeps its history and is counted", async ([model, path, keys]) => {
  const { server, requests, script } = await serverWithModel({ model });
  const content = block({ ARGS: "$1 = id (integer)" });
  await server.putRow({ key: "BY_ID", type: "fn", target: "echo", content });
  const calls = [
    ["ECHO", { text: "a | b" }],
    ["DISPATCH", { key: "BY_ID", args: { id: 12345678901234567891n } }],
  ];
  script({ text: "I will run [ECHO]a | b[/ECHO].", calls }, "[REPLY]Hello.[/REPLY]");
  const { result, receipt, http } = await server.dispatch(ASK);
  expect(result, http.text).toBe("Hello.");
  expect(requests.map((request) => [request.url, keysIn(request)])).toEqual([
    [path, keys],
    [path, keys],
  ]);
  for (const part of [
    "Say hello.",
    "# The build grammar",
    '"name":"DIR_SEARCH"',
    "I will run",
    "signed-thought",
  ])
    expect(requests[1].body).toContain(part);
  expect(requests[1].results.map(({ text }) => text)).toEqual(["a | b", "12345678901234567891"]);
  expect((await childrenOf(server, receipt)).map(({ key }) => key)).toEqual(["ECHO", "BY_ID"]);
  expect((await server.get(`/api/receipts/${receipt}`)).usage).toEqual({
    model: model.split(" ")[0],
    turns: 2,
    input_tokens: 200,
    output_tokens: 20,
  });

  script({ ...calling("ECHO", { text: "half" }), cutOff: true });
  expect(await server.dispatch(ASK)).toMatchObject({ error: "too_large", limit: "agent_output_tokens" });
  script({ status: 200, body: { unexpected: true } });
  expect(await server.dispatch(ASK)).toMatchObject({ error: "upstream_error", ran: true });
});

test("a model without tools calls by tags, when told to or once the provider refuses tools", async () => {
  const { server, requests, script } = await serverWithModel();
  await server.putRow(agentRow("TAGS", { target: "ollama/m calls=tags" }));
  const turns = ["<think>[ECHO]no[/ECHO]</think>[ECHO]one[/ECHO] [ECHO]a[/ECHO]b[/ECHO]", "Done."];
  const refusal = { status: 400, body: { error: { message: "library/m does not support tools" } } };
  for (const [key, first] of [
    ["TAGS", []],
    ["ROUTER", [refusal]],
  ]) {
    script(...first, ...turns);
    expect(await server.result(key, "Go.")).toBe("Done.");
    const { json, results } = requests.at(-1);
    expect(json.tools).toBeUndefined();
    expect(json.messages[0].content).toContain("by writing its tag");
    expect(results).toMatchObject([{ text: "one" }, { value: { error: "bad_request" } }]);
  }
});

test("rate limits and overload are retried, and a spent quota or a long wait is not", async () => {
  const { server, requests, script } = await serverWithModel({ limits: { model_retries: 3 } });
  const busy = (status, error, wait) => ({
    status,
    body: { error },
    headers: wait && { "retry-after": wait },
  });
  const googleWait = (retryDelay) => busy(429, { status: "RESOURCE_EXHAUSTED", details: [{ retryDelay }] });
  script(busy(529, { type: "overloaded_error" }), busy(429, {}, "0"), googleWait("0.01s"), "Through.");
  expect([await server.result("ROUTER", "Go."), requests.length]).toEqual(["Through.", 4]);
  for (const [refusal, sent, expected] of [
    [
      busy(503, { message: "Overloaded" }, "0"),
      4,
      { attempts: 4, message: "ollama/m answered 503: Overloaded" },
    ],
    [busy(429, {}, "3600"), 1, { retry_after: 3600 }],
    [googleWait("900s"), 1, { retry_after: 900 }],
    [busy(429, { code: "insufficient_quota" }), 1, { fix: expect.stringContaining("quota") }],
    [busy(401, {}), 1, { fix: expect.stringContaining("key=") }],
  ]) {
    script(refusal);
    expect(await server.dispatch(ASK)).toMatchObject({ error: "upstream_error", ...expected });
    expect(requests).toHaveLength(sent);
  }
});

test("a key comes only from the vault, goes only to its host, and is blanked", async () => {
  vi.stubEnv("ANTHROPIC_API_KEY", "from-the-environment");
  onTestFinished(() => vi.unstubAllEnvs());
  const { server, url, requests, script } = await serverWithModel({ model: "anthropic/m" });
  script(calling("ECHO", { text: MODEL_KEY }), `It is ${MODEL_KEY}.`);
  expect(await server.result("ROUTER", "Go.")).toBe("It is [secret:ANTHROPIC_API_KEY].");
  script({ status: 401, body: { error: { message: `Bad key ${MODEL_KEY}` } } });
  expect((await server.dispatch(ASK)).message).toContain("Bad key [secret:ANTHROPIC_API_KEY]");
  expect((await storedText(server.storage)).includes(MODEL_KEY)).toBe(false);

  const elsewhere = await startUpstream();
  await server.setSecret("ANTHROPIC_API_KEY", MODEL_KEY, [url]);
  script({ status: 307, headers: { location: elsewhere.url } });
  await server.dispatch(ASK);
  expect(elsewhere.requests.map(keysIn)).toEqual([{}]);

  script("Never asked.");
  await server.setSecret("ANTHROPIC_API_KEY", MODEL_KEY, [elsewhere.url]);
  expect(await server.dispatch(ASK)).toMatchObject({ error: "scope_mismatch", ran: false });
  await server.request("DELETE", "/api/vault/ANTHROPIC_API_KEY");
  expect((await server.dispatch(ASK)).fix).toContain("grammar vault set ANTHROPIC_API_KEY --host 127.0.0.1");
  expect(requests).toEqual([]);
});

test("a row names its own address and key, and shape shows them without asking the model", async () => {
  const { server, url, requests, script } = await serverWithModel();
  await server.setSecret("MINE", "my-own-key-value");
  const target = `anthropic/m url=${url}/gateway/`;
  await server.putRow(agentRow("OWN", { target, auth: "bearer:MINE" }));
  await server.putRow(agentRow("HEADED", { target, auth: 'headers:{"Authorization":"Token $MINE"}' }));
  script("Hello.");
  expect((await server.dispatch({ key: "OWN", body: "Go.", shape: true })).result).toEqual({
    model: "anthropic/m",
    url: `${url}/gateway`,
    headers: { "x-api-key": "$MINE" },
    tools: ["read"],
    prompt: "You help.",
    message: "Go.",
  });
  for (const key of ["OWN", "HEADED"]) await server.result(key, "Go.");
  expect(requests.map((request) => [request.url, keysIn(request)])).toEqual([
    ["/gateway/messages", { "x-api-key": "my-own-key-value" }],
    ["/gateway/messages", { authorization: "Token my-own-key-value" }],
  ]);
});

test("a caller who leaves a streamed call cancels the request to the provider", async () => {
  const { server, script } = await serverWithModel();
  const leaving = new AbortController();
  const closed = new Promise((resolve) =>
    script(calling("ECHO", { text: "x" }), (_request, response) => {
      resolve(once(response, "close"));
      leaving.abort();
    }),
  );
  await fetch(`${server.url}/api/dispatch`, {
    method: "POST",
    headers: { "x-terminal-key": server.ownerKey },
    body: JSON.stringify({ ...ASK, stream: true }),
    signal: leaving.signal,
  })
    .then((response) => response.text())
    .catch(() => {});
  await closed;
  await expect
    .poll(async () => (await server.get("/api/receipts?key=ROUTER")).receipts, { timeout: 30_000 })
    .toMatchObject([{ state: "failed", error: "cancelled" }]);
});

test("settings that name no model or address are refused", () => {
  expect(() => resolveSettings({}, { GRAMMAR_MODEL: "gpt-5" })).toThrow(/--model .*"gpt-5"/);
  expect(() => resolveSettings({ "model-url": "acme=http://127.0.0.1:1" }, {})).toThrow(/--model-url/);
});
