// Dispatch of ECHO with a scoped token and durable receipts, beside a bare Hono echo.
//
// The load comes over plain sockets, since an HTTP client library would be the limit on the baseline. Every reply is
// checked, and the receipts are counted. A run gives medians of five interleaved rounds of 1.5 s.
//
// Most of the gap to the baseline is the receipt. In a profile at 32 callers, SQLite's inserts and commits take about
// 40% of the time, and no other function more than 4%. Each call is three hashes and three inserts with four indexes,
// and a commit of 16 calls writes about 23 pages and syncs once. The bounds on callers have a price too: with fair
// turns switched off, the rate is from 3% to 20% higher.
//
// Commits stay on the serving thread. A thread of their own gains about a tenth at 32 callers, gains nothing for MCP
// calls, and loses a quarter on a busy machine.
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
