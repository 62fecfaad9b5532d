import {
  Client,
  type ElicitResult,
  isInputRequiredResult,
  ProtocolError,
  type RequestOptions,
  SdkHttpError,
  type Tool,
  type Transport,
  withInputRequired,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Progress } from "../../kernel/context.js";
import { GrammarError, messageOf } from "../../kernel/errors.js";
import type { Executors, UpstreamProcess } from "../../kernel/host/executor.js";
import type { Host } from "../../kernel/host/host.js";
import type { Json, JsonObject } from "../../kernel/json.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import { NEW_REVISION } from "../../kernel/mcp-revision.js";
import { type InputSchema, MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { nextTurn, sleep, untilAborted } from "../../util/time.js";
import { type Asker, Askers } from "./askers.js";
import {
  beforeAnyCall,
  cannotAnswer,
  refusedRequest,
  SessionLost,
  upstreamFailed,
  WrongDialect,
} from "./failures.js";
import { refusalOf } from "./http-fetch.js";
import { MALFORMED_ANSWER } from "./messages.js";
import { allPages, LISTS, type ListName, pageSchema } from "./pages.js";
import { HttpTransport, STREAM_ENDED, StdioTransport } from "./transports.js";
import type { ChangedList, Upstream } from "./upstream.js";
import { Watches } from "./watches.js";

const SHOWN_OUTPUT_CHARS = 2000;

/** `old` opens with `initialize`, `new` with `server/discover`, and `sse` is `old` over the older HTTP transport. */
export type Dialect = "old" | "new" | "sse";

export interface SessionParts {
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

/** What a request brings of its caller. */
export interface Asking extends Asker {
  meta?: Record<string, string>;
  onProgress(update: Progress): void;
}

/** All that a server says of itself. */
export type Offerings = {
  tools: JsonObject[];
  hasResources: boolean;
  hasPrompts: boolean;
  instructions?: string;
};

const MOST_ROUNDS = 20;
const RETRY_MS = 250;
const CAPABILITIES_IN_META = "io.modelcontextprotocol/clientCapabilities";

/** Loose, so that a null or an odd block does not lose the whole answer. */
const RESULTS = {
  "resources/read": z.looseObject({ contents: z.array(z.looseObject({})) }),
  "prompts/get": z.looseObject({ messages: z.array(z.looseObject({})) }),
};
/** Left to find this schema itself, the SDK makes a validation error for every call. Blocks are checked on arrival. */
const TOOL_RESULT = z
  .looseObject({
    content: z.array(z.unknown()).optional(),
    structuredContent: z.record(z.string(), z.unknown()).optional(),
    isError: z.boolean().optional(),
  })
  .refine(
    ({ content, task, inputRequests, requestState }) => content || !(task || inputRequests || requestState),
    "It has no content, and is another kind of result.",
  );
const COMPLETION = z.looseObject({ completion: z.looseObject({ values: z.array(z.string()) }) });

/** The SDK's maps hold a listener until a full garbage collection, and with it the caller's whole request. */
function detachable(listener: Asking["onProgress"] | undefined) {
  return {
    onprogress: (update: Progress): void => listener?.(update),
    detach(): void {
      listener = undefined;
    },
  };
}

/** One connection to an upstream, through the SDK's client. */
export class Session {
  private readonly client: Client;
  /** Aborted, with the reason, when the connection has broken or been closed. */
  private readonly life = new AbortController();
  private readonly askers = new Askers();
  private readonly answered = new Set<Promise<void>>();
  private readonly watches = new Watches((uri) => this.subscribe(uri));
  private transport?: Transport;
  private child?: UpstreamProcess;
  private isOpen = false;

  constructor(
    private readonly parts: SessionParts,
    private readonly dialect: Dialect,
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
    this.client.setNotificationHandler("notifications/resources/updated", ({ params }) =>
      this.watches.notify(params.uri),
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

  callTool(name: string, args: JsonObject, schema: InputSchema, asking: Asking): Promise<JsonObject> {
    const toolDefinition = { name, inputSchema: schema } as Tool;
    return this.converse(asking, (more, options) => {
      const params = { name, arguments: args, ...more };
      // Only the new revision needs the definition, to copy arguments into headers.
      return this.dialect === "new"
        ? this.client.callTool(params, { toolDefinition, ...options })
        : this.client.request({ method: "tools/call", params }, TOOL_RESULT, options);
    });
  }

  fetch(method: keyof typeof RESULTS, params: JsonObject, asking: Asking): Promise<JsonObject> {
    return this.converse(asking, (more, options) =>
      this.client.request(
        { method, params: { ...params, ...more } },
        withInputRequired(RESULTS[method]),
        options,
      ),
    );
  }

  /** Sends a request until it has its result. Since 2026-07-28 a server asks by answering, and is then sent it again. */
  private converse(
    asking: Asking,
    send: (more: object, options: RequestOptions) => Promise<unknown>,
  ): Promise<JsonObject> {
    const { signal, elicit } = asking;
    const { onprogress, detach } = detachable(asking.onProgress);
    const meta =
      this.dialect === "new" && !elicit ? { ...asking.meta, [CAPABILITIES_IN_META]: {} } : asking.meta;
    const conversing = this.askers.during(asking, async (relatedRequestId) => {
      const options = {
        signal,
        timeout: MAX_TIMEOUT_MS,
        onprogress,
        allowInputRequired: true,
        relatedRequestId,
      };
      let replies = {};
      for (let round = 0; round < MOST_ROUNDS; round++) {
        const result = await this.answerOf(
          send({ ...replies, ...(meta && { _meta: meta }) }, options),
          signal,
        );
        if (this.dialect !== "new" || !isInputRequiredResult(result)) return result as JsonObject;
        const { inputRequests = {}, requestState } = result;
        const answers: [string, JsonObject][] = [];
        for (const [id, { method, params }] of Object.entries(inputRequests)) {
          const asked = method === "elicitation/create" ? elicit?.(params as JsonObject, signal) : undefined;
          const answer = await asked?.catch(() => signal.throwIfAborted());
          if (!answer) throw cannotAnswer(this.parts.upstream.name, method);
          answers.push([id, answer]);
        }
        if (answers.length === 0) await sleep(RETRY_MS, signal);
        replies = {
          requestState,
          ...(answers.length > 0 && { inputResponses: Object.fromEntries(answers) }),
        };
      }
      throw upstreamFailed(
        this.parts.upstream.name,
        `still asked for input after ${MOST_ROUNDS} rounds`,
        true,
      );
    });
    return conversing.finally(detach);
  }

  async offerings(signal: AbortSignal): Promise<Offerings> {
    const { tools, resources, prompts } = this.client.getServerCapabilities() ?? {};
    return {
      tools: tools ? await this.list("tools", signal) : [],
      hasResources: resources !== undefined,
      hasPrompts: prompts !== undefined,
      instructions: this.client.getInstructions(),
    };
  }

  list(list: ListName, signal: AbortSignal): Promise<JsonObject[]> {
    const { method } = LISTS[list];
    return allPages(
      list,
      this.parts.limits,
      (params) =>
        this.answerOf(
          this.client.request({ method, params }, pageSchema(list), { signal }),
          signal,
        ) as Promise<JsonObject>,
    );
  }

  async complete(params: JsonObject, signal: AbortSignal): Promise<JsonObject | undefined> {
    if (!this.client.getServerCapabilities()?.completions) return undefined;
    const asking = this.client.request({ method: "completion/complete", params }, COMPLETION, { signal });
    return (await this.answerOf(asking, signal)) as JsonObject;
  }

  /** Undefined if the server tells of no changes. */
  async watch(uri: string, onChange: () => void, signal: AbortSignal): Promise<{ stop(): void } | undefined> {
    if (!this.client.getServerCapabilities()?.resources?.subscribe) return undefined;
    const watch = this.watches.add(uri, onChange);
    await this.answerOf(untilAborted(watch.ready, signal), signal).catch((error: unknown) => {
      watch.stop();
      throw error;
    });
    return watch;
  }

  private async subscribe(uri: string): Promise<() => Promise<unknown>> {
    if (this.dialect !== "new") {
      await this.client.subscribeResource({ uri });
      return () => this.client.unsubscribeResource({ uri });
    }
    const subscription = await this.client.listen({ resourceSubscriptions: [uri] });
    return () => subscription.close();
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

  private async answerOf<T>(asking: Promise<T>, signal: AbortSignal): Promise<T> {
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
