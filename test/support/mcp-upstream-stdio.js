// The mock upstream on standard input and output. MOCK holds its options as JSON.
import { appendFileSync, readFileSync } from "node:fs";
import { linesOf } from "../../dist/util/lines.js";
import { newState, processName, receive, text, tool } from "./mcp-upstream-peer.js";

const { failing, stubborn, startLog, toolsFile, newOnly, ...options } = JSON.parse(process.env.MOCK ?? "{}");
if (startLog) appendFileSync(startLog, `${processName()}\n`);
if (toolsFile) options.tools = JSON.parse(readFileSync(toolsFile, "utf8"));
if (stubborn) {
  process.on("SIGTERM", () => {});
  setTimeout(() => {}, 120_000);
}

if (failing) process.stderr.write(`${failing}\n`, () => process.exit(1));
else if (newOnly) {
  const { Server } = await import("@modelcontextprotocol/server");
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  serveStdio(
    () => {
      const server = new Server({ name: "mock", version: "1" }, { capabilities: { tools: {} } });
      server.setRequestHandler("tools/list", () => ({ tools: [tool("echo")] }));
      server.setRequestHandler("tools/call", ({ params }) => text(params.arguments));
      return server;
    },
    { legacy: "reject" },
  );
} else {
  const state = newState(options);
  const session = { id: processName() };
  const connection = { send: (line) => process.stdout.write(`${line}\n`), drop: () => process.exit(0) };
  process.stdout.write("A banner that is no message.\n");
  for await (const line of linesOf(process.stdin)) receive(state, session, line, connection);
}
