// The four wire formats. `read` gives the tools on offer and the results so far, and `write` gives the events of one answer.

/** What the model says that every answer took. */
export const USAGE = { input: 1000, output: 10 };

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const anthropic = {
  path: /\/messages(?:\?|$)/,
  read: ({ tools = [], messages }) => ({
    tools: tools.map(({ name }) => ({ name })),
    results: messages
      .flatMap(({ content }) => content)
      .filter(({ type }) => type === "tool_result")
      .map(({ content }) => asText(content)),
  }),
  write({ id, call, text }, { model }) {
    const usage = { input_tokens: USAGE.input, output_tokens: 1 };
    const [block, delta] = call
      ? [
          { type: "tool_use", id, name: call.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(call.args) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text },
        ];
    return [
      {
        type: "message_start",
        message: { id: `msg_${id}`, type: "message", role: "assistant", model, content: [], usage },
      },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: call ? "tool_use" : "end_turn" },
        usage: { output_tokens: USAGE.output },
      },
      { type: "message_stop" },
    ];
  },
};

const responses = {
  path: /\/responses$/,
  read: ({ tools = [], input }) => ({
    tools: [tools, ...input.map((item) => item.tools ?? [])]
      .flat()
      .flatMap((tool) =>
        tool.type === "namespace"
          ? tool.tools.map(({ name }) => ({ name, namespace: tool.name }))
          : { name: tool.name ?? tool.type },
      ),
    results: input
      .filter(({ type }) => type?.endsWith("_output"))
      .map(({ output, tools: found }) => asText(output ?? found)),
  }),
  write({ id, call, text }) {
    const usage = {
      input_tokens: USAGE.input,
      output_tokens: USAGE.output,
      total_tokens: USAGE.input + USAGE.output,
    };
    const item = call
      ? {
          type: "function_call",
          call_id: id,
          name: call.name,
          namespace: call.namespace,
          arguments: JSON.stringify(call.args),
        }
      : { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
  },
};

const chat = {
  path: /\/chat\/completions$/,
  read: ({ tools = [], messages }) => ({
    tools: tools.map((tool) => ({ name: tool.function.name })),
    results: messages.filter(({ role }) => role === "tool").map(({ content }) => asText(content)),
  }),
  write({ id, call, text }, { model }) {
    const chunk = (choice, more = {}) => ({ id, model, choices: [{ index: 0, ...choice }], ...more });
    const called = call && { name: call.name, arguments: JSON.stringify(call.args) };
    const said = call
      ? { tool_calls: [{ index: 0, id, type: "function", function: called }] }
      : { content: text };
    return [
      chunk({ delta: { role: "assistant", ...said } }),
      chunk(
        { delta: {}, finish_reason: call ? "tool_calls" : "stop" },
        { usage: { prompt_tokens: USAGE.input, completion_tokens: USAGE.output } },
      ),
      "[DONE]",
    ];
  },
};

const gemini = {
  path: /:streamGenerateContent/,
  read: ({ tools = [], contents }) => ({
    tools: tools.flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => ({ name })),
    results: contents
      .flatMap(({ parts }) => parts)
      .flatMap(({ functionResponse }) => (functionResponse ? asText(functionResponse.response) : [])),
  }),
  write: ({ call, text }) => [
    {
      candidates: [
        {
          content: {
            role: "model",
            parts: [call ? { functionCall: { name: call.name, args: call.args } } : { text }],
          },
          finishReason: "STOP",
        },
      ],
      usageMetadata: {
        promptTokenCount: USAGE.input,
        candidatesTokenCount: USAGE.output,
        totalTokenCount: USAGE.input + USAGE.output,
      },
    },
  ],
};

export const FORMATS = [anthropic, responses, chat, gemini];
