import { type InputRequiredResult, ProtocolError } from "@modelcontextprotocol/server";
import type { Caller } from "../../kernel/caller.js";
import type { CallOptions, Elicit } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { hashJson, randomHex } from "../../kernel/hash.js";
import {
  isJsonObject,
  type Json,
  type JsonObject,
  member,
  objectOr,
  stringifyJson,
  textOf,
} from "../../kernel/json.js";
import { untilAborted } from "../../util/time.js";
import { INVALID_PARAMS } from "./json-rpc.js";

const ANSWER_MS = 10 * 60 * 1000;
const ELICIT = "elicitation/create";

export const CAPABILITIES_IN_META = "io.modelcontextprotocol/clientCapabilities";

/** The kinds of question that a client's capabilities say it can ask. One that names none can show a form. */
export function modesOf(capabilities: unknown): string[] {
  const { elicitation } = objectOr(capabilities as Json);
  if (!isJsonObject(elicitation)) return [];
  const named = ["form", "url"].filter((mode) => mode in elicitation);
  return named.length > 0 ? named : ["form"];
}

function requireMode(modes: string[], { mode = "form" }: JsonObject): void {
  if (!modes.includes(textOf(mode)))
    throw new Error(`The caller's client does not support elicitation in the mode ${textOf(mode)}.`);
}

const abandoned = (why: string): GrammarError =>
  new GrammarError("cancelled", `The call asked a question, and ${why}.`, "Call again, and answer it.");

/** What a door adds to a call that its client can follow, cancel and answer. */
export type CallControls = Pick<CallOptions, "cancelSignal" | "onProgress" | "elicit">;

/** One request of 2026-07-28: a call's first, or a repeat that brings answers. */
export interface Round {
  /** Who called what. A repeat must have the same. */
  binding(): string;
  modes: string[];
  signal: AbortSignal;
  onProgress: CallOptions["onProgress"];
  requestState?: string;
  inputResponses?: JsonObject;
}

export const bindingOf = ({ actor }: Caller, method: string, name: string, args: object = {}): string =>
  // The SDK and the direct path differ on long integers, so both are compared as doubles.
  hashJson([actor, method, name, JSON.parse(stringifyJson(args))]);

/** A call that goes on running between the rounds in which its client answers. */
class Conversation {
  readonly controller = new AbortController();
  readonly result: Promise<unknown>;
  readonly open = new Map<string, { question: JsonObject; resolve(answer: JsonObject): void }>();
  onQuestion?: () => void;
  expiry?: ReturnType<typeof setTimeout>;
  private asked = 0;

  constructor(
    public round: Round,
    work: (controls: CallControls) => Promise<unknown>,
  ) {
    this.result = work({
      cancelSignal: this.controller.signal,
      onProgress: (update) => this.onQuestion && this.round.onProgress?.(update),
      elicit: (question, signal) => this.ask(question, signal),
    });
  }

  private async ask(question: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    requireMode(this.round.modes, question);
    const id = `question-${++this.asked}`;
    const answer = new Promise<JsonObject>((resolve) => this.open.set(id, { question, resolve }));
    this.onQuestion?.();
    return untilAborted(answer, signal).finally(() => this.open.delete(id));
  }
}

/** The questions that upstream servers have put to this node's clients, and that wait for their answers. */
export class Questions {
  private readonly sent = new Map<string, (reply: JsonObject) => void>();
  private readonly paused = new Map<string, Conversation>();
  private readonly stopping = new AbortController();

  /** Before 2026-07-28 a question goes out on the call's stream, and its answer comes in a request of its own. */
  onStream(
    actor: string,
    modes: string[],
    send: (message: JsonObject) => void,
    connection: () => AbortSignal,
  ): Elicit | undefined {
    if (modes.length === 0) return undefined;
    return async (question, signal) => {
      requireMode(modes, question);
      const id = `question-${randomHex(16)}`;
      const replying = new Promise<JsonObject>((resolve) => this.sent.set(`${actor} ${id}`, resolve));
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(abandoned("no answer came in time")), ANSWER_MS);
      send({ id, method: ELICIT, params: question });
      const { result, error } = await untilAborted(
        replying,
        AbortSignal.any([signal, connection(), late.signal, this.stopping.signal]),
      )
        .catch((reason: unknown) => {
          send({ method: "notifications/cancelled", params: { requestId: id } });
          throw reason;
        })
        .finally(() => {
          clearTimeout(timer);
          this.sent.delete(`${actor} ${id}`);
        });
      if (isJsonObject(result)) return result;
      throw new Error(`The caller's client did not ask its user: ${objectOr(error).message}`);
    };
  }

  /** Takes a client's response to a question. False for any other message. */
  receive(actor: string, message: Json | undefined): boolean {
    if (!isJsonObject(message) || message.method !== undefined || typeof message.id !== "string")
      return false;
    const resolve = this.sent.get(`${actor} ${message.id}`);
    resolve?.(message);
    return resolve !== undefined;
  }

  /** Since then, the question is the request's result. The call waits here, so that it runs once and has one receipt. */
  async inRounds<Result>(
    round: Round,
    work: (controls: CallControls) => Promise<Result>,
  ): Promise<Result | InputRequiredResult> {
    const { modes, signal, onProgress, requestState } = round;
    if (requestState === undefined && modes.length === 0) return work({ cancelSignal: signal, onProgress });
    const call =
      requestState === undefined ? new Conversation(round, work) : this.resume(requestState, round);
    const cancel = (): void => call.controller.abort();
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    const asking = new Promise<undefined>((resolve) => {
      call.onQuestion = () => resolve(undefined);
      if (call.open.size > 0) resolve(undefined);
    });
    try {
      return ((await Promise.race([call.result, asking])) as Result | undefined) ?? this.pause(call);
    } finally {
      call.onQuestion = undefined;
      signal.removeEventListener("abort", cancel);
    }
  }

  stop(): void {
    const reason = abandoned("the server stopped before it was answered");
    this.stopping.abort(reason);
    for (const { controller } of this.paused.values()) controller.abort(reason);
  }

  private pause(call: Conversation): InputRequiredResult {
    const requestState = randomHex(16);
    this.paused.set(requestState, call);
    call.expiry = setTimeout(() => {
      this.paused.delete(requestState);
      call.controller.abort(abandoned("no answer came in time"));
    }, ANSWER_MS).unref();
    const requests = [...call.open].map(([id, { question }]) => [id, { method: ELICIT, params: question }]);
    return { resultType: "input_required", inputRequests: Object.fromEntries(requests), requestState };
  }

  private resume(requestState: string, round: Round): Conversation {
    const call = this.paused.get(requestState);
    if (!call || call.round.binding() !== round.binding())
      throw new ProtocolError(
        INVALID_PARAMS,
        "No such call waits for an answer here: its requestState is used, has expired or is another call's. Check whether it took effect, and call afresh.",
      );
    this.paused.delete(requestState);
    clearTimeout(call.expiry);
    call.round = round;
    for (const [id, { resolve }] of call.open) {
      const answer = member(round.inputResponses ?? {}, id);
      if (isJsonObject(answer) && call.open.delete(id)) resolve(answer);
    }
    return call;
  }
}
