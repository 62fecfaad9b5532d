import { isBehind, PRIVATE_HEADERS, STREAM_BACKLOG, STREAM_HEADERS } from "../http/io.js";

export const EVENT_STREAM = "text/event-stream";
/** Clients and proxies give up on a minute of silence. */
export const KEEP_ALIVE_MS = 15_000;

export const respondInEvents = (body: ReadableStream<Uint8Array>): Response =>
  new Response(body, { headers: { "content-type": EVENT_STREAM, ...STREAM_HEADERS } });

/** A slower call gets a stream, which can be kept alive. */
const QUICK_MS = 200;

const AS_JSON = { ...PRIVATE_HEADERS, "content-type": "application/json" };
const encoder = new TextEncoder();

/** The HTTP response to one request: plain JSON if the answer is quick and comes first, and otherwise a stream of events. */
export class Reply {
  readonly response: Promise<Response>;
  private respond!: (response: Response) => void;
  private timer = setTimeout(() => this.openStream(), QUICK_MS);
  private stream?: ReadableStreamDefaultController<Uint8Array>;
  private isOver = false;

  constructor() {
    this.response = new Promise((resolve) => {
      this.respond = resolve;
    });
  }

  notify(message: string): void {
    this.write(`event: message\ndata: ${message}\n\n`);
  }

  progress(message: string): void {
    if (!isBehind(this.stream)) this.notify(message);
  }

  end(message: string | undefined): void {
    if (this.isOver) return;
    if (message === undefined) this.openStream();
    else if (this.stream) this.notify(message);
    else this.respond(new Response(message, { headers: { ...AS_JSON } }));
    this.stream?.close();
    this.finish();
  }

  private write(text: string): void {
    if (this.isOver) return;
    this.openStream();
    this.stream?.enqueue(encoder.encode(text));
  }

  private openStream(): void {
    if (this.stream) return;
    clearTimeout(this.timer);
    this.timer = setInterval(() => this.write(": keep-alive\n\n"), KEEP_ALIVE_MS);
    const body = new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.stream = controller;
        },
        cancel: () => this.finish(),
      },
      STREAM_BACKLOG,
    );
    this.respond(respondInEvents(body));
  }

  private finish(): void {
    this.isOver = true;
    clearTimeout(this.timer);
  }
}
