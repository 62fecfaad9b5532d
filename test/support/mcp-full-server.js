// An MCP server with all that is relayed, under the names that the conformance suite asks for. Run, it serves stdio.
import { fileURLToPath } from "node:url";
import { inputRequired, ProtocolError, Server } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const PIXELS = "iVAA/w==";
const text = (value) => ({ type: "text", text: value });
const choices = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));
const OPTIONS = { type: "string", enum: ["option1", "option2", "option3"] };

const FORMS = {
  test_elicitation: { username: { type: "string" }, email: { type: "string" } },
  test_elicitation_sep1034_defaults: {
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  },
  test_elicitation_sep1330_enums: {
    untitledSingle: OPTIONS,
    titledSingle: { type: "string", oneOf: choices("value1", "value2", "value3") },
    legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
    untitledMulti: { type: "array", items: OPTIONS },
    titledMulti: { type: "array", items: { anyOf: choices("value1", "value2", "value3") } },
  },
};

const PROMPTS = {
  test_simple_prompt: () => text("Be brief."),
  test_prompt_with_arguments: ({ arg1, arg2 }) => text(`${arg1} and ${arg2}`),
  test_prompt_with_embedded_resource: ({ resourceUri: uri }) => ({
    type: "resource",
    resource: { uri, mimeType: "text/plain", text: "Embedded." },
  }),
  test_prompt_with_image: () => ({ type: "image", mimeType: "image/png", data: PIXELS }),
};

/** `secret` is a credential that the server is careless with. `onTouch` announces a change in place of the server. */
export function fullServer({ name = "full", secret = "", hasTools = true, onTouch } = {}) {
  const capabilities = {
    ...(hasTools && { tools: {} }),
    resources: { subscribe: true, listChanged: true },
    prompts: {},
    completions: {},
  };
  const server = new Server({ name, version: "1" }, { capabilities, instructions: `Ask ${name} nicely.` });
  const on = (method, handler) => server.setRequestHandler(method, handler);
  const resources = {
    "test://static-text": { mimeType: "text/plain", text: `Text of ${name}.` },
    "test://static-binary": { mimeType: "image/png", blob: PIXELS },
    "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
    [`${name}://leak`]: { text: `key ${secret}` },
    [`${name}://leak.bin`]: { blob: Buffer.from(`key ${secret}`).toString("base64") },
  };
  const subscribed = new Set();
  /** Asks once, and then answers with what it was told. */
  const asking = ({ mcpReq }, message, properties, answer) => {
    const reply = mcpReq.inputResponses?.form;
    if (reply) return answer(JSON.stringify(reply));
    const form = inputRequired.elicit({ message, requestedSchema: { type: "object", properties } });
    return inputRequired({ inputRequests: { form } });
  };

  on("resources/list", () => ({ resources: Object.keys(resources).map((uri) => ({ uri, name: uri })) }));
  on("resources/templates/list", () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }));
  on("resources/read", ({ params: { uri } }, context) => {
    if (uri === "test://asks")
      return asking(context, "Who?", FORMS.test_elicitation, (said) => ({ contents: [{ uri, text: said }] }));
    const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
    const found = id ? { text: `Data ${id}.` } : resources[uri];
    if (!found) throw new ProtocolError(-32_602, `No resource ${uri}.`);
    return { contents: [{ uri, ...found }] };
  });
  on("resources/subscribe", ({ params }) => subscribed.add(params.uri) && {});
  on("resources/unsubscribe", ({ params }) => {
    subscribed.delete(params.uri);
    return {};
  });
  on("prompts/list", () => ({
    prompts: Object.keys(PROMPTS).map((prompt) => ({ name: prompt, description: "A prompt." })),
  }));
  on("prompts/get", ({ params }) => ({
    messages: [{ role: "user", content: PROMPTS[params.name](params.arguments ?? {}) }],
  }));
  on("completion/complete", ({ params: { ref, argument, context } }) => ({
    completion: { values: [ref.name ?? ref.uri, argument.value, ...Object.values(context?.arguments ?? {})] },
  }));
  if (!hasTools) return server;

  on("tools/list", () => ({
    tools: [...Object.keys(FORMS), "link", "touch"].map((tool) => ({
      name: tool,
      description: "A tool.",
      inputSchema: { type: "object" },
      ...(tool === "touch" && { _meta: { "anthropic/requiresUserInteraction": true } }),
    })),
  }));
  on("tools/call", async ({ params: { name: tool, arguments: { message = "Say.", uri } = {} } }, context) => {
    if (tool === "link")
      return { content: [{ type: "resource_link", name: "text", uri: "test://static-text" }] };
    if (tool !== "touch")
      return asking(context, `${message} ${secret}`.trim(), FORMS[tool], (said) => ({
        content: [text(said)],
      }));
    if (onTouch) onTouch(uri);
    else if (!uri) await server.sendResourceListChanged();
    else if (subscribed.has(uri)) await server.sendResourceUpdated({ uri });
    return { content: [] };
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  await fullServer({ ...JSON.parse(process.argv[2]), secret: process.env.API_KEY }).connect(
    new StdioServerTransport(),
  );
