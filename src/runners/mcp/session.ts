import { Client, ProtocolError, SdkHttpError, type Tool, type Transport } from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Progress } from "../../kernel/context.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Host, UpstreamProcess } from "../../kernel/host/host.js";
import { isJsonObject, type Json, type JsonObject, sizeOf } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import { type InputSchema, MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { untilAborted } from "../../util/time.js";
import {
  beforeAnyCall,
  didNotStart,
  refusedRequest,
  SessionLost,
  upstreamFailed,
  WrongDialect,
} from "./failures.js";
import { refusalOf } from "./http-fetch.js";
import { MALFORMED_ANSWER } from "./messages.js";
import type { Health } from "./pool.js";
import { HttpTransport, STREAM_ENDED, StdioTransport } from "./transports.js";
import type { Upstream } from "./upstream.js";

/** The older opening goes first: most servers speak it, and some exit on a first request that they do not know. */
function dialectsOf({ server, target }: Upstream, known: Dialect | undefined): Dialect[] {
  const possible: Dialect[] =
    "process" in server || server.transport === "http"
      ? ["old", "new"]
      : server.transport === "sse"
        ? ["sse"]
        : ["old", "new", "sse"];
  const likely =
    known ?? (/\/sse\/?(?:\?|$)/.test(String((target.server as { url?: string }).url)) ? "sse" : "old");
  return [
    ...possible.filter((dialect) => dialect === likely),
    ...possible.filter((dialect) => dialect !== likely),
  ];
}

/** Opens a session in whichever dialect the upstream speaks. A failure carries its `last_output`. */
export async function connect(
  parts: SessionParts,
  secrets: Secrets,
  health: Health,
  start: AbortController,
): Promise<Session> {
  const { upstream, limits } = parts;
  const seconds = limits.upstream_start_seconds;
  const timer = setTimeout(() => start.abort(didNotStart(upstream.name, seconds)), seconds * 1000);
  let firstRefusal: GrammarError | undefined;
  try {
    for (const dialect of dialectsOf(upstream, health.dialect)) {
      start.signal.throwIfAborted();
      const session = new Session(parts, dialect, secrets);
      try {
        await session.open(start.signal);
        health.dialect = dialect;
        health.revision = session.revision;
        return session;
      } catch (error) {
        const cause = error instanceof WrongDialect ? error.refusal : (error as GrammarError);
        await session.close(cause);
        const failure = cause.withDetails({ last_output: session.errorOutput ?? undefined });
        if (!(error instanceof WrongDialect)) throw failure;
        firstRefusal ??= failure;
      }
    }
    throw firstRefusal;
  } finally {
    clearTimeout(timer);
  }
}

const SHOWN_OUTPUT_CHARS = 2000;

/** `old` opens with `initialize`, `new` with `server/discover`, and `sse` is `old` over the older HTTP transport. */
export type Dialect = "old" | "new" | "sse";

interface SessionParts {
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

  /** Redacted before it is cut, so that no half of a secret is left. */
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

const MOST_PAGES = 10_000;
/** Loose, so that one malformed tool does not hide the others. */
const TOOLS_PAGE = z.looseObject({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

type Page = z.output<typeof TOOLS_PAGE>;

/**
 * Every page of `tools/list`, with each tool as the upstream gave it. Cursors are opaque, so an empty or repeated
 * one is followed too. Some servers mean the end by those, which shows when the page brings nothing new.
 */
async function allTools(
  { upstream_bytes }: Limits,
  askPage: (params: { cursor?: string }) => Promise<Page>,
): Promise<JsonObject[]> {
  const tools: JsonObject[] = [];
  const names = new Set<Json | undefined>();
  const doubtful = new Set<string | undefined>([""]);
  let size = 0;
  let cursor: string | undefined;
  for (let pages = 1; ; pages++) {
    const page = await askPage(cursor === undefined ? {} : { cursor }).catch((error: unknown): Page => {
      if (cursor === "" && isInvalidCursor(error)) return { tools: [] };
      throw error;
    });
    // An item that is not an object is reported as a tool with no name.
    const listed = page.tools.map((tool): JsonObject => (isJsonObject(tool) ? tool : {}));
    if (doubtful.has(cursor) && listed.every(({ name }) => names.has(name))) return tools;
    size += sizeOf(page.tools as Json, new WeakMap());
    if (size > upstream_bytes || pages > MOST_PAGES)
      throw overLimit("The list of tools", "upstream_bytes", upstream_bytes);
    for (const tool of listed) {
      tools.push(tool);
      names.add(tool.name);
    }
    if (typeof page.nextCursor !== "string") return tools;
    doubtful.add(cursor);
    cursor = page.nextCursor;
  }
}

/** Only a refusal of the cursor means the end of the list. Any other failure may hide more tools. */
const isInvalidCursor = (error: unknown): boolean =>
  error instanceof GrammarError &&
  (error.details.status === 400 || (isJsonObject(error.details.body) && error.details.body.code === -32_602));
