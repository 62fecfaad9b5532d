import { Relay } from "../../doors/mcp/relay/relay.js";
import { stringifyJson } from "../../kernel/json.js";
import { linesOf } from "../../util/lines.js";

/** Serves MCP on standard input and output by relaying to the HTTP door, until input ends and all is answered. */
export async function relayStdio(
  send: (request: Request) => Promise<Response>,
  url: string,
  headers: Record<string, string>,
): Promise<void> {
  const relay = new Relay({ send, url, headers }, (message) => {
    process.stdout.write(`${stringifyJson(message)}\n`);
  });
  // A client that has closed its end can be told nothing more, but its calls still finish.
  process.stdout.on("error", () => {});
  for await (const line of linesOf(process.stdin)) {
    if (line.trim() !== "") relay.accept(line);
  }
  await relay.drain();
  await new Promise((resolve) => process.stdout.write("", resolve));
}
