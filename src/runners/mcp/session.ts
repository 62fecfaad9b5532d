import {
  isInputRequiredResult,
  type RequestOptions,
  type Tool,
  withInputRequired,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import type { Progress } from "../../kernel/context.js";
import type { JsonObject } from "../../kernel/json.js";
import { type InputSchema, MAX_TIMEOUT_MS } from "../../kernel/row.js";
import type { Secrets } from "../../kernel/vault/secrets.js";
import { sleep, untilAborted } from "../../util/time.js";
import type { Asker } from "./askers.js";
import { Connection, type ConnectionParts, type Dialect } from "./connection.js";
import { cannotAnswer, upstreamFailed } from "./failures.js";
import { allPages, LISTS, type ListName, pageSchema } from "./pages.js";
import { Watches } from "./watches.js";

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

/** The requests that an upstream is sent over its connection. */
export class Session extends Connection {
  private readonly watches = new Watches((uri) => this.subscribe(uri));

  constructor(parts: ConnectionParts, dialect: Dialect, secrets: Secrets) {
    super(parts, dialect, secrets);
    this.client.setNotificationHandler("notifications/resources/updated", ({ params }) =>
      this.watches.notify(params.uri),
    );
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
}
