import { isJsonObject, type Json, type JsonObject } from "../../../kernel/json.js";
import { at, messagesOf } from "./messages.js";

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
const ACKNOWLEDGED = "notifications/subscriptions/acknowledged";

interface NoticeSource {
  url: string;
  request: { method: string; headers: Record<string, string>; body?: string };
  send(request: Request): Promise<Response>;
  write(message: JsonObject): void;
  /** The door will not open the stream, and gave this reply, if any. */
  refused(reply: Json | undefined, status: number): void;
}

/** A stream of change notices that outlives its connections: the client on stdio never sees one drop. */
export class NoticeStream {
  /** Settles once the first attempt has been answered, or has failed. */
  readonly opened: Promise<unknown>;
  private isClosed = false;
  private isAcknowledged = false;
  private lastEventId?: string;
  private waitMs = FIRST_WAIT_MS;
  private timer?: ReturnType<typeof setTimeout>;
  /** The request is kept because one that is collected no longer follows its signal. */
  private connection?: { request: Request; controller: AbortController };

  constructor(private readonly source: NoticeSource) {
    this.opened = this.open();
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.connection?.controller.abort();
  }

  private open(): Promise<unknown> {
    const { url, request: given, send } = this.source;
    const headers = { ...given.headers, ...(this.lastEventId && { "last-event-id": this.lastEventId }) };
    const controller = new AbortController();
    this.connection = {
      controller,
      request: new Request(url, { ...given, headers, signal: controller.signal }),
    };
    const response = send(this.connection.request);
    const openLater = (): void => {
      if (this.isClosed) return;
      this.timer = setTimeout(() => this.open(), this.waitMs).unref();
      this.waitMs = Math.min(this.waitMs * 2, LONGEST_WAIT_MS);
    };
    response.then((answer) => this.read(answer)).then(openLater, openLater);
    return response.catch(() => {});
  }

  private async read(response: Response): Promise<void> {
    const { status, headers } = response;
    if (!headers.get("content-type")?.startsWith("text/event-stream")) {
      let reply: Json | undefined;
      for await (reply of messagesOf(response));
      // A full or failing server may do better later. A refused credential will not.
      if (status === 413 || status === 429 || status >= 500 || this.isClosed) return;
      this.close();
      return this.source.refused(reply, status);
    }
    const noteId = (id: string): void => {
      this.lastEventId = id;
      this.waitMs = FIRST_WAIT_MS;
    };
    for await (const message of messagesOf(response, noteId)) {
      if (this.isClosed || !isJsonObject(message)) continue;
      if (message.method === ACKNOWLEDGED) {
        if (!this.isAcknowledged) this.source.write(message);
        this.isAcknowledged = true;
      }
      // A result only says that this connection is over.
      else if (at(message, "result") === undefined) this.source.write(message);
    }
  }
}
