import type {
  LanguageModelV3Content,
  LanguageModelV3Message,
  LanguageModelV3ToolResultPart,
} from "@ai-sdk/provider";
import type { Caller } from "../../kernel/caller.js";
import { GrammarError } from "../../kernel/errors.js";
import { type Limits, overLimit } from "../../kernel/limits.js";
import type { Offload } from "../../kernel/metering/offload.js";
import { meteredTurn } from "../../kernel/syntax/model-turn.js";
import type { Budget } from "./budget.js";
import type { AskModel, ModelRequest } from "./model.js";
import { type Ending, endingOf } from "./model.js";
import { repeatedTag, strayTag, UNREADABLE_CALL } from "./prompt.js";
import { argumentsIn, type Toolbox } from "./toolbox.js";
import { markIntegers, TAKES_NO_TOOLS } from "./transport.js";

type Calls = "native" | "tags";
type Mistake = "unreadable" | "stray" | "repeated";
type AssistantMessage = Extract<LanguageModelV3Message, { role: "assistant" }>;

interface ConversationParts {
  ask: AskModel;
  budget: Budget;
  caller: Caller;
  limits: Limits;
  offload: Offload;
  /** Absent for an agent that calls nothing. */
  toolbox?: Toolbox;
  systemPrompt(calls: Calls): string;
  /** Left open, it is native until the provider refuses that. */
  calls?: Calls;
}

/** Asks the model, makes the calls that it asks for and shows it their results, until it replies. */
export class Conversation {
  private readonly history: LanguageModelV3Message[] = [];
  private tools: ModelRequest["tools"];
  /** What the model has been told of since its last call. */
  private readonly corrected = new Set<Mistake>();

  constructor(private readonly parts: ConversationParts) {}

  async run(message: string): Promise<string> {
    const { toolbox, budget, limits, calls } = this.parts;
    if (calls !== "tags") this.tools = await toolbox?.tools();
    this.say(message);
    for (;;) {
      const { content, ending } = await this.takeTurn();
      const text = content.map((part) => (part.type === "text" ? part.text : "")).join("");
      const toolCalls = content.filter((part) => part.type === "tool-call");
      if (ending.kind === "malformed_call" || (ending.kind === "calls" && toolCalls.length === 0)) {
        if (this.correct("unreadable", text, UNREADABLE_CALL)) continue;
        throw noAnswer(ending.reason);
      }
      const { tags: written, strays, reply } = await meteredTurn(text, limits.tags, this.parts.offload);
      // Beside a native call a tag only narrates it, and would make the same call twice.
      const tags = toolCalls.length > 0 || calls === "native" ? [] : written;
      const repeated = (await toolbox?.repeatedAmong(tags)) ?? [];
      const count = toolCalls.length + tags.length;
      if (!toolbox || count === repeated.length) {
        if (repeated[0] && this.correct("repeated", text, repeatedTag(repeated[0].key, this.callStyle)))
          continue;
        const stray = this.tools ? undefined : await toolbox?.firstCallable(strays);
        if (stray && this.correct("stray", text, strayTag(stray))) continue;
        if (reply === "") throw noAnswer(ending.reason);
        return reply;
      }
      if (count > limits.tags) throw overLimit("The number of calls in one turn", "tags", limits.tags);
      // A call is not made unless the model has a turn left to read its result.
      budget.check();
      this.corrected.clear();
      this.history.push({ role: "assistant", content: content.flatMap((part) => asHistory(part, limits)) });
      if (toolCalls.length > 0) {
        const results: LanguageModelV3ToolResultPart[] = [];
        for (const call of toolCalls) {
          const output = { type: "text", value: await toolbox.callNatively(call) } as const;
          results.push({ type: "tool-result", toolCallId: call.toolCallId, toolName: call.toolName, output });
        }
        this.history.push({ role: "tool", content: results });
      } else {
        const results: string[] = [];
        for (const tag of tags)
          results.push(
            repeated.includes(tag) ? repeatedTag(tag.key, this.callStyle) : await toolbox.callByTag(tag),
          );
        this.say(results.join("\n\n"));
      }
    }
  }

  private get callStyle(): Calls {
    return this.tools ? "native" : "tags";
  }

  private async takeTurn(): Promise<{ content: LanguageModelV3Content[]; ending: Ending }> {
    const { ask, budget, caller, calls } = this.parts;
    await caller.confirm();
    const maxTokens = budget.beginTurn();
    const result = await ask(this.request(maxTokens)).catch((error: unknown) => {
      const refusesTools = error instanceof GrammarError && TAKES_NO_TOOLS.test(error.message);
      if (!refusesTools || calls || !this.tools) throw error;
      this.tools = undefined;
      return ask(this.request(maxTokens));
    });
    budget.endTurn(this.request(maxTokens), result);
    const ending = endingOf(result);
    // Half an answer would pass for a whole one, and half a call must not run.
    if (ending.kind === "context_full") throw contextFull();
    if (ending.kind === "length") throw budget.cutOff(maxTokens);
    if (ending.kind === "broken") throw noAnswer(ending.reason);
    return { content: result.content, ending };
  }

  private request(maxOutputTokens: number): ModelRequest {
    const { tools, history } = this;
    const content = this.parts.systemPrompt(this.callStyle);
    // Every turn repeats the tools and this prompt, and Anthropic caches only when asked.
    const providerOptions = { anthropic: { cacheControl: { type: "ephemeral" } } };
    const prompt = content ? [{ role: "system", content, providerOptions } as const, ...history] : history;
    return { prompt, tools, maxOutputTokens };
  }

  /** Tells the model why its turn made no call. It does not do so twice in a row, since it may have meant what it wrote. */
  private correct(mistake: Mistake, text: string, advice: string): boolean {
    if (this.corrected.has(mistake)) return false;
    this.corrected.add(mistake);
    if (text.trim() !== "") this.history.push({ role: "assistant", content: [{ type: "text", text }] });
    this.say(advice);
    return true;
  }

  private say(text: string): void {
    this.history.push({ role: "user", content: [{ type: "text", text }] });
  }
}

/** A part of the model's turn, with the signatures that its provider wants back. */
function asHistory(part: LanguageModelV3Content, limits: Limits): AssistantMessage["content"] {
  const providerOptions = part.providerMetadata;
  if (part.type === "reasoning" || (part.type === "text" && part.text.trim() !== ""))
    return [{ type: part.type, text: part.text, providerOptions }];
  if (part.type !== "tool-call") return [];
  const input: unknown = JSON.parse(markIntegers(argumentsIn(part.input, limits) ?? {}));
  return [
    { type: "tool-call", toolCallId: part.toolCallId, toolName: part.toolName, input, providerOptions },
  ];
}

const contextFull = (): GrammarError =>
  new GrammarError(
    "upstream_error",
    "The conversation filled the model's context window.",
    "See in the receipt which calls took effect, then ask for less.",
  );

const noAnswer = (reason: string): GrammarError =>
  new GrammarError(
    "upstream_error",
    `The model stopped without an answer (reason: ${reason}).`,
    "See in the receipt which calls took effect, then ask again in other words.",
  );
