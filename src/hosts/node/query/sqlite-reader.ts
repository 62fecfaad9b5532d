// The main thread of a reader process. Queries block a thread of their own, which leaves this one
// free to watch their memory and to notice that the server is gone.
import { Worker } from "node:worker_threads";
import { failureOf } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { SqliteQuery, SqliteReply } from "./sqlite.js";

const MB = 1024 * 1024;
const WORKING_MEMORY = 256 * MB;
/** A result is copied several times on its way out. */
const MEMORY_PER_RESULT_BYTE = 8;
const MEMORY_CHECK_MS = 20;

// process.exit would wait for the thread, which may never return from SQLite.
const die = () => process.kill(process.pid, "SIGKILL");
process.on("disconnect", die);
if (!process.connected) die();

const thread = new Worker(new URL("./sqlite-thread.js", import.meta.url));
let memoryWatch: NodeJS.Timeout | undefined;

function reply(message: SqliteReply): void {
  clearInterval(memoryWatch);
  process.send?.(message, undefined, undefined, (error) => error && die());
}

thread.on("message", reply).on("error", (error) => {
  console.error(error);
  die();
});

process.on("message", (query: SqliteQuery) => {
  const maximum = WORKING_MEMORY + MEMORY_PER_RESULT_BYTE * query.maxBytes;
  memoryWatch = setInterval(() => {
    if (process.memoryUsage.rss() > maximum) reply(failureOf(outOfMemory(maximum)));
  }, MEMORY_CHECK_MS);
  thread.postMessage(query);
});

function outOfMemory(maximum: number): GrammarError {
  return new GrammarError(
    "too_large",
    `The query needs more than ${Math.round(maximum / MB)} MB of memory, which the limit upstream_bytes sets.`,
    "Sort, group or join fewer rows, and give a recursive query a condition that ends it.",
    { ran: true, limit: "upstream_bytes" },
  );
}
