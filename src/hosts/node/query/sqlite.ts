import { type ChildProcess, fork } from "node:child_process";
import { createRequire } from "node:module";
import { scrubbedEnvironment } from "../../../executor/environment.js";
import { errorOf, type Failure } from "../../../kernel/answer.js";
import { GrammarError } from "../../../kernel/errors.js";
import type { Json } from "../../../kernel/json.js";
import { untilAborted } from "../../../util/until-aborted.js";
import { type PackedRows, unpackRows } from "./rows.js";

const IDLE_MS = 30_000;
const require = createRequire(import.meta.url);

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
    this.#wake(reader);
    let reply: SqliteReply | undefined;
    try {
      reply = await untilAborted(ask(reader, query), signal);
      if (reply.ok) return unpackRows(reply.rows);
      throw errorOf(reply);
    } finally {
      // A reader that went over a limit may still be running, or holding the memory.
      if (reply && (reply.ok || reply.error !== "too_large")) this.#rest(reader);
      else await this.#end(reader);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((reader) => this.#end(reader)));
  }

  #start(): ChildProcess {
    // package.json maps this name into dist/, so it is found when this file runs from source too.
    const reader = fork(require.resolve("#sqlite-reader"), {
      env: scrubbedEnvironment(),
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const forget = () => this.#wake(reader);
    return reader.on("error", forget).on("exit", forget);
  }

  #wake(reader: ChildProcess): void {
    clearTimeout(this.#idle.get(reader));
    this.#idle.delete(reader);
    reader.ref();
    reader.channel?.ref();
  }

  #rest(reader: ChildProcess): void {
    this.#idle.set(reader, setTimeout(() => this.#end(reader), IDLE_MS).unref());
    reader.unref();
    reader.channel?.unref();
  }

  async #end(reader: ChildProcess): Promise<void> {
    this.#wake(reader);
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
