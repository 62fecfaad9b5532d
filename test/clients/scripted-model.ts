import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { FORMATS } from "./wire-formats.js";

// A step is a function from a request, `{ tools, results, model, body, headers }`, to the model's answer: a `call` or a `text`.

/** Refuses the request, as a provider would. */
export const refuse = (status, message) => () => ({ status, message });

/** Calls the tool on offer whose name matches. `args` may be a function of the results so far. */
export const callTool =
  (pattern, args = {}) =>
  ({ tools, results }) => {
    const tool = tools.find(({ name, namespace }) => pattern.test([namespace, name].join("__")));
    if (!tool) throw new Error(`No tool matches ${pattern} among ${tools.map(({ name }) => name)}.`);
    return { call: { ...tool, args: typeof args === "function" ? args(results) : args } };
  };

/** Calls an MCP server's tool, by whatever name the client gives it. */
export const callMcp = (server, tool, args) => callTool(new RegExp(`${server}_+${tool}$`, "i"), args);

/** Runs a command with the client's own shell tool. */
export const shell = (command) => (request) =>
  request.tools.some(({ name }) => name === "exec_command")
    ? callTool(/^__exec_command$/, { cmd: command })(request)
    : callTool(/^__(?:bash|run_shell_command)$/i, { command, description: "A step" })(request);

/**
 * A model on loopback that speaks all four wire formats. It keeps no state: the number of tool results in a
 * request picks the step, and after the last it says "Done."
 */
export async function startModel(cleanUp) {
  let script = [];
  let answers = 0;
  const model = {
    url: "",
    /** The requests that offered tools, oldest first. Others, such as for a title, are answered with a word. */
    requests: [],
    /** Steps that could not be played. */
    faults: [],
    /** Takes a list of steps, or a function from the request to one. */
    play(steps) {
      script = steps;
    },
    /** What the client has sent back for each call of the latest conversation, as text. */
    results: () => model.requests.at(-1)?.results ?? [],
  };

  async function answerTo(request) {
    if (request.tools.length === 0) return { text: "Untitled" };
    model.requests.push(request);
    const steps = typeof script === "function" ? script(request) : script;
    try {
      return await (steps[request.results.length]?.(request) ?? { text: "Done." });
    } catch (error) {
      model.faults.push(error.message);
      return { text: error.message };
    }
  }

  const server = createServer(async (incoming, response) => {
    const sendJson = (status, body) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const format = incoming.method === "POST" && FORMATS.find(({ path }) => path.test(incoming.url));
    const body = format && (await json(incoming).catch(() => undefined));
    if (!body) return sendJson(404, {});
    const answer = await answerTo({
      ...format.read(body),
      body,
      headers: incoming.headers,
      model: body.model ?? /models\/(.+):/.exec(incoming.url)?.[1],
    });
    if (answer.status)
      return sendJson(answer.status, { error: { code: answer.status, message: answer.message } });
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of format.write({ id: `call_${++answers}`, ...answer }, body)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanUp(() => server.close().closeAllConnections());
  model.url = `http://127.0.0.1:${server.address().port}`;
  return model;
}
