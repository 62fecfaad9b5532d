import { resolveSettings } from "../../src/hosts/node/settings.js";
import { stringifyJson, stringsIn, tryParseJson } from "../../src/kernel/json.js";
import { PROVIDERS } from "../../src/kernel/syntax/model.js";
import { block, startServer } from "./server.js";
import { startUpstream } from "./upstream.js";

export const MODEL_KEY = "model-key-0123456789";

/** A model's turn as each API writes it. A turn is `{text, calls: [[name, args]], cutOff}`, and costs 100 + 10 tokens. */
const WIRES = {
  "/messages": ({ text, calls, cutOff }, id) => ({
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model: "m",
    content: [
      { type: "thinking", thinking: "Hmm.", signature: "signed-thought" },
      ...(text ? [{ type: "text", text }] : []),
      ...calls.map(([name, input], n) => ({ type: "tool_use", id: `toolu_${id}_${n}`, name, input })),
    ],
    stop_reason: cutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: { input_tokens: 100, output_tokens: 10 },
  }),
  "/responses": ({ text, calls, cutOff }, id) => ({
    id: `resp_${id}`,
    object: "response",
    created_at: 1,
    model: "m",
    status: cutOff ? "incomplete" : "completed",
    incomplete_details: cutOff ? { reason: "max_output_tokens" } : null,
    output: [
      { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: "signed-thought" },
      ...(text
        ? [
            {
              type: "message",
              id: `msg_${id}`,
              role: "assistant",
              content: [{ type: "output_text", text, annotations: [] }],
            },
          ]
        : []),
      ...calls.map(([name, args], n) => ({
        type: "function_call",
        id: `fc_${id}_${n}`,
        call_id: `call_${id}_${n}`,
        name,
        arguments: argumentText(args),
      })),
    ],
    usage: { input_tokens: 100, output_tokens: 10, total_tokens: 110 },
  }),
  ":generateContent": ({ text, calls, cutOff }) => ({
    candidates: [
      {
        content: {
          role: "model",
          parts: [
            ...(text ? [{ text }] : []),
            ...calls.map(([name, args]) => ({
              functionCall: { name, args },
              thoughtSignature: "signed-thought",
            })),
          ],
        },
        finishReason: cutOff ? "MAX_TOKENS" : "STOP",
      },
    ],
    usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 10, totalTokenCount: 110 },
  }),
  "/chat/completions": ({ text, calls, cutOff, uncounted }, id) => ({
    id: `chatcmpl-${id}`,
    object: "chat.completion",
    created: 1,
    model: "m",
    choices: [
      {
        index: 0,
        message: {
          role: "assistant",
          content: text ?? null,
          reasoning_content: "signed-thought",
          tool_calls: calls.map(([name, args], n) => ({
            id: `call_${id}_${n}`,
            type: "function",
            function: { name, arguments: argumentText(args) },
          })),
        },
        finish_reason: cutOff ? "length" : calls.length > 0 ? "tool_calls" : "stop",
      },
    ],
    usage: uncounted ? undefined : { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 },
  }),
};

const wireAt = (url) => Object.entries(WIRES).find(([ending]) => url.endsWith(ending))?.[1];

const argumentText = (args) => (typeof args === "string" ? args : stringifyJson(args));

/** The body that answers a request at this address with text, if it is a model's address. */
export const modelReply = (url, text) => wireAt(url)?.({ text, calls: [] }, 1);

export const calling = (name, args = {}) => ({ calls: [[name, args]] });

/** The results that a request shows the model, oldest first. */
function resultsIn(json) {
  return stringsIn(json)
    .flatMap((text) => [
      ...text.matchAll(/<<<DATA ([0-9a-f]+) (\w+) (ok|failed).*?>>>\n(.*?)\n<<<END \1>>>/gs),
    ])
    .map(([, id, key, state, text]) => ({ id, key, state, text, value: tryParseJson(text) }));
}

/**
 * A server whose every provider is one scripted loopback model. `script(…turns)` queues turns: text, a turn, a
 * refusal `{status, headers, body}`, or a function of the request that gives one. The last is repeated.
 */
export async function serverWithModel({ model = "ollama/m", ...settings } = {}) {
  let turns = [];
  const { url, requests } = await startUpstream(async (request, response) => {
    request.json = JSON.parse(request.body);
    request.results = resultsIn(request.json);
    const next = turns.length > 1 ? turns.shift() : turns[0];
    const turn = typeof next === "function" ? await next(request, response) : next;
    if (turn === undefined) return;
    const write = wireAt(request.url);
    const body = turn.status
      ? turn.body
      : write({ calls: [], ...(typeof turn === "string" ? { text: turn } : turn) }, requests.length);
    response.writeHead(turn.status ?? 200, { "content-type": "application/json", ...turn.headers });
    response.end(stringifyJson(body));
  });
  const urls = PROVIDERS.map((provider) => `${provider}=${url}/v1`).join(",");
  const { models } = resolveSettings({ model, "model-url": urls }, {});
  const server = await startServer({ models, ...settings });
  for (const name of ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"])
    await server.setSecret(name, MODEL_KEY);
  const script = (...given) => {
    turns = given;
    requests.length = 0;
  };
  return { server, url, requests, script };
}

export function agentRow(key, { tools, prompt = "You help.", ...fields } = {}) {
  const content = block({ ARGS: "$1 = request", ...(tools && { TOOLS: tools }) }, `\n${prompt}`);
  return { key, type: "agent", target: "default", content, ...fields };
}

export async function childrenOf(client, receipt) {
  const { children } = await client.get(`/api/receipts/${receipt}`);
  return Promise.all(children.map((id) => client.get(`/api/receipts/${id}`)));
}
