import type { LanguageModelV3GenerateResult } from "@ai-sdk/provider";
import type { CallContext } from "../../kernel/context.js";
import { GrammarError } from "../../kernel/errors.js";
import { stringifyJson } from "../../kernel/json.js";
import type { Usage } from "../../kernel/ledger/receipt-view.js";
import { type Limits, overLimit, timerMs } from "../../kernel/limits.js";
import type { ModelRequest } from "./model.js";

const CHARS_PER_TOKEN = 4;

/** One agent's spending, held to limits that it shares with every other agent in its tree of calls. */
export class Budget {
  /** Aborted when the call is, or when the tree's time is up. */
  readonly signal: AbortSignal;
  private readonly timer: ReturnType<typeof setTimeout>;
  private readonly usage: Usage;

  constructor(
    model: string,
    private readonly context: CallContext,
    private readonly limits: Limits,
  ) {
    this.usage = { model, turns: 0, input_tokens: 0, output_tokens: 0 };
    context.recordUsage(this.usage);
    context.tree.used.agentsEndAt ??= performance.now() + timerMs(limits.agent_seconds);
    const clock = new AbortController();
    const stop = (): void => clock.abort(outOfTime(limits.agent_seconds));
    const leftMs = context.tree.used.agentsEndAt - performance.now();
    if (leftMs <= 0) stop();
    this.timer = setTimeout(stop, Math.max(0, leftMs));
    this.signal = AbortSignal.any([context.signal, clock.signal]);
  }

  get hasSpent(): boolean {
    return this.usage.turns > 0;
  }

  /** Throws unless the limits allow another turn. */
  check(): void {
    const { turns, tokens } = this.context.tree.used;
    const { agent_turns, agent_tokens } = this.limits;
    this.signal.throwIfAborted();
    if (turns >= agent_turns) throw overLimit("The number of model turns", "agent_turns", agent_turns);
    if (tokens >= agent_tokens) throw overLimit("The number of model tokens", "agent_tokens", agent_tokens);
  }

  /** Counts a turn before it is taken, so that agents running at once cannot all take the last. Returns its output limit. */
  beginTurn(): number {
    this.check();
    this.context.tree.used.turns++;
    this.usage.turns++;
    return Math.min(
      this.limits.agent_output_tokens,
      this.limits.agent_tokens - this.context.tree.used.tokens,
    );
  }

  /** Some local servers count nothing, and the limit must hold for them too. */
  endTurn(request: ModelRequest, { usage, content }: LanguageModelV3GenerateResult): void {
    const estimate = (value: unknown): number => Math.ceil(stringifyJson(value).length / CHARS_PER_TOKEN);
    const isCounted = Boolean(usage.inputTokens.total || usage.outputTokens.total);
    const input = isCounted ? (usage.inputTokens.total ?? 0) : estimate(request);
    const output = isCounted ? (usage.outputTokens.total ?? 0) : estimate(content);
    if (!isCounted) this.usage.estimated = true;
    this.usage.input_tokens += input;
    this.usage.output_tokens += output;
    this.context.tree.used.tokens += input + output;
  }

  /** The error for a turn that was cut off at the output limit that `beginTurn` gave it. */
  cutOff(maxTokens: number): GrammarError {
    const limit = maxTokens < this.limits.agent_output_tokens ? "agent_tokens" : "agent_output_tokens";
    return overLimit("The model's answer", limit, this.limits[limit]);
  }

  close(): void {
    clearTimeout(this.timer);
  }
}

const outOfTime = (maximum: number): GrammarError =>
  new GrammarError(
    "timeout",
    `The time taken is over the limit agent_seconds (${maximum}).`,
    "See in the receipt which calls took effect. Ask for less, or ask the owner to raise it with --limit agent_seconds=N.",
    { limit: "agent_seconds", maximum },
  );
