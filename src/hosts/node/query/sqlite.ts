import { type ChildProcess, ownScript, scrubbedEnvironment, start } from "../../../executor/start.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { untilAborted } from "../../../util/time.js";
import { type PackedRows, unpackRows } from "./rows.js";

const IDLE_MS = 30_000;

export interface SqliteQuery {
  file: string;
  sql: string;
  maxBytes: number;
}

export type SqliteReply = { ok: true; rows: PackedRows } | Failure;

/** Child processes that run one query at a time. SQLite cannot be interrupted, but they can be killed. */
export class SqliteReaders {
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>();

  async query(query: SqliteQuery, signal: AbortSignal): Promise<Json[]> {
    const [warm] = this.#idle.keys();
    const reader = warm ?? this.#start();
    this.#markBusy(reader);
    let reply: SqliteReply | undefined;
    try {
      reply = await untilAborted(ask(reader, query), signal);
      if (reply.ok) return unpackRows(reply.rows);
      throw errorOf(reply);
    } finally {
      // A reader that went over a limit may still be running, or holding the memory.
      if (reply && (reply.ok || reply.error !== "too_large")) this.#markIdle(reader);
      else await this.#end(reader);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((reader) => this.#end(reader)));
  }

  #start(): ChildProcess {
    const reader = start({
      command: ownScript(new URL("./sqlite-reader.js", import.meta.url)),
      env: scrubbedEnvironment(),
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const forget = () => this.#markBusy(reader);
    return reader.on("error", forget).on("exit", forget);
  }

  #markBusy(reader: ChildProcess): void {
    clearTimeout(this.#idle.get(reader));
    this.#idle.delete(reader);
    reader.ref();
    reader.channel?.ref();
  }

  #markIdle(reader: ChildProcess): void {
    this.#idle.set(reader, setTimeout(() => this.#end(reader), IDLE_MS).unref());
    reader.unref();
    reader.channel?.unref();
  }

  async #end(reader: ChildProcess): Promise<void> {
    this.#markBusy(reader);
    if (reader.pid !== undefined && reader.kill("SIGKILL"))
      await new Promise((exited) => reader.once("exit", exited));
  }
}

function ask(reader: ChildProcess, query: SqliteQuery): Promise<SqliteReply> {
  return new Promise((resolve, reject) => {
    const fail = () =>
      reject(
        new GrammarError(
          "unavailable",
          "The process that runs queries ended before it answered.",
          "Call again, with a query that needs less memory if it happens twice.",
          { ran: true },
        ),
      );
    reader.once("error", fail).once("exit", fail);
    reader.once("message", (reply) => {
      reader.off("error", fail).off("exit", fail);
      resolve(reply as SqliteReply);
    });
    reader.send(query);
  });
}
