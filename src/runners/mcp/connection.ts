import {
  Client,
  type ElicitResult,
  ProtocolError,
  SdkHttpError,
  type Transport,
} from "@modelcontextprotocol/client";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Executors, UpstreamProcess } from "../../kernel/host/executor.js";
import type { Host } from "../../kernel/host/host.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import { MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { nextTurn, untilAborted } from "../../util/time.js";
import { Askers } from "./askers.js";
import { beforeAnyCall, refusedRequest, SessionLost, upstreamFailed, WrongDialect } from "./failures.js";
import { refusalOf } from "./http-fetch.js";
import { MALFORMED_ANSWER } from "./messages.js";
import { HttpTransport, STREAM_ENDED, StdioTransport } from "./transports.js";
import type { ChangedList, Upstream } from "./upstream.js";

const SHOWN_OUTPUT_CHARS = 2000;

/** `old` opens with `initialize`, `new` with `server/discover`, and `sse` is `old` over the older HTTP transport. */
export type Dialect = "old" | "new" | "sse";

export interface ConnectionParts {
  host: Host;
  executors: Executors;
  limits: Limits;
  version: string;
  upstream: Upstream;
  actor: string;
  onListChanged(list: ChangedList): void;
  /** It can carry no more calls. Without a reason, those in flight may still finish. */
  onEnded(reason?: GrammarError): void;
}

/** One connection to an upstream, through the SDK's client: how it opens and ends, and what its errors mean. */
export class Connection {
  protected readonly client: Client;
  /** Aborted, with the reason, when the connection has broken or been closed. */
  private readonly life = new AbortController();
  protected readonly askers = new Askers();
  private readonly answered = new Set<Promise<void>>();
  private transport?: Transport;
  private child?: UpstreamProcess;
  private isOpen = false;

  constructor(
    protected readonly parts: ConnectionParts,
    protected readonly dialect: Dialect,
    public secrets: Secrets,
  ) {
    const versionNegotiation = dialect === "new" ? { mode: { pin: NEW_REVISION } } : undefined;
    const capabilities = { elicitation: { form: {}, url: {} } };
    this.client = new Client(
      { name: "grammar", version: parts.version },
      { versionNegotiation, capabilities },
    );
    for (const list of ["tools", "resources", "prompts"] as const)
      this.client.setNotificationHandler(`notifications/${list}/list_changed`, () =>
        parts.onListChanged(list),
      );
    this.client.setRequestHandler(
      "elicitation/create",
      ({ params }, { mcpReq }) =>
        this.askers.ask(mcpReq.id, params as JsonObject, mcpReq.signal) as Promise<ElicitResult>,
    );
  }

  get ended(): AbortSignal {
    return this.life.signal;
  }

  get revision(): string | null {
    return this.client.getNegotiatedProtocolVersion() ?? null;
  }

  /** Redacted before it is cut, so that no half of a secret is left. */
  get errorOutput(): string | null {
    return (
      String(this.secrets.redact(this.child?.errorOutput() ?? ""))
        .trim()
        .slice(-SHOWN_OUTPUT_CHARS) || null
    );
  }

  async open(signal: AbortSignal): Promise<void> {
    this.transport = await this.createTransport().catch((error: unknown) => {
      throw error instanceof GrammarError ? beforeAnyCall(error) : error;
    });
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
    if (this.dialect === "new") await this.listenForLists(signal);
  }

  /** A subscription that ends takes the session with it, so that the next call subscribes afresh. */
  private async listenForLists(signal: AbortSignal): Promise<void> {
    const { tools, resources, prompts } = this.client.getServerCapabilities() ?? {};
    const wanted = {
      toolsListChanged: tools?.listChanged,
      resourcesListChanged: resources?.listChanged,
      promptsListChanged: prompts?.listChanged,
    };
    if (!Object.values(wanted).includes(true)) return;
    const listening = this.client.listen(wanted, { timeout: 5000 });
    const subscription = await untilAborted(listening, signal).catch(() => undefined);
    void subscription?.closed.then(() => this.parts.onEnded());
  }

  /** For a call that needs no more of the server, and holds its result until it has ended. */
  noteAnswered(ended: Promise<void>): void {
    this.answered.add(ended);
    void ended.then(() => this.answered.delete(ended));
  }

  /** A stream does not say whose answer it carries, and the SDK takes a turn to hand it over. */
  private async answeredCallsEnded(): Promise<void> {
    await nextTurn();
    await Promise.all(this.answered);
  }

  async close(reason: GrammarError): Promise<void> {
    this.life.abort(reason);
    await this.transport?.close();
  }

  protected async answerOf<T>(asking: Promise<T>, signal: AbortSignal): Promise<T> {
    try {
      return await asking;
    } catch (error) {
      signal.throwIfAborted();
      throw error instanceof SessionLost ? error : this.explain(error);
    }
  }

  private async createTransport(): Promise<Transport> {
    const { host, executors, limits, upstream, actor } = this.parts;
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
        {
          upstream,
          openStream: host.openStream,
          limit,
          secrets,
          isSse: this.dialect === "sse",
          answeredCallsEnded: () => this.answeredCallsEnded(),
        },
        onBroken,
        (question, call) => this.askers.noteOrigin(question, call),
      );
    }
    const executor = await executors.on(upstream.target.machine);
    this.child = await executor.startUpstream(upstream.command(actor, this.secrets));
    return new StdioTransport(upstream.name, this.child, limit, onBroken);
  }

  private explain(error: unknown): GrammarError {
    const { upstream } = this.parts;
    if (this.life.signal.aborted) return this.life.signal.reason as GrammarError;
    if (error instanceof GrammarError) return error;
    if (error instanceof Error && error.cause instanceof GrammarError) return error.cause;
    if (error instanceof SdkHttpError)
      return refusalOf(upstream, error.status, String(error.data.text ?? error.message));
    // The message of this one is pages of JSON.
    if (error instanceof Error && error.name === "ZodError")
      return upstreamFailed(
        upstream.name,
        "gave an answer that cannot be used: it is not an MCP message",
        true,
      );
    if (!(error instanceof ProtocolError))
      return upstreamFailed(upstream.name, `gave an answer that cannot be used: ${messageOf(error)}`, true);
    if (error.code === STREAM_ENDED)
      return upstreamFailed(upstream.name, "dropped the connection before it answered", true);
    const { code, message, data } = error;
    if (code === MALFORMED_ANSWER)
      return upstreamFailed(upstream.name, "gave an answer that is not JSON-RPC", true).withDetails({
        body: data as Json,
      });
    return refusedRequest(upstream.name, message, { body: { code, message, data: data as Json } });
  }
}
