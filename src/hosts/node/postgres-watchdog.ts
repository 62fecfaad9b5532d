import pg from "pg";
import { randomHex } from "../../kernel/hash.js";

const CHECK_MS = 1000;
const SILENCE_SECONDS = 5;
const PREFIX = "grammar transaction ";

// All of the node's transactions are ended, or each one that queues for the lock would take it and go silent too.
const END_SILENT_NODES = `select pg_terminate_backend(pid) from pg_stat_activity where application_name in (
  select application_name from pg_stat_activity
  where datname = current_database() and application_name like '${PREFIX}%' and application_name <> $1
    and wait_event_type = 'Client' and state_change < now() - interval '${SILENCE_SECONDS} seconds'
    and pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_activity where wait_event_type = 'Lock'))`;

/**
 * Rolls back the transactions of another node that holds a lock and has gone silent. PostgreSQL's own timeout
 * misses a client that stops half-way through a message, and also ends slow transactions that block nobody.
 */
export class Watchdog {
  /** The `application_name` of this node's transactions. */
  readonly name = PREFIX + randomHex(8);
  /** Apart from the main pool, whose connections may all be waiting. */
  private readonly pool: pg.Pool;
  private isChecking = false;

  constructor(config: pg.ClientConfig) {
    this.pool = new pg.Pool({ ...config, max: 1, query_timeout: SILENCE_SECONDS * 1000 });
    this.pool.on("error", () => {});
  }

  /** Looks for silent nodes for as long as a write is slow. */
  during<T>(write: Promise<T>): Promise<T> {
    const timer = setInterval(() => void this.check(), CHECK_MS);
    return write.finally(() => clearInterval(timer));
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  private async check(): Promise<void> {
    if (this.isChecking) return;
    this.isChecking = true;
    // If the database is down, the write itself says so.
    await this.pool.query(END_SILENT_NODES, [this.name]).catch(() => {});
    this.isChecking = false;
  }
}
