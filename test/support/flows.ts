import { block, startServer } from "./server.js";
import { startUpstream } from "./upstream.js";

export const flowRow = (key, steps, ARGS = "none", fields = {}) => ({
  key,
  type: "flow",
  content: block({ ARGS }, steps),
  ...fields,
});

/** A server on which `run` writes a flow and calls it once. */
export async function startFlows(settings) {
  const server = await startServer(settings);
  let count = 0;
  const run = async (
    steps,
    args = [],
    ARGS = args.map((_, index) => `$${index + 1} = a${index} (json)`).join(" "),
  ) => server.dispatch({ key: (await server.putRow(flowRow(`FLOW_${count++}`, steps, ARGS))).key, args });
  const http = (key, target, ARGS = "none", template = "", fields = {}) =>
    server.putRow({ key, type: "http", target, content: block({ ARGS }, template), ...fields });
  return { server, run, http };
}

/** A flow that calls ECHO so many times, which is the quickest way to many receipts. */
export async function putLongFlow(server, key, echoes) {
  const { url } = await startUpstream(() => Array(echoes).fill(0));
  await server.putRow({ key: "ZEROS", type: "http", target: `GET ${url}/`, content: block({}) });
  await server.putRow({ key, type: "flow", content: block({}, "ZEROS: > EACH: ECHO: a") });
}
