// What the link adds to a call: one stdio server on the server, on a joined machine, and there through another node.
//
// The last of these needs BENCH_DATABASE_URL.
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { asOwner, CLI, expectReceipts, machine, startGrammar, startProgram } from "./harness.js";
import { compare } from "./load.js";
import { toolCallers } from "./mcp-callers.js";

const server = {
  command: process.execPath,
  args: [fileURLToPath(new URL("stdio-echo.js", import.meta.url))],
};

const data = mkdtempSync(join(tmpdir(), "grammar-bench-"));
const undo = [() => rmSync(data, { recursive: true, force: true })];
async function started(starting) {
  const program = await starting;
  undo.push(program.stop);
  return program;
}

try {
  const grammar = await started(startGrammar());
  const added = await asOwner(grammar, "MACHINE_ADD", { name: "laptop" });
  const env = { GRAMMAR_TOKEN: added.token, GRAMMAR_DATA: data };
  await started(startProgram([CLI, "machine", "join", grammar.url, "--json"], env));
  await asOwner(grammar, "DIR_IMPORT_MCP", { name: "here", server });
  await asOwner(grammar, "DIR_IMPORT_MCP", { name: "there", server, machine: "laptop" });
  const { token, id } = await asOwner(grammar, "TOKEN_MINT", { scope: "rows:HERE_ECHO,THERE_ECHO" });
  const other = process.env.BENCH_DATABASE_URL && (await started(startGrammar()));

  console.log(`${machine()}. Load: ${loadavg()[0].toFixed(1)}.`);
  const calls = await compare({
    "on the server": toolCallers(`${grammar.url}/mcp`, "HERE_ECHO", token),
    "on a machine": toolCallers(`${grammar.url}/mcp`, "THERE_ECHO", token),
    ...(other && { "through another node": toolCallers(`${other.url}/mcp`, "THERE_ECHO", token) }),
  });
  await expectReceipts(
    grammar,
    id,
    Object.values(calls).reduce((sum, count) => sum + count),
  );
} finally {
  for (const step of undo.reverse()) await step();
}
