import { Client, ProtocolError, SdkHttpError, type Tool, type Transport } from "@modelcontextprotocol/client";
import type { Progress } from "../../kernel/context.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Host, UpstreamProcess } from "../../kernel/host/host.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import { type InputSchema, MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { untilAborted } from "../../util/until-aborted.js";
import { beforeAnyCall, refusedRequest, SessionLost, WrongDialect, wentAway } from "./failures.js";
import { refusalOf } from "./http-fetch.js";
import { HttpTransport, STREAM_ENDED } from "./http-transport.js";
import { MALFORMED_ANSWER } from "./lenient.js";
import { StdioTransport } from "./stdio-transport.js";
import type { Upstream } from "./target.js";
import { allTools, TOOLS_PAGE } from "./tool-list.js";

const SHOWN_OUTPUT_CHARS = 2000;

/** `old` opens with `initialize`, `new` with `server/discover`, and `sse` is `old` over the older HTTP transport. */
export type Dialect = "old" | "new" | "sse";

export interface SessionParts {
  host: Host;
  limits: Limits;
  version: string;
  upstream: Upstream;
  actor: string;
  onToolsChanged(): void;
  /** It can carry no more calls. Without a reason, those in flight may still finish. */
  onEnded(reason?: GrammarError): void;
}

export interface ToolCall {
  name: string;
  args: JsonObject;
  schema: InputSchema;
  meta?: Record<string, string>;
  onProgress(update: Progress): void;
}

/** One connection to an upstream, through the SDK's client. */
export class Session {
  private readonly client: Client;
  /** Aborted, with the reason, when the connection has broken or been closed. */
  private readonly life = new AbortController();
  private transport?: Transport;
  private child?: UpstreamProcess;
  private isOpen = false;

  constructor(
    private readonly parts: SessionParts,
    private readonly dialect: Dialect,
    public secrets: Secrets,
  ) {
    const versionNegotiation = dialect === "new" ? { mode: { pin: NEW_REVISION } } : undefined;
    this.client = new Client({ name: "grammar", version: parts.version }, { versionNegotiation });
    this.client.setNotificationHandler("notifications/tools/list_changed", parts.onToolsChanged);
  }

  get revision(): string | null {
    return this.client.getNegotiatedProtocolVersion() ?? null;
  }

  /** Blanked before it is cut, so that no half of a secret is left. */
  get errorOutput(): string | null {
    return (
      String(this.secrets.redact(this.child?.errorOutput() ?? ""))
        .trim()
        .slice(-SHOWN_OUTPUT_CHARS) || null
    );
  }

  async open(signal: AbortSignal): Promise<void> {
    this.transport = await this.createTransport();
    try {
      const connecting = this.client.connect(this.transport, { timeout: MAX_TIMEOUT_MS });
      await untilAborted(untilAborted(connecting, this.life.signal), signal);
    } catch (error) {
      const failure = beforeAnyCall(this.explain(error instanceof SessionLost ? error.cause : error));
      const isRefusal =
        error instanceof ProtocolError || [400, 404, 405, 406, 415].includes(Number(failure.details.status));
      throw isRefusal || (this.dialect === "new" && !signal.aborted) ? new WrongDialect(failure) : failure;
    }
    this.isOpen = true;
    if (this.dialect === "new" && this.client.getServerCapabilities()?.tools?.listChanged)
      await this.subscribe(signal);
  }

  /** A subscription that ends takes the session with it, so that the next call subscribes afresh. */
  private async subscribe(signal: AbortSignal): Promise<void> {
    const listening = this.client.listen({ toolsListChanged: true }, { timeout: 5000 });
    const subscription = await untilAborted(listening, signal).catch(() => undefined);
    void subscription?.closed.then(() => this.parts.onEnded());
  }

  callTool({ name, args, schema, meta, onProgress }: ToolCall, signal: AbortSignal): Promise<JsonObject> {
    const toolDefinition = { name, inputSchema: schema } as Tool;
    const options = { signal, timeout: MAX_TIMEOUT_MS, onprogress: onProgress, toolDefinition };
    return this.answerOf(
      this.client.callTool({ name, arguments: args, ...(meta && { _meta: meta }) }, options),
      signal,
    ) as Promise<JsonObject>;
  }

  async listTools(signal: AbortSignal): Promise<JsonObject[]> {
    if (!this.client.getServerCapabilities()?.tools) return [];
    return allTools(this.parts.limits, (params) =>
      this.answerOf(this.client.request({ method: "tools/list", params }, TOOLS_PAGE, { signal }), signal),
    );
  }

  async close(reason: GrammarError): Promise<void> {
    this.life.abort(reason);
    await this.transport?.close();
  }

  private async answerOf<T>(asking: Promise<T>, signal: AbortSignal): Promise<T> {
    try {
      return await asking;
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof SessionLost ? error : this.explain(error);
    }
  }

  private async createTransport(): Promise<Transport> {
    const { host, limits, upstream, actor } = this.parts;
    const limit = {
      maxChars: limits.upstream_bytes,
      exceeded: () =>
        overLimit("The upstream's answer", "upstream_bytes", limits.upstream_bytes).withDetails({
          ran: true,
        }),
    };
    const onBroken = (reason: GrammarError): void => {
      if (this.life.signal.aborted) return;
      this.life.abort(reason);
      if (this.isOpen) this.parts.onEnded(reason);
    };
    if (upstream.origin) {
      const secrets = (): Secrets => this.secrets;
      return new HttpTransport(
        { upstream, openStream: host.openStream, limit, secrets, isSse: this.dialect === "sse" },
        onBroken,
      );
    }
    this.child = await host.startUpstream(upstream.command(actor, this.secrets));
    return new StdioTransport(upstream.name, this.child, limit, onBroken);
  }

  private explain(error: unknown): GrammarError {
    const { upstream } = this.parts;
    if (this.life.signal.aborted) return this.life.signal.reason as GrammarError;
    if (error instanceof GrammarError) return error;
    if (error instanceof Error && error.cause instanceof GrammarError) return error.cause;
    if (error instanceof SdkHttpError)
      return refusalOf(upstream, error.status, String(error.data.text ?? error.message));
    if (!(error instanceof ProtocolError))
      return wentAway(upstream.name, `gave an answer that cannot be used: ${messageOf(error)}`, true);
    if (error.code === STREAM_ENDED)
      return wentAway(upstream.name, "dropped the connection before it answered", true);
    const { code, message, data } = error;
    if (code === MALFORMED_ANSWER)
      return wentAway(upstream.name, "gave an answer that is not JSON-RPC", true).withDetails({
        body: data as Json,
      });
    return refusedRequest(upstream.name, message, { body: { code, message, data: data as Json } });
  }
}
