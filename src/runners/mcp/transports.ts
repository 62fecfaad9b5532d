import {
  isJSONRPCNotification,
  isJSONRPCRequest,
  type JSONRPCMessage,
  type JSONRPCRequest,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";
import { GrammarError } from "../../kernel/errors.js";
import type { UpstreamProcess } from "../../kernel/host/executor.js";
import { ANY_SHAPE, isJsonObject, stringifyJson, tryParseJson } from "../../kernel/json.js";
import { type LineLimit, linesOf } from "../../util/lines.js";
import { sleep } from "../../util/time.js";
import { upstreamFailed } from "./failures.js";
import { type HttpParts, upstreamFetch } from "./http-fetch.js";
import { marked, unmarked, withReadableResult, withValidEnvelope } from "./messages.js";

/** Unlike the SDK's own, it keeps the digits of long integers, and its process is one of ours to end. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;

  constructor(
    private readonly name: string,
    private readonly child: UpstreamProcess,
    private readonly limit: LineLimit,
    private readonly onBroken: (reason: GrammarError) => void,
  ) {}

  async start(): Promise<void> {
    void this.child.exited.then((how) => this.onBroken(upstreamFailed(this.name, how, true)), this.onBroken);
    this.read().catch((error: unknown) => {
      if (error instanceof GrammarError) this.onBroken(error);
    });
  }

  private async read(): Promise<void> {
    for await (const line of linesOf(this.child.output, this.limit)) {
      // Many servers print a banner or a log among their messages.
      const parsed = /^\s*[[{]/.test(line) ? tryParseJson(line, ANY_SHAPE) : undefined;
      for (const message of Array.isArray(parsed) ? parsed : [parsed]) {
        if (isJsonObject(message) && message.jsonrpc === "2.0")
          this.onmessage?.(withReadableResult(withValidEnvelope(message) as JSONRPCMessage));
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child.write(`${stringifyJson(message)}\n`);
  }

  async close(): Promise<void> {
    this.onclose?.();
    await this.child.end();
  }
}

/** The JSON-RPC code under which a request is failed here when its stream ends with no answer. */
export const STREAM_ENDED = -32_990;
const TERMINATE_MS = 1000;

/** The SDK's Streamable HTTP or SSE transport, made to fail a call whose connection drops instead of leaving it waiting. */
export class HttpTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  readonly hasPerRequestStream: boolean;
  private readonly inner: StreamableHTTPClientTransport | SSEClientTransport;
  /** The connections of unanswered requests, by id, each with the `relatedRequestId` that it was sent with. */
  private readonly unanswered = new Map<unknown, { connection: AbortController; call: unknown }>();

  constructor(
    parts: Omit<HttpParts, "onOverLimit" | "onQuestion">,
    onBroken: (reason: GrammarError) => void,
    onQuestion: (question: unknown, call: unknown) => void,
  ) {
    const { upstream, isSse } = parts;
    const url = new URL(upstream.address(parts.secrets()).url);
    const send = upstreamFetch({
      ...parts,
      onOverLimit: onBroken,
      onQuestion: (question, request) => onQuestion(question, this.unanswered.get(request)?.call),
    });
    // The event source keeps only the text of an error.
    const fetch: typeof send = (address, init) =>
      send(address, init).catch((error: unknown) => {
        if (isSse && init?.method !== "POST" && error instanceof GrammarError) onBroken(error);
        throw error;
      });
    this.hasPerRequestStream = !isSse;
    this.inner = isSse
      ? new SSEClientTransport(url, { fetch })
      : new StreamableHTTPClientTransport(url, { fetch });
    this.inner.onmessage = (message: JSONRPCMessage) => this.receive(withReadableResult(unmarked(message)));
    this.inner.onclose = () => this.onclose?.();
    // It would reconnect by itself, to a session that was never initialised.
    this.inner.onerror = (error) => {
      if (error instanceof SseError) onBroken(upstreamFailed(upstream.name, "closed its event stream", true));
    };
  }

  start(): Promise<void> {
    return this.inner.start();
  }

  setProtocolVersion(version: string): void {
    this.inner.setProtocolVersion(version);
  }

  async send(message: JSONRPCMessage, options: TransportSendOptions = {}): Promise<void> {
    if (isJSONRPCRequest(message)) return this.request(message, options);
    try {
      await (this.inner as Transport).send(marked(message), options);
    } finally {
      // A server never answers a cancelled request, and would hold its connection for as long as the session.
      if (isJSONRPCNotification(message) && message.method === "notifications/cancelled")
        this.unanswered.get(message.params?.requestId)?.connection.abort();
    }
  }

  private async request(message: JSONRPCRequest, options: TransportSendOptions): Promise<void> {
    const { id } = message;
    const forget = (): void => void this.unanswered.delete(id);
    // Since 2026-07-28 the client cancels by closing the connection itself.
    let { requestSignal } = options;
    if (!requestSignal) {
      const connection = new AbortController();
      this.unanswered.set(id, { connection, call: options.relatedRequestId });
      requestSignal = connection.signal;
      requestSignal.addEventListener("abort", forget);
    }
    // The client ignores this for a request that has had its answer.
    const onRequestStreamEnd = (): void => {
      options.onRequestStreamEnd?.();
      this.receive({ jsonrpc: "2.0", id, error: { code: STREAM_ENDED, message: "The stream ended." } });
    };
    try {
      await (this.inner as Transport).send(marked(message), {
        ...options,
        requestSignal,
        onRequestStreamEnd,
      });
    } catch (error) {
      forget();
      throw error;
    }
  }

  private receive(message: JSONRPCMessage): void {
    if (!("method" in message)) this.unanswered.delete(message.id);
    this.onmessage?.(message);
  }

  async close(): Promise<void> {
    if (this.inner instanceof StreamableHTTPClientTransport)
      await Promise.race([this.inner.terminateSession().catch(() => {}), sleep(TERMINATE_MS)]);
    await this.inner.close();
  }
}
