import pg from "pg";
import type { NodeBus } from "../../kernel/store/store.js";
import { Batcher } from "../../util/concurrency.js";

const RECONNECT_MS = 1000;
const QUERY_TIMEOUT_MS = 10_000;

const channelOf = (node: string): string => `grammar ${node}`;

/** LISTEN and NOTIFY, on a connection of their own that is opened on first use. */
export class PostgresBus implements NodeBus {
  private connecting?: Promise<pg.Client>;
  private listener?: { node: string; receive(message: string): void };
  private retry?: NodeJS.Timeout;
  private isClosed = false;

  /** One statement at a time keeps the messages in order. */
  private readonly outbox = new Batcher<{ node: string; message: string }, void>(async (items) => {
    const client = await this.connect();
    await client
      .query(
        "select pg_notify(channel, message) from unnest($1::text[], $2::text[]) as sent (channel, message)",
        [items.map(({ node }) => channelOf(node)), items.map(({ message }) => message)],
      )
      .catch(() => client.end());
    return [];
  });

  constructor(
    private readonly config: pg.ClientConfig,
    private readonly pool: pg.Pool,
  ) {}

  async listen(node: string, receive: (message: string) => void): Promise<void> {
    if (!this.listener) {
      this.listener = { node, receive };
      this.connecting = this.connecting?.then((client) => this.subscribe(client));
    }
    await this.connect();
  }

  send(node: string, message: string): void {
    this.outbox.add({ node, message }).catch(() => {});
  }

  async isListening(node: string): Promise<boolean> {
    const query = "select from pg_stat_activity where application_name = $1 and datname = current_database()";
    return Boolean((await this.pool.query(query, [channelOf(node)])).rowCount);
  }

  async close(): Promise<void> {
    await this.outbox.idle();
    this.isClosed = true;
    clearTimeout(this.retry);
    await this.connecting?.then((client) => client.end()).catch(() => {});
  }

  private connect(): Promise<pg.Client> {
    if (this.isClosed) return Promise.reject(new Error("The database is closed."));
    this.connecting ??= this.open();
    return this.connecting;
  }

  private open(): Promise<pg.Client> {
    const client = new pg.Client({ ...this.config, query_timeout: QUERY_TIMEOUT_MS });
    let isLost = false;
    const lose = (): void => {
      if (isLost) return;
      isLost = true;
      this.connecting = undefined;
      void client.end();
      clearTimeout(this.retry);
      if (this.listener && !this.isClosed)
        this.retry = setTimeout(() => this.connect().catch(() => {}), RECONNECT_MS);
    };
    client.on("error", lose).on("end", lose);
    client.on("notification", ({ payload = "" }) => this.listener?.receive(payload));
    const opening = client.connect().then(() => this.subscribe(client));
    opening.catch(lose);
    return opening;
  }

  /** The connection's name is how other nodes see that this one hears them. Nothing here need reach the disk. */
  private async subscribe(client: pg.Client): Promise<pg.Client> {
    if (!this.listener) return client;
    const channel = channelOf(this.listener.node);
    await client.query(
      `listen ${pg.escapeIdentifier(channel)}; set application_name = ${pg.escapeLiteral(channel)}; set synchronous_commit = off`,
    );
    return client;
  }
}
