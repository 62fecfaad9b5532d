// tools/call through to one stdio server, beside mcp-proxy, which records nothing.
//
// The method is that of dispatch.js, and the peer's event store is off.
//
// A lone caller shares its commit with nobody. Each of its entries writes eight or nine pages, one for each table and
// index and a few for splits, and waits for a sync, which takes about 0.4 ms in all. A read pays that once and a write
// twice. At 32 callers, commits and inserts take about a fifth of the time, the SDK's client, which sends the call
// upstream and checks its answer, about a tenth, and garbage collection from 5% to 12%.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { asOwner, expectReceipts, machine, startGrammar } from "./harness.js";
import { compare } from "./load.js";
import { toolCallers } from "./mcp-callers.js";

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));
const ECHO = pathOf("stdio-echo.js");

async function startPeer() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const flags = ["--host", "127.0.0.1", "--port", `${port}`, "--server", "stream", "--no-eventStore"];
  const child = spawn(
    process.execPath,
    [pathOf("node_modules/.bin/mcp-proxy"), ...flags, "--", process.execPath, ECHO],
    { stdio: "ignore" },
  );
  const exited = once(child, "exit");
  const url = `http://127.0.0.1:${port}`;
  for (let tries = 0; !(await fetch(`${url}/ping`).catch(() => undefined))?.ok; tries++) {
    if (tries === 300 || child.exitCode !== null)
      throw new Error(`mcp-proxy did not start (${child.kill()}).`);
    await sleep(100);
  }
  return { url, stop: () => child.kill() && exited };
}

const peer = await startPeer();
const grammar = await startGrammar();
try {
  console.log(
    `${machine()}. The targets for a read and a write are 1 and 0.8 at one caller, and 2.2 and 2 at 32.`,
  );
  await asOwner(grammar, "DIR_IMPORT_MCP", {
    name: "up",
    server: { command: process.execPath, args: [ECHO] },
  });
  const { token, id } = await asOwner(grammar, "TOKEN_MINT", { scope: "provider:up" });
  const { "mcp-proxy": _unrecorded, ...calls } = await compare({
    "mcp-proxy": toolCallers(`${peer.url}/mcp`, "echo", token),
    "grammar, a tool that reads": toolCallers(`${grammar.url}/mcp`, "UP_ECHO", token),
    "grammar, a tool that writes": toolCallers(`${grammar.url}/mcp`, "UP_ECHO_WRITE", token),
  });
  await expectReceipts(
    grammar,
    id,
    Object.values(calls).reduce((sum, count) => sum + count),
  );
} finally {
  await Promise.all([peer.stop(), grammar.stop()]);
}
