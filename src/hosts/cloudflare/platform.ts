// The parts of the Workers runtime that this host uses. Cloudflare's own declarations clash with Node's.

export type SqlValue = string | number | ArrayBuffer | null;

export interface SqlCursor<Row> extends Iterable<Row> {
  readonly columnNames: string[];
  readonly rowsRead: number;
  toArray(): Row[];
  raw(): Iterable<SqlValue[]>;
}

export interface Storage {
  sql: {
    exec<Row = Record<string, SqlValue>>(sql: string, ...parameters: unknown[]): SqlCursor<Row>;
    /** In bytes, less what deleting has freed. */
    readonly databaseSize: number;
  };
  kv: {
    get<Value = string>(key: string): Value | undefined;
    put(key: string, value: unknown): void;
  };
  /** No event reaches the object until the work ends, so the work must not wait for a timer or the network. */
  transaction<T>(work: () => Promise<T>): Promise<T>;
  transactionSync<T>(work: () => T): T;
  /** Resolves when every write so far is durable. */
  sync(): Promise<void>;
  /** Null while the alarm's handler runs. */
  getAlarm(): Promise<number | null>;
  setAlarm(time: number): Promise<void>;
}

export interface HibernatingSocket {
  readonly readyState: number;
  send(frame: string | Uint8Array): void;
  close(code: number): void;
  serializeAttachment(value: unknown): void;
  deserializeAttachment(): unknown;
}

export interface ObjectState {
  storage: Storage;
  acceptWebSocket(socket: HibernatingSocket): void;
  getWebSockets(): HibernatingSocket[];
  setWebSocketAutoResponse(pair: object): void;
  getWebSocketAutoResponseTimestamp(socket: HibernatingSocket): Date | null;
}

export interface Fetcher {
  fetch(
    request: Request,
    init?: RequestInit & { encodeResponseBody?: "automatic" | "manual" },
  ): Promise<Response>;
}

export type IdentityStream = { readable: ReadableStream<Uint8Array>; writable: WritableStream<Uint8Array> };

/** The Worker's secrets and variables, which have the names that Node reads, and its bindings. */
export interface Environment {
  SERVER: { getByName(name: string): Fetcher };
  /** Reaches only public addresses. Only the local workerd has it. */
  PUBLIC_NETWORK?: Fetcher;
  [variable: string]: unknown;
}
