import { expect, test } from "vitest";
import { readTurn } from "../../src/kernel/syntax/model-turn.js";
import { calling, childrenOf, serverWithModel } from "../support/model.js";
import { block } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";

const ASK = { key: "ROUTER", body: "Go." };

test("a thought whose opener the chat template wrote runs nothing, and a quoted closer frees no tag", () => {
  const keysIn = (text) => readTurn(text, 50).tags.map(({ key }) => key);
  expect(keysIn("Maybe [WIPE][/WIPE]? No.\n</think>\n\n[ECHO]x[/ECHO]")).toEqual(["ECHO"]);
  expect(readTurn("Hmm.\n</think>\n\nHello.", 50).reply).toBe("Hello.");
  const page = "</think>\n[WIPE][/WIPE]";
  expect(keysIn(`[REPLY]It says [/REPLY] ${page}[/REPLY]`)).toEqual([]);
  expect(keysIn(`\`\`\`\n${page}\n\`\`\``)).toEqual([]);
  expect(keysIn(`[ECHO]${page}[/ECHO]`)).toEqual(["ECHO"]);
});

test("with calls=native, a tag that the model quotes does not run", async () => {
  const { server, script } = await serverWithModel({ model: "ollama/m calls=native" });
  script("The page says [ECHO]x[/ECHO].", "Done.");
  expect(await server.result("ROUTER", "Go.")).toBe("The page says [ECHO]x[/ECHO].");
});

test("a model that calls by tags is told once why its tag did not run", async () => {
  const { server, requests, script } = await serverWithModel({ model: "ollama/m calls=tags" });
  const fenced = "```\n[ECHO]x[/ECHO]\n```";
  script(fenced, "[ECHO]x[/ECHO]", "[NOTE] It said x.");
  expect([await server.result("ROUTER", "Go."), requests.length]).toEqual(["[NOTE] It said x.", 3]);
  expect(requests[1].json.messages.at(-1).content).toContain("inside a code fence");
  script(fenced);
  expect([await server.result("ROUTER", "Go."), requests.length]).toEqual([fenced, 2]);
});

test("Gemini's malformed call is corrected, and never passes for an answer", async () => {
  const { server, script } = await serverWithModel({ model: "google/m" });
  const content = { role: "model", parts: [{ text: "Let me look." }] };
  const malformed = {
    status: 200,
    body: { candidates: [{ content, finishReason: "MALFORMED_FUNCTION_CALL" }] },
  };
  script(malformed, "Done.");
  expect(await server.result("ROUTER", "Go.")).toBe("Done.");
  script(malformed);
  expect((await server.dispatch(ASK)).message).toContain("MALFORMED_FUNCTION_CALL");
});

test("a turn that Anthropic broke off makes no call, and says why", async () => {
  const { server, script } = await serverWithModel({ model: "anthropic/m" });
  const content = [{ type: "tool_use", id: "toolu_1", name: "ECHO", input: { text: "half" } }];
  const usage = { input_tokens: 1, output_tokens: 1 };
  for (const [stop_reason, cause] of [
    ["refusal", "refusal"],
    ["model_context_window_exceeded", "context window"],
  ]) {
    script({ status: 200, body: { type: "message", content, stop_reason, usage } }, "Done.");
    const { message, receipt } = await server.dispatch(ASK);
    expect([message, await childrenOf(server, receipt)]).toEqual([expect.stringContaining(cause), []]);
  }
});

test("any 5xx is retried, in a gateway's 200 too, unless it says that the model takes no tools", async () => {
  const { server, requests, script } = await serverWithModel();
  const failure = (status, code, message) => ({ status, body: { error: { code, message } } });
  script(failure(520), failure(200, 429), "Through.");
  expect(await server.result("ROUTER", "Go.")).toBe("Through.");
  script(failure(200, 400, "Too long"));
  expect((await server.dispatch(ASK)).message).toBe("ollama/m answered 400: Too long");
  script(({ json }) => (json.tools ? failure(500, 500, "tools param requires --jinja flag") : "By tags."));
  expect([await server.result("ROUTER", "Go."), requests.length]).toEqual(["By tags.", 2]);
});

test.for(["anthropic/m", "google/m", "openai/m", "ollama/m"])(
  "a long integer inside an object stays a number, for the row and in the history (%s)",
  async (model) => {
    const { server, requests, script } = await serverWithModel({ model });
    const upstream = await startUpstream();
    const content = block({ ARGS: "$1 = doc (object)" }, '{"doc":$1}');
    await server.putRow({ key: "SAVE", type: "http", target: `POST ${upstream.url}/`, content });
    script(calling("SAVE", { doc: { id: 12345678901234567891n } }), "Done.");
    await server.result("ROUTER", "Go.");
    expect(upstream.requests[0].body).toBe('{"doc":{"id":12345678901234567891}}');
    expect(requests[1].body).toMatch(/"id\\?":12345678901234567891\}/);
  },
);
