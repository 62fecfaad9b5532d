// Dispatch of ECHO with a scoped token and durable receipts, beside a bare Hono echo.
import { fileURLToPath } from "node:url";
import { asOwner, expectReceipts, machine, startGrammar, startProgram } from "./harness.js";
import { compare, echoCallers } from "./load.js";

const bare = await startProgram([fileURLToPath(new URL("bare-echo.js", import.meta.url))]);
const grammar = await startGrammar();
try {
  console.log(
    `${machine()}, ${process.env.BENCH_DATABASE_URL ? "PostgreSQL" : "SQLite"}. The target is 0.4 at 32 callers.`,
  );
  const { token, id } = await asOwner(grammar, "TOKEN_MINT", { scope: "row:ECHO" });
  const calls = await compare({
    "bare Hono echo": echoCallers(bare.url, token),
    grammar: echoCallers(grammar.url, token),
  });
  await expectReceipts(grammar, id, calls.grammar);
} finally {
  await Promise.all([bare.stop(), grammar.stop()]);
}
